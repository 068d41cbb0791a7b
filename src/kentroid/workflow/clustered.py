"""A clustered table, with all the ways to keep it or show it. Pictures and pages load on first use."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kentroid.files import PathLike, open_output
from kentroid.tables.model import TableModel
from kentroid.tables.names import counted
from kentroid.tables.result import TableResult
from kentroid.tables.writing.labelled import Labelled
from kentroid.tables.writing.profile import write_profile
from kentroid.workflow.refit import Changes

PICTURE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp")


def check_picture(path: PathLike) -> None:
    if Path(path).suffix.lower() not in PICTURE_SUFFIXES:
        raise ValueError(f"cannot write {path}: a picture's name must end in one of {' '.join(PICTURE_SUFFIXES)}")


def check_profile(path: PathLike) -> None:
    if Path(path).suffix.lower() != ".xlsx":
        raise ValueError(f"cannot write {path}: a profile's name must end in .xlsx")


def _plain(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if np.isfinite(value) else None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClusteredTable(TableResult):
    """What `cluster_table` returns. No method overwrites the input, or leaves a file half written."""

    model: TableModel
    labelled: Labelled
    changes: Changes | None = None  # If it was refitted from a model.

    @property
    def unusual(self) -> dict[int, str] | None:
        """If asked for: the unusual rows, counted from 0, each with the feature most to blame."""
        return self.labelled.unusual

    def write(self, path: PathLike) -> None:
        """Every row and cell of the input, with `cluster` and `distance`. The suffix chooses the format."""
        self.labelled.write(path)

    def save_model(self, path: PathLike) -> None:
        self.model.save(path, self._inputs)

    def save_profile(self, path: PathLike) -> None:
        """Each cluster's size, outcomes, means and shares, as a formatted .xlsx sheet."""
        check_profile(path)
        with open_output(path, self._inputs) as file:
            write_profile(self, file)

    def to_sql(self, dialect: str, table: str) -> str:
        """One SELECT that labels the rows of a database's table. See `TableModel.to_sql`."""
        return self.model.to_sql(dialect, table)

    def save_report(self, path: PathLike) -> None:
        from kentroid.report import page

        self.labelled.table.check_unchanged()
        with open_output(path, self._inputs) as file:
            file.write(page.render(self).encode())

    def plot(self, ax: Any = None) -> Any:
        """Draw the clusters, on Matplotlib axes if given, and return the axes."""
        from kentroid.report import canvas, plots, table_plots

        if self.model.recipe.by_rows:
            return table_plots.shapes(self, ax or canvas.pyplot_axes())
        if self.places:
            return table_plots.places(self, ax or canvas.pyplot_axes())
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
        from kentroid.report.stability import stability

        summary: dict[str, Any] = {
            "k": self.k,
            "sse": self.sse,
            "columns": self.features,
            "names": self.names,
            "sizes": self.sizes.tolist(),
            "shares": self.shares.tolist(),
            "centers": self.centers.tolist(),
            "descriptions": self.sentences,
            "outcomes": {
                own.name: {"clusters": list(map(_plain, own.means)), "overall": _plain(own.overall)}
                for own in self.outcomes
            },
            "variance_explained": self.variance_explained,
            "stability": stability(self.resampled, self.fitted_labels, self.k, self.spec).scores.tolist()
            if self.k > 1
            else [1.0],
            "rows": len(self.labels),
            "unlabelled": len(self.labels) - int(self.sizes.sum()),
            "filled": int(self.filled.sum()),
            "iterations": self.n_iter,
            "converged": bool(self.converged),
            "decisions": [str(decision) for decision in self.decisions],
        }
        if self.unusual is not None:
            summary["unusual"] = len(self.unusual)
        if self.changes is not None:
            changed = {key: getattr(self.changes, key).tolist() for key in ("old_shares", "moves", "pairs", "lost")}
            summary["changes"] = changed
        if self.sweep is not None:
            summary["choice"] = self.choice_to_dict()
        return summary

    def choice_to_dict(self) -> dict[str, Any]:
        """How k was chosen, in plain types."""
        return {
            "k": int(self.sweep.k),
            "elbow": int(self.sweep.elbow),
            "runner_up": self.sweep.runner_up,
            "groups": None if self.groups is None else self.groups.tolist(),
            "clustered": bool(self.sweep.clustered),
            "explanation": self.sweep.explanation,
            "ks": [int(k) for k in self.sweep.ks],
            "sse": [float(sse) for sse in self.sweep.sse],
            "estimated": self.sweep.estimated,
        }

    def __repr__(self) -> str:
        clusters = (
            f"{cluster}: {name}. {counted(size, 'row')}. {sentence}"
            for cluster, (name, size, sentence) in enumerate(zip(self.names, self.sizes, self.sentences, strict=True))
        )
        verdict = [] if self.sweep is None else [f"Chose k = {self.k}. {self.sweep.explanation}"]
        return "\n".join(
            [f"{counted(self.k, 'cluster')} in {self.source}", *map(str, self.decisions), *verdict, *clusters]
        )

    def _repr_html_(self) -> str:
        from kentroid.report import page

        return page.notebook(self)

    @property
    def _inputs(self) -> list[Path]:
        return self.labelled.table.paths

    @property
    def _scaled_names(self) -> list[str]:
        """Say so where an axis is not in the file's units."""
        recipe = self.model.recipe
        flat = [
            ("log " if step.log_shift is not None else "")
            + name
            + (", standardised" if any(step.offset) and len(self.features) <= 2 else "")
            for step in recipe.flat_steps
            for name in step.features
        ]
        return flat + self.scaled_names[len(flat) :]

    def _picture(self, centers: Any) -> tuple[Any, Any, list[str]]:
        """One or two features are drawn in their own units; more are projected from what k-means saw."""
        if len(self.features) <= 2 and not self.model.recipe.logged:
            return self.values, self.to_units(centers), self.features
        return self.scaled, centers, self._scaled_names

    def _save_axes(self, ax: Any, path: PathLike) -> None:
        from kentroid.report import canvas

        check_picture(path)
        canvas.save(ax, path, self._inputs)
