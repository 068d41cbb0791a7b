"""The list of commands, and the one place where an error becomes a line and an exit status.

Commands raise ValueError for bad input, and import what is heavy inside their bodies so that `--help` is quick.
"""

import signal
import sys
import warnings
from typing import Annotated, NoReturn

import typer

import kentroid
from kentroid.cli import demo
from kentroid.cli.fit import elbow, export, fit, predict
from kentroid.cli.options import as_flag
from kentroid.cli.palette import palette
from kentroid.cli.terminal import complain
from kentroid.messages import options_spelled

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(fit)
app.command()(elbow)
app.command()(predict)
app.command()(export)
app.command()(palette)
app.add_typer(demo.app, name="demo")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"kentroid {kentroid.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version and stop.")
    ] = False,
) -> None:
    """Fast, exact k-means that chooses k and shows why."""


def _fail(message: str) -> NoReturn:
    complain(f"Error: {message}")
    sys.exit(1)


def main(arguments: list[str] | None = None) -> None:
    """Run the command line. Always ends in SystemExit."""
    # Leaving by an exception lets scratch files and half-written outputs be removed.
    for stop in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(stop) != signal.SIG_IGN:  # As under nohup.
            signal.signal(stop, lambda number, _frame: sys.exit(128 + number))
    try:
        with warnings.catch_warnings(), options_spelled(as_flag):
            warnings.showwarning = lambda message, *_, **__: complain(f"Warning: {message}")
            app(arguments, prog_name="kentroid", windows_expand_args=False)  # sales[1].csv is a name, and no pattern.
    except ValueError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    except MemoryError:
        _fail("there is not enough memory for this input")
