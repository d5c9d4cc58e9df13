"""The names and domains of a problem's variables."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from grayfactor.errors import InputError, LimitError
from grayfactor.problem.ragged import Ragged

Domain = int | Iterable[Hashable]

MOST_VARIABLES = 20_000_000
MOST_VALUES = 1_000_000  # of one variable
MOST_VALUES_IN_ALL = 200_000_000


class Variables:
    """Variables in the order added. A value's index is its position among the labels."""

    def __init__(self) -> None:
        self.names: list[Hashable] = []
        self.labels: list[Sequence[Any]] = []
        self._values_in_all = 0
        self._counted = np.zeros(0, np.int32)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def sizes(self) -> np.ndarray:
        """Only those of new variables are counted, since a model may be built one at a time."""
        counted = self._counted  # read once, as two threads may be here
        new = self.labels[len(counted) :]
        self._counted = np.append(counted, np.fromiter(map(len, new), np.int32, len(new)))
        return self._counted

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    def extend(self, names: Sequence[Hashable], labels: Sequence[Sequence[Any]]) -> range:
        """Add variables, each with labels that `labels_of` has checked."""
        added = range(len(self), len(self) + len(names))
        check_variable_count(added.stop)
        values_in_all = self._values_in_all + sum(map(len, labels))
        if values_in_all > MOST_VALUES_IN_ALL:
            raise LimitError(f"the domains hold more than {MOST_VALUES_IN_ALL:,} values in all")
        if self.names or not isinstance(names, range):
            self._check_new(names)
        if self.names:
            self._positions.update(zip(names, added, strict=True))
        else:  # most problems never look a name up, so their positions wait
            vars(self).pop("_positions", None)
        self.names.extend(names)
        self.labels.extend(labels)
        self._values_in_all = values_in_all
        vars(self).pop("sizes", None)
        return added

    def _check_new(self, names: Sequence[Hashable]) -> None:
        try:
            distinct = set(names)
        except TypeError as error:
            raise InputError(f"a name must be hashable, such as a string: {error}") from None
        if len(distinct) < len(names) or not self._positions.keys().isdisjoint(distinct):
            repeated = (n for n, uses in Counter([*self.names, *names]).items() if uses > 1)
            raise InputError(f"there is already a variable named {next(repeated)!r}")

    def copy(self) -> "Variables":
        """The variables as they stand, whatever is added later."""
        twin = Variables()
        twin.names, twin.labels = self.names[:], self.labels[:]
        twin.sizes, twin._values_in_all = self.sizes, self._values_in_all
        return twin

    def position(self, name: Hashable) -> int:
        try:
            return self._positions[name]
        except (KeyError, TypeError):
            raise InputError(f"there is no variable named {name!r}") from None

    def scope(self, names: Iterable[Hashable]) -> list[int]:
        if isinstance(names, str):
            raise InputError(f"a scope is a list of names: write [{names!r}], not {names!r}")
        return [self.position(name) for name in names]

    def distinct_scope(self, names: Iterable[Hashable]) -> list[int]:
        scope = self.scope(names)
        if len(set(scope)) < len(scope):
            raise InputError("the scope lists a variable twice")
        return scope

    def named(self, rows: Ragged) -> list[tuple[Hashable, ...]]:
        """Rows of positions, by name."""
        flat = [self.names[v] for v in rows.items.tolist()]
        return [tuple(flat[begin:end]) for begin, end in pairwise(rows.starts.tolist())]

    def value_index(self, position: int, label: Any) -> int:
        try:
            return self.labels[position].index(label)
        except ValueError:
            raise InputError(f"variable {self.names[position]!r} has no value {label!r}") from None

    def point(self, given: Any) -> np.ndarray:
        """Check value indices in variable order, or translate a mapping from name to label."""
        if isinstance(given, Mapping):
            self.scope(given)
            if missing := [name for name in self.names if name not in given]:
                raise InputError(f"the assignment gives no value to variable {missing[0]!r}")
            given = [self.value_index(i, given[name]) for i, name in enumerate(self.names)]
        x = whole_numbers(given, "value indices")
        if x.shape != (len(self),):
            raise InputError(f"expected {len(self)} values, one a variable, but got {x.size}")
        for i in np.flatnonzero((x < 0) | (x >= self.sizes))[:1]:
            raise InputError(
                f"variable {self.names[i]!r} has value indices 0 to {self.sizes[i] - 1}, not {x[i]}"
            )
        return x.astype(np.int32)

    def assignment(self, x: np.ndarray) -> dict[Hashable, Any]:
        """A point may be older than the last variables, and then leaves them out."""
        chosen = zip(self.names, self.labels, x.tolist(), strict=False)
        return {name: labels[index] for name, labels, index in chosen}


def check_variable_count(count: int) -> None:
    if count < 0:
        raise InputError(f"a number of variables cannot be {count}")
    if count > MOST_VARIABLES:
        raise LimitError(f"{count:,} variables are past the limit of {MOST_VARIABLES:,}")


def labels_of(domain: Domain) -> Sequence[Any]:
    """The labels of a domain that is given as a count or as the labels themselves."""
    labels: Sequence[Any]
    if isinstance(domain, int | np.integer):
        labels = range(min(domain, MOST_VALUES + 1))
    elif isinstance(domain, range):
        labels = domain
    elif isinstance(domain, set | frozenset):
        raise InputError("a domain needs an order: give its labels as a list, not as a set")
    elif isinstance(domain, Iterable):
        labels = tuple(domain.tolist() if isinstance(domain, np.ndarray) else domain)
        if len(set(labels)) < len(labels):
            raise InputError("a domain lists the same label twice")
    else:
        raise InputError(f"a domain is a count or a list of labels, not {domain!r}")
    if not labels:
        raise InputError("a variable needs at least one value")
    if len(labels) > MOST_VALUES:
        raise LimitError(f"a domain is past the limit of {MOST_VALUES:,} values")
    return labels


def whole_numbers(given: Any, what: str) -> np.ndarray:
    """An int64 array, refusing whatever the cast would change."""
    try:
        array = np.asarray(given)
        with np.errstate(invalid="ignore"):
            whole = array.astype(np.int64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} must be an array of whole numbers") from None
    if array.dtype.kind not in "biuf" or (whole != array).any():
        raise InputError(f"{what} must be whole numbers")
    return whole
