"""Matplotlib figures in Kentroid's style. No global setting is changed, and no display is needed."""

from collections.abc import Iterable
from functools import cache
from typing import Any, cast

from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from kentroid.files import PathLike, open_output, user_path
from kentroid.report.look import INK, MUTED, RULE

# Fonts that come with Windows, macOS and Linux for the scripts that Matplotlib's own font lacks.
_WIDE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK", "Microsoft YaHei", "PingFang", "Hiragino Sans", "Arial Unicode")


def off_screen_axes(dpi: int = 150) -> Axes:
    """Axes for a picture that goes to a file: pyplot never hears of them, so there is nothing to close."""
    return laid_out(FigureCanvasAgg(Figure(dpi=dpi)).figure).add_subplot()


def pyplot_axes() -> Axes:
    """Axes that a notebook shows by itself, and `plt.show()` shows in a window."""
    from matplotlib import pyplot

    return laid_out(pyplot.figure()).add_subplot()


def laid_out(figure: Figure, width: float = 7.6, height: float = 5.6) -> Figure:
    figure.set_size_inches(width, height)
    figure.set_layout_engine("compressed", w_pad=0.16, h_pad=0.14)
    return figure


def save(ax: Axes, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    with open_output(path, inputs) as file:
        cast(Figure, ax.figure).savefig(file, format=user_path(path).suffix[1:].lower() or None)


def dress(ax: Axes) -> Axes:
    """Quiet the frame, so that the data stands out."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color("#c4cad2")
    ax.tick_params(colors=MUTED, length=0, pad=5, labelsize=9)
    ax.grid(color=RULE, linewidth=0.6)
    ax.set_axisbelow(True)
    return ax


def set_title(ax: Axes, title: str) -> Text:
    return ax.set_title(title, loc="left", color=INK, fontsize=13, fontweight="bold", pad=12, **literal(title))


def set_labels(ax: Axes, x: str, y: str) -> None:
    size = 8.5 if "\n" in x + y else 10
    ax.set_xlabel(x, color=INK, fontsize=size, labelpad=7, **literal(x))
    ax.set_ylabel(y, color=INK, fontsize=size, labelpad=7, **literal(y))


def literal(text: str) -> dict[str, Any]:
    """Text options that draw each character as itself: `$` starts no formula, and a font is found for any script."""
    families = list(rcParams["font.family"])
    for character in text:
        family = None if character.isascii() else _family_with(character)
        if family and family not in families:
            families.append(family)
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def can_draw(text: str) -> bool:
    """Whether the installed fonts hold every character."""
    return all(character.isascii() or _family_with(character) for character in text)


@cache
def _family_with(character: str) -> str | None:
    upright = (font for font in font_manager.fontManager.ttflist if font.style == "normal")
    for font in sorted(upright, key=lambda f: (f.name != "DejaVu Sans", not f.name.startswith(_WIDE_FONTS), f.name)):
        if font.name.startswith("Last Resort"):  # It has a placeholder box for every character.
            continue
        try:
            if font_manager.get_font(font.fname).get_char_index(ord(character)):
                return font.name
        except (OSError, RuntimeError):  # Removed or damaged since Matplotlib listed it.
            continue
    return None
