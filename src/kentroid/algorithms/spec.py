"""The one description of a fit, checked once for every interface."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from itertools import compress
from numbers import Integral, Real
from operator import attrgetter, is_not
from typing import Any, NamedTuple

import numpy as np

from kentroid.algorithms.effort import EFFORTS
from kentroid.algorithms.lloyd import Callback
from kentroid.files import PathLike
from kentroid.messages import option
from kentroid.rows.objective import OBJECTIVES

_WHOLE = (int, Integral)  # The first is far quicker to test.


class ParameterError(ValueError, TypeError):
    """Of both kinds, like scikit-learn's, since a wrong value may be of a wrong type too."""


class Constraint(NamedTuple):
    allows: Callable[[Any], bool]
    wording: str

    def __or__(self, other: Any) -> "Constraint":
        return Constraint(lambda value: self.allows(value) or other.allows(value), f"{self.wording} or {other.wording}")


def whole(least: int) -> Constraint:
    return Constraint(
        lambda value: isinstance(value, _WHOLE) and int(value) >= least, f"a whole number of at least {least}"
    )


def one_of(*words: str) -> Constraint:
    return Constraint(lambda value: isinstance(value, str) and value in words, " or ".join(map(repr, words)))


def instance(kinds: Any, wording: str) -> Constraint:
    return Constraint(lambda value: isinstance(value, kinds), wording)


NONE = instance(type(None), "None")
FLAG = instance(bool | np.bool_, "True or False")
FUNCTION = Constraint(callable, "a function")
AMOUNT = Constraint(lambda value: isinstance(value, Real) and 0 <= float(value) < np.inf, "a number of at least 0")
_ARRAY = Constraint(
    lambda value: hasattr(value, "shape") or hasattr(value, "__array__") or isinstance(value, list | tuple), "an array"
)

CONSTRAINTS = {
    "n_clusters": whole(1) | one_of("auto"),
    "init": one_of("k-means++", "random") | _ARRAY | FUNCTION,
    "n_init": whole(1) | one_of("auto"),
    "max_iter": whole(1),
    "tol": AMOUNT,
    "random_state": whole(0) | instance(np.random.RandomState | np.random.Generator, "a NumPy generator") | NONE,
    "metric": one_of(*OBJECTIVES),
    "size_min": whole(0) | NONE,
    "size_max": whole(1) | NONE,
    "refine": one_of("auto") | FLAG,
    "effort": one_of(*EFFORTS),
    "n_threads": whole(1) | NONE,
    "memory_limit": instance(Real | str, "a size") | NONE,
    "checkpoint": instance(str | os.PathLike, "a path") | NONE,
    "scheduler": instance(str, "an address") | NONE,
    "callback": FUNCTION | NONE,
    "record": FLAG,
}


def check_parameter(name: str, value: Any, constraints: Mapping[str, Constraint] = CONSTRAINTS) -> None:
    if name in constraints and not constraints[name].allows(value):
        raise ParameterError(f"{option(name)} must be {constraints[name].wording}, not {value!r:.80}")


@dataclass(slots=True)
class FitSpec:
    """The fields are `KMeans`' parameters, with two differences. Make a changed one with `dataclasses.replace`.

    A function as `init` takes only k. `scheduler` is the address of a Dask scheduler to send the rows to.
    """

    n_clusters: Any = 8
    init: Any = "k-means++"
    n_init: Any = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    random_state: Any = None
    metric: str = "euclidean"
    size_min: int | None = None
    size_max: int | None = None
    refine: bool | str = "auto"
    n_threads: int | None = None
    memory_limit: float | str | None = None
    device: Any = None
    checkpoint: PathLike | None = None
    callback: Callback | None = None
    record: bool = False
    effort: str = "normal"
    scheduler: str | None = None

    def __post_init__(self) -> None:
        # Checking the defaults too would take as long as a small fit.
        for name in compress(_NAMES, map(is_not, _values_of(self), _DEFAULTS)):
            check_parameter(name, getattr(self, name))

    @property
    def seeded(self) -> bool:
        """Whether it starts by k-means++."""
        return isinstance(self.init, str) and self.init == "k-means++"

    @property
    def refined(self) -> bool:
        return self.seeded if self.refine == "auto" else bool(self.refine)

    @property
    def limited(self) -> bool:
        return bool(self.size_min or self.size_max)

    def n_starts(self, n_random: int = 10) -> int:
        """Given centres need only one, and by default so does k-means++."""
        if self.n_init == "auto" and self.seeded:
            return 1
        if not (isinstance(self.init, str) or callable(self.init)):
            return 1
        return n_random if self.n_init == "auto" else int(self.n_init)


_NAMES = [field.name for field in fields(FitSpec)]
_DEFAULTS = [field.default for field in fields(FitSpec)]
_values_of = attrgetter(*_NAMES)
DEFAULT = FitSpec()


def seed_of(random_state: Any) -> int:
    """An integer stands for itself. Any other is drawn from, and None stands for `np.random.seed`'s stream."""
    if random_state is None:
        return int(np.random.random() * 2**53)  # noqa: NPY002
    return int(random_state) if isinstance(random_state, _WHOLE) else int(random_state.random() * 2**53)
