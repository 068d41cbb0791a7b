"""Two classroom exercises: finding the elbow, and watching Lloyd's loop."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kentroid.algorithms.lloyd import Step
from kentroid.algorithms.spec import FitSpec
from kentroid.files import open_output, user_path
from kentroid.fitting import fit
from kentroid.messages import option
from kentroid.report import canvas, frames, plots
from kentroid.selection.elbow import elbow
from kentroid.tables.names import counted

SQUARES = [(1, 6), (4, 10), (9, 15)]


@dataclass(frozen=True)
class Run:
    centers: np.ndarray
    labels: np.ndarray
    sse: float
    steps: list[Step]
    converged: bool

    @property
    def ending(self) -> str:
        return f"{'converged' if self.converged else 'stopped'} after {counted(self.steps[-1].iteration, 'iteration')}"


@dataclass(frozen=True)
class ElbowLesson:
    points: np.ndarray
    runs: list[Run]
    ks: list[int]
    sse: list[float]
    elbow: int

    @property
    def k(self) -> int:
        return self.elbow


def uniform(folder: Path, *, seed: int, init: str | None, max_iter: int) -> ElbowLesson:
    """Cluster 100 random integer points for k = 1 to 9, and draw the SSE curve and the clusters."""
    folder = _made(folder)
    rng = np.random.default_rng(seed)
    points = rng.integers(100, size=(100, 2)).astype(float)
    ks = list(range(1, 10))
    runs = [_run(points, k, init, max_iter, rng) for k in ks]
    sse = [run.sse for run in runs]
    lesson = ElbowLesson(points, runs, ks, sse, elbow(ks, sse))
    chosen = runs[ks.index(lesson.elbow)]
    canvas.save(plots.sse_curve(lesson), folder / "sse.png")
    canvas.save(plots.clusters(points, chosen.labels, chosen.centers), folder / "clusters.png")
    canvas.save(plots.every_k(points, runs, lesson.elbow), folder / "every-k.png")
    _write_points(points, folder)
    return lesson


def squares(folder: Path, *, seed: int, init: str, max_iter: int) -> tuple[Run, list[Path]]:
    """Fit k = 3 to points in three overlapping squares, and draw every iteration."""
    folder = _made(folder)
    rng = np.random.default_rng(seed)
    points = np.concatenate([rng.uniform(low, high, size=(200, 2)) for low, high in SQUARES])
    run = _run(points, len(SQUARES), init, max_iter, rng)
    pictures = frames.save_frames(points, run.steps, folder)
    frames.save_animation(points, run.steps, folder / "fit.gif")
    _write_points(points, folder)
    return run, pictures


def _run(points: np.ndarray, k: int, init: str | None, max_iter: int, rng: np.random.Generator) -> Run:
    """With `init`, the algorithm as taught: one start, run until no point moves. Without, Kentroid's best fit."""
    refine = "auto" if init is None else False
    found = fit(
        points, FitSpec(k, init or "k-means++", 1, max_iter, tol=0, random_state=rng, refine=refine, record=True)
    )
    return Run(found.centers, found.labels(), found.sse, found.steps, found.converged)


def _made(folder: Path) -> Path:
    folder = user_path(folder)
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{option('out_dir')} needs a folder, and {folder} is a file")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _write_points(points: np.ndarray, folder: Path) -> None:
    """In full precision, so that students can check their own code on the same points."""
    with open_output(folder / "points.csv") as file:
        np.savetxt(file, points, fmt="%.17g", delimiter=",", header="x,y", comments="")
