"""`kentroid demo`: two classroom exercises."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from kentroid.cli.terminal import printable, progress

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Run a classroom exercise.")


class Init(StrEnum):
    RANDOM = "random"
    PLUS_PLUS = "k-means++"


Seed = Annotated[int, typer.Option(min=0, help="Seed of the points and of the starting centres.")]
OutDir = Annotated[Path, typer.Option(help="Folder for the pictures and the points; made if need be.")]
START = typer.Option(help="Run the textbook algorithm once, from random rows or from rows spread out by k-means++.")
MaxIter = Annotated[int, typer.Option(min=1, help="Stop after this many iterations.")]


@app.command()
def uniform(
    seed: Seed = 0,
    out_dir: OutDir = Path("demo-uniform"),
    init: Annotated[Init | None, START] = None,
    max_iter: MaxIter = 300,
) -> None:
    """Cluster 100 random points for k = 1 to 9, and find the elbow."""
    import textwrap

    from kentroid.tables.names import counted
    from kentroid.workflow import demos

    with progress() as show:
        show("Clustering and drawing")
        lesson = demos.uniform(out_dir, seed=seed, init=init and init.value, max_iter=max_iter)
    print(f"100 random integer points in [0, 100) x [0, 100); seed {seed}" + (f", {init.value} start" if init else ""))
    for run in lesson.runs:
        print(f"\nk = {len(run.centers)}: SSE {run.sse:.2f}" + (f", {run.ending}" if init else ""))
        for j, (x, y) in enumerate(run.centers):
            members = lesson.points[run.labels == j]
            print(f"  cluster {j}: centre ({x:.2f}, {y:.2f}), {counted(len(members), 'point')}")
            listed = " ".join(f"({a:.0f},{b:.0f})" for a, b in members)
            print(textwrap.indent(textwrap.fill(listed, 76), "    "))
    print(f"\n  k {'SSE':>11}")
    for k, sse in zip(lesson.ks, lesson.sse, strict=True):
        print(f"{k:3} {sse:11.2f}{'  <- elbow' if k == lesson.elbow else ''}")
    print(f"\nThe elbow is at k = {lesson.elbow}.")
    print(printable(f"Wrote sse.png, clusters.png, every-k.png and points.csv in {out_dir}"))


@app.command()
def squares(
    seed: Seed = 0,
    out_dir: OutDir = Path("demo-squares"),
    init: Annotated[Init, START] = Init.RANDOM,
    max_iter: MaxIter = 300,
) -> None:
    """Watch k = 3 settle on three overlapping squares, one picture for each iteration."""
    from kentroid.workflow import demos

    with progress() as show:
        show("Clustering and drawing")
        run, pictures = demos.squares(out_dir, seed=seed, init=init.value, max_iter=max_iter)
    print(f"200 uniform points in each of the squares [1, 6], [4, 10] and [9, 15]; seed {seed}, {init.value} start\n")
    print(f"iteration {'SSE':>9}  centres")
    for step in run.steps:
        print(f"{step.iteration:9} {step.sse:9.2f}  " + "  ".join(f"({x:5.2f}, {y:5.2f})" for x, y in step.centers))
    sizes = ", ".join(str((run.labels == j).sum()) for j in range(len(run.centers)))
    print(f"\nk-means {run.ending}, with clusters of {sizes} points.")
    print(printable(f"Wrote {pictures[0].name} to {pictures[-1].name}, fit.gif and points.csv in {out_dir}"))
