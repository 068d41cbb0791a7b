"""A fit step by step: one picture for each iteration, or one animation of them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from kentroid.algorithms.lloyd import Step
from kentroid.data.opening import open_rows
from kentroid.files import PathLike, check_output, open_output, user_path
from kentroid.report import canvas
from kentroid.report.look import MUTED, number
from kentroid.report.scatter import Scatter

_MOST_IN_ANIMATION = 50
FRAME_NAME = re.compile(r"iteration-\d{3,}\.png")


class Film:
    """Draws any step of a fit on the same axes and the same plane, so that only the clusters change."""

    def __init__(self, X: Any, steps: Sequence[Step], names: Sequence[str] | None, ax: Axes) -> None:
        if not len(steps):
            raise ValueError("there are no steps to draw: fit with record=True")
        self.steps = steps
        self.data = open_rows(X)
        self.scatter = Scatter(ax, X, names, np.concatenate([step.centers for step in steps]))

    def draw(self, index: int) -> list[Artist]:
        """Add one step to the axes. Returns what was added, the title last."""
        step, ax = self.steps[index], self.scatter.ax
        k = len(step.centers)
        title = canvas.set_title(ax, f"Iteration {step.iteration}" + (" (start)" if index == 0 else ""))
        sse = ax.annotate(
            f"SSE {number(step.sse, 6)}",
            (1, 1),
            xytext=(0, 12),
            xycoords="axes fraction",
            textcoords="offset points",
            ha="right",
            color=MUTED,
            fontsize=11,
        )
        return [
            *self.scatter.rows(self.data.predict(step.centers.astype(np.float64)), k),
            *self.scatter.trails([past.centers for past in self.steps[: index + 1] if len(past.centers) == k]),
            *self.scatter.centres(step.centers),
            sse,
            title,
        ]


def save_frames(
    X: Any,
    steps: Sequence[Step],
    folder: PathLike,
    *,
    names: Sequence[str] | None = None,
    inputs: Sequence[PathLike] = (),
) -> list[Path]:
    """Write iteration-000.png, iteration-001.png and so on into a folder, which is made if need be."""
    film = Film(X, steps, names, canvas.off_screen_axes(dpi=120))
    folder = user_path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    digits = max(3, len(str(len(steps) - 1)))
    paths = [folder / f"iteration-{index:0{digits}}.png" for index in range(len(steps))]
    for path in paths:
        check_output(path, inputs)
    for path, picture in zip(paths, _shoot(film, range(len(steps))), strict=True):
        with open_output(path) as file:
            picture.save(file, "PNG", compress_level=2, pnginfo=_signature())
    for path in set(folder.iterdir()) - set(paths):
        if _is_frame(path):  # Left by a longer fit, it would pass for this one's ending.
            path.unlink()
    return paths


def check_animation(path: PathLike) -> None:
    if Path(path).suffix.lower() != ".gif":
        raise ValueError(f"cannot write {path}: an animation's name must end in .gif")


def save_animation(
    X: Any,
    steps: Sequence[Step],
    path: PathLike,
    *,
    names: Sequence[str] | None = None,
    inputs: Sequence[PathLike] = (),
) -> None:
    """Write the steps as a looping GIF. A long fit is thinned, most where the centres have all but settled."""
    check_animation(path)
    film = Film(X, steps, names, canvas.off_screen_axes(dpi=100))
    count = min(len(steps), _MOST_IN_ANIMATION)
    skipped = (len(steps) - count) * np.linspace(0, 1, count) ** 3
    pictures = list(_shoot(film, (np.arange(count) + skipped.round().astype(int)).tolist()))

    # One palette for all frames, or the parts that stand still would flicker.
    swatch = Image.fromarray(np.concatenate([pictures[i] for i in (0, count // 2, -1)]))
    palette = swatch.quantize(255, Image.Quantize.MAXCOVERAGE)
    first, *rest = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures)
    milliseconds = [max(150, 900 - 70 * index) for index in range(count - 1)] + [2500]
    with open_output(path, inputs) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=milliseconds if rest else 0, loop=0)


def _shoot(film: Film, indices: Sequence[int]) -> Iterator[Image.Image]:
    """The axes, ticks and labels are drawn once, which is most of the work, and each step is painted over them."""
    ax = film.scatter.ax
    screen = cast(FigureCanvasAgg, ax.figure.canvas)
    canvas.set_title(ax, "Iteration").set_alpha(0)  # Unseen, it keeps its room in the layout.
    screen.draw()
    background = screen.copy_from_bbox(ax.figure.bbox)
    for index in indices:
        screen.restore_region(background)
        *artists, title = film.draw(index)
        title.set_alpha(1)
        ax.draw_artist(title)
        for artist in artists:
            ax.draw_artist(artist)
            artist.remove()
        yield Image.fromarray(np.asarray(screen.buffer_rgba())).convert("RGB")


def _signature() -> PngInfo:
    info = PngInfo()
    info.add_text("Software", "Kentroid")
    return info


def _is_frame(path: Path) -> bool:
    """Whether Kentroid wrote this file as a frame. Anything else is the user's, whatever its name."""
    if not (FRAME_NAME.fullmatch(path.name) and path.is_file()):
        return False
    with path.open("rb") as file:
        return b"Software\0Kentroid" in file.read(100)
