"""Printing that shows users' text as it is, and progress for long work."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")


def printable(text: object) -> str:
    """One line with no control characters, so that a cell cannot move the cursor or recolour the terminal."""
    encoding = sys.stdout.encoding or "utf-8"
    return _CONTROLS.sub(" ", str(text)).encode(encoding, "backslashreplace").decode(encoding)


def console(*, stderr: bool = False) -> "Console":
    """A console that reads no markup. Lines are left for the terminal to wrap, so that a pipe gets them whole."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def complain(message: str) -> None:
    print(printable(message), file=sys.stderr)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows the current stage beside a spinner and a clock. Silent unless on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _stage: None
        return
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as display:
        task = display.add_task("Starting", total=None)
        yield lambda stage: display.update(task, description=printable(stage))
