"""`kentroid palette`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from kentroid.cli.terminal import console, printable, progress
from kentroid.files import user_path


def palette(
    photo: Annotated[Path, typer.Argument(metavar="PHOTO", help="A JPEG, PNG, WebP, GIF, TIFF or BMP picture.")],
    k: Annotated[int, typer.Option("-k", help="How many colours, from 1 to 256.")] = 16,
    out: Annotated[Path | None, typer.Option(help="Write the photo in those colours, as a palette PNG.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seed of the random choices.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Find a photo's main colours, and reduce it to them."""
    from kentroid.tables.names import counted
    from kentroid.workflow.palette import palette as find_palette

    with progress() as show:
        show("Finding the colours")
        found = find_palette(photo, k, out=out, seed=seed)
    (width, height), codes, shares = found.size, found.hex_codes, found.shares.tolist()
    if as_json:
        print(json.dumps({"k": len(codes), "width": width, "height": height, "colors": codes, "shares": shares}))
        return

    screen = console()
    screen.print(printable(f"{counted(len(codes), 'colour')} of {photo.name} ({width} x {height} pixels)"))
    for code, (red, green, blue), share in zip(codes, found.colours, shares, strict=True):
        if screen.color_system in ("256", "truecolor"):  # Fewer colours would make a misleading swatch.
            screen.print(" " * 6, style=f"on {code}", end="")
        screen.print(f"  {code}  rgb({red:3}, {green:3}, {blue:3})  {share:6.1%}")
    if out is not None:
        screen.print(printable(f"Wrote {out} ({user_path(out).stat().st_size:,} bytes)"))
