"""A clustered table, with all the ways to keep it or show it. Pictures and pages load on first use."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kentroid.files import PathLike, open_output
from kentroid.tables.model import TableModel
from kentroid.tables.names import counted
from kentroid.tables.result import TableResult
from kentroid.tables.writing.labelled import Labelled

PICTURE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp")


def check_picture(path: PathLike) -> None:
    if Path(path).suffix.lower() not in PICTURE_SUFFIXES:
        raise ValueError(f"cannot write {path}: a picture's name must end in one of {' '.join(PICTURE_SUFFIXES)}")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClusteredTable(TableResult):
    """What `cluster_table` returns. No method overwrites the input, or leaves a file half written."""

    model: TableModel
    labelled: Labelled

    def write(self, path: PathLike) -> None:
        """Every row and cell of the input, with `cluster` and `distance`. The suffix chooses the format."""
        self.labelled.write(path)

    def save_model(self, path: PathLike) -> None:
        self.model.save(path, self._inputs)

    def save_report(self, path: PathLike) -> None:
        from kentroid.report import page

        self.labelled.table.check_unchanged()
        with open_output(path, self._inputs) as file:
            file.write(page.render(self).encode())

    def plot(self, ax: Any = None) -> Any:
        """Draw the clusters, on Matplotlib axes if given, and return the axes."""
        from kentroid.report import canvas, plots

        points, centers, names = self._picture(self.scaled_centers)
        return plots.clusters(points, self.fitted_labels, centers, names=names, ax=ax or canvas.pyplot_axes())

    def save_plot(self, path: PathLike) -> None:
        from kentroid.report import canvas

        self._save_axes(self.plot(canvas.off_screen_axes()), path)

    def save_curve(self, path: PathLike) -> None:
        """The SSE for each k that was tried, and the evidence for the choice."""
        from kentroid.report.evidence import evidence

        if self.sweep is None:
            raise ValueError("there is no SSE curve, because k was given")
        self._save_axes(evidence(self.sweep), path)

    def save_frames(self, folder: PathLike) -> None:
        from kentroid.report import frames

        frames.save_frames(self.scaled, self.steps or (), folder, names=self._scaled_names, inputs=self._inputs)

    def save_animation(self, path: PathLike) -> None:
        from kentroid.report import frames

        frames.save_animation(self.scaled, self.steps or (), path, names=self._scaled_names, inputs=self._inputs)

    def to_dict(self) -> dict[str, Any]:
        """The summary in plain types, as `--json` prints it."""
        summary: dict[str, Any] = {
            "k": self.k,
            "sse": self.sse,
            "columns": self.features,
            "sizes": self.sizes.tolist(),
            "centers": self.centers.tolist(),
            "descriptions": self.sentences,
            "rows": len(self.labels),
            "unlabelled": len(self.labels) - int(self.sizes.sum()),
            "filled": int(self.filled.sum()),
            "iterations": self.n_iter,
            "converged": bool(self.converged),
            "decisions": [str(decision) for decision in self.decisions],
        }
        if self.sweep is not None:
            summary["choice"] = {
                "k": int(self.sweep.k),
                "elbow": int(self.sweep.elbow),
                "runner_up": self.sweep.runner_up,
                "clustered": bool(self.sweep.clustered),
                "explanation": self.sweep.explanation,
                "ks": [int(k) for k in self.sweep.ks],
                "sse": [float(sse) for sse in self.sweep.sse],
                "estimated": self.sweep.estimated,
            }
        return summary

    def __repr__(self) -> str:
        clusters = (
            f"{cluster}: {counted(size, 'row')}. {sentence}"
            for cluster, (size, sentence) in enumerate(zip(self.sizes, self.sentences, strict=True))
        )
        return "\n".join([f"{counted(self.k, 'cluster')} in {self.source}", *map(str, self.decisions), *clusters])

    def _repr_html_(self) -> str:
        from kentroid.report import page

        return page.notebook(self)

    @property
    def _inputs(self) -> list[Path]:
        return self.labelled.table.paths

    @property
    def _scaled_names(self) -> list[str]:
        """Say so where an axis is not in the file's units."""
        return [
            ("log " if step.log_shift is not None else "")
            + name
            + (", standardised" if any(step.offset) and len(self.features) <= 2 else "")
            for step in self.model.recipe.steps
            for name in step.features
        ]

    def _picture(self, centers: Any) -> tuple[Any, Any, list[str]]:
        """One or two features are drawn in their own units; more are projected from what k-means saw."""
        if len(self.features) <= 2 and not self.model.recipe.logged:
            return self.values, self.to_units(centers), self.features
        return self.scaled, centers, self._scaled_names

    def _save_axes(self, ax: Any, path: PathLike) -> None:
        from kentroid.report import canvas

        check_picture(path)
        canvas.save(ax, path, self._inputs)
