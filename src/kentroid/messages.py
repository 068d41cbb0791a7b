"""How a message names an option. Python callers read a keyword, and the command line swaps in its flags."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Spelling = Callable[[str, object], str]


def _as_keyword(name: str, value: object) -> str:
    return f"{name}=" if value is None else f"{name}={value!r}"


_spelling: Spelling = _as_keyword


def option(name: str, value: object = None) -> str:
    """The keyword `name`, with a value if one is given, as the user would type it."""
    return _spelling(name, value)


def any_option(*names: str) -> str:
    *others, last = map(option, names)
    return f"{', '.join(others)} or {last}"


@contextmanager
def options_spelled(spelling: Spelling) -> Iterator[None]:
    """For an interface that owns the process, since every thread's messages follow it."""
    global _spelling
    before, _spelling = _spelling, spelling
    try:
        yield
    finally:
        _spelling = before
