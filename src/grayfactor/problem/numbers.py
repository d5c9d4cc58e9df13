"""Objective values as the user gave them: exact where they can be, with a mark for forbidden."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any, Literal

import numpy as np

from grayfactor.errors import InputError, LimitError

Sense = Literal["min", "max"]
Value = int | float

LARGEST_INTEGER = 2**63 - 1
LARGEST_FLOAT = 1e290  # leaves room to add up any number of them
MOST_DECIMALS = 18
_EXACT_IN_FLOAT = 2**53


def sign_of(sense: Sense) -> int:
    """What turns a value into a cost to minimise."""
    return 1 if sense == "min" else -1


def exact_sum(integers: np.ndarray, times: np.ndarray | None = None) -> int:
    """The sum of 64-bit integers, each counted once or so many `times`, without overflow."""
    high, low = integers >> 32, integers & 0xFFFFFFFF
    if times is not None:
        high, low = high * times.astype(high.dtype), low * times.astype(low.dtype)
    return (int(high.sum()) << 32) + int(low.sum())


@dataclass(frozen=True)
class Numbers:
    """A flat array of values: int64 in units of `10**-decimals`, or finite float64."""

    values: np.ndarray  # 0 where forbidden
    forbidden: np.ndarray
    decimals: int = 0

    @classmethod
    def allowed(cls, values: np.ndarray, decimals: int = 0) -> "Numbers":
        return cls(values, np.zeros(len(values), np.bool_), decimals)

    @classmethod
    def of(cls, given: Any, sense: Sense) -> "Numbers":
        """From a user's array, in C order. The infinity that is worst for `sense` forbids."""
        array = np.asarray(given)
        kind = array.dtype.kind
        if kind in "bi" or (kind == "u" and int(array.max(initial=0)) <= LARGEST_INTEGER):
            return cls.allowed(array.astype(np.int64, order="C").ravel())
        if kind not in "ufO":
            raise InputError(f"values must be real numbers, not {array.dtype}")
        if kind != "f":
            return cls._of_objects(array.ravel().tolist(), sense)
        numbers = cls._of_floats(array.astype(np.float64, order="C").ravel(), sense)
        if not isinstance(given, np.ndarray) and numbers.largest >= _EXACT_IN_FLOAT:
            # NumPy rounds a list that has a big integer beside an infinity.
            return cls._of_objects(np.asarray(given, object).ravel().tolist(), sense)
        return numbers

    @classmethod
    def _of_floats(cls, floats: np.ndarray, sense: Sense) -> "Numbers":
        forbidden = floats == sign_of(sense) * math.inf
        floats[forbidden] = 0
        largest = np.abs(floats).max(initial=0)
        if np.isnan(largest):
            raise InputError("a value is NaN")
        if np.isinf(largest):
            worst = sign_of(sense) * math.inf
            raise InputError(f"a value is {-worst}; to forbid it under {sense!r}, use {worst}")
        if largest > LARGEST_FLOAT:
            raise LimitError(f"the value {largest:g} is past the limit of {LARGEST_FLOAT:g}")
        if largest < _EXACT_IN_FLOAT and (floats == np.rint(floats)).all():
            return cls(floats.astype(np.int64), forbidden)
        return cls(floats, forbidden)

    @classmethod
    def _of_objects(cls, objects: list[Any], sense: Sense) -> "Numbers":
        for item in objects:
            if not isinstance(item, Real | Decimal | np.bool_):
                raise InputError(f"values must be real numbers, not {item!r}")
            if isinstance(item, int) and abs(item) > LARGEST_INTEGER:
                raise LimitError(f"the integer {item} is past the limit of 2^63 - 1")
        rounded = cls._of_floats(np.array(objects, np.float64), sense)
        finite = [0 if no else item for item, no in zip(objects, rounded.forbidden, strict=True)]
        exact = [item if isinstance(item, Decimal) else int(item) for item in finite]
        decimals = max((-int(Decimal(item).as_tuple().exponent) for item in exact), default=0)
        decimals = max(decimals, 0)
        scaled = [int(Fraction(item) * 10**decimals) for item in exact]
        fits = decimals <= MOST_DECIMALS and max(map(abs, scaled), default=0) <= LARGEST_INTEGER
        if exact != finite or not fits:
            return rounded
        return cls(np.array(scaled, np.int64), rounded.forbidden, decimals)

    @classmethod
    def join(cls, parts: Sequence["Numbers"]) -> "Numbers":
        """Lay parts end to end, exactly if they all are exact and fit at a common precision."""
        decimals = max((part.decimals for part in parts), default=0)
        forbidden = np.concatenate([np.zeros(0, np.bool_), *(part.forbidden for part in parts)])
        if all(part._fits(decimals) for part in parts):
            scaled = (
                part.values * 10 ** (decimals - part.decimals) if decimals else part.values
                for part in parts
            )
            return cls(np.concatenate([np.zeros(0, np.int64), *scaled]), forbidden, decimals)
        return cls(np.concatenate([part.floats for part in parts]), forbidden)

    def _fits(self, decimals: int) -> bool:
        shift = decimals - self.decimals
        return self.is_exact and (shift == 0 or self.largest * 10**shift <= LARGEST_INTEGER)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: np.ndarray | slice) -> "Numbers":
        return Numbers(self.values[index], self.forbidden[index], self.decimals)

    @property
    def is_exact(self) -> bool:
        return self.values.dtype.kind == "i"

    @property
    def largest(self) -> Value:
        """The greatest magnitude in `values`."""
        return max(self.values.max(initial=0).item(), -self.values.min(initial=0).item())

    @property
    def floats(self) -> np.ndarray:
        return self.values / 10**self.decimals

    def total(self, times: np.ndarray | None = None) -> Fraction:
        """The sum, with each value counted `times`: exact, or for floats rounded only once."""
        if self.is_exact:
            return Fraction(exact_sum(self.values, times), 10**self.decimals)
        return Fraction(math.fsum(np.repeat(self.values, 1 if times is None else times).data))

    def report(self, total: Fraction) -> Value:
        """A total as users see it: an integer for integer input."""
        return int(total) if self.is_exact and self.decimals == 0 else float(total)
