"""The one tokenizer: a file as arrays with an entry a token, and checked ways to read them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from grayfactor.errors import InputError, LimitError
from grayfactor.formats import scanning
from grayfactor.formats.files import line_at
from grayfactor.formats.scanning import (
    DECIMAL,
    END,
    INTEGER,
    LONG_DECIMAL,
    LONG_INTEGER,
    MARK,
    WORD,
    spelling,
)
from grayfactor.problem.numbers import LARGEST_FLOAT, LARGEST_INTEGER, MOST_DECIMALS, Numbers
from grayfactor.problem.variables import check_variable_count

Where = np.ndarray | slice  # token indices; a slice has its start and stop

MOST_TOKENS = 500_000_000
MOST_UNMENTIONED_VARIABLES = 2_000_000
_LOOKAHEAD = 8  # END tokens after the last, so that a reader may look ahead without a test
_LONGEST_TITLE = 200  # tokens
_POWERS = 10.0 ** np.arange(23)


@dataclass(frozen=True)
class Syntax:
    """How a format is cut into tokens. In all of them `#` and `//` start a comment."""

    comments: bytes = b"%"  # these start a comment only at the start of a line
    blanks: bytes = b""  # beside white space
    marks: bytes = b""  # each is a token of its own
    keywords: tuple[str, ...] = ()  # a line that starts with one is no title

    @cached_property
    def roles(self) -> np.ndarray:
        roles = np.full(256, scanning.PLAIN, np.uint8)
        roles[[*range(33), *self.blanks]] = scanning.BLANK
        roles[list(b"\n\r")] = scanning.BREAK
        roles[list(b"/#")] = scanning.SLASH, scanning.HASH
        roles[list(self.marks)] = scanning.SINGLE
        roles[list(self.comments)] |= scanning.OPENS_COMMENT
        return roles


class Tokens:
    """The tokens of a file. Those before `first` are a title, and those from `end` on are END."""

    def __init__(self, path: Path, data: bytearray, syntax: Syntax) -> None:
        self.path, self.data = path, data
        self.bytes = np.frombuffer(data, np.uint8)
        nowhere = np.empty(0, np.int32), np.empty(0, np.uint16), np.empty(0, np.bool_)
        self.end = scanning.split(self.bytes, syntax.roles, *nowhere)
        if self.end > MOST_TOKENS:
            raise LimitError(f"{path}: the file is past the limit of {MOST_TOKENS:,} tokens")
        room = self.end + _LOOKAHEAD
        self.starts, self.lengths = np.zeros(room, np.int32), np.zeros(room, np.uint16)
        self.leads = np.ones(room, np.bool_)  # is the first of its line
        self.kinds = np.full(room, END, np.uint8)
        self.values, self.places = np.zeros(room, np.int64), np.zeros(room, np.uint8)
        extents = self.bytes, syntax.roles, self.starts[: self.end], self.lengths
        scanning.split(*extents, self.leads)
        scanning.classify(*extents, self.kinds, self.values, self.places)
        self.first = 0
        while self._is_title(self.first, syntax):
            self.first = self.next_line(self.first)
        if self.first == self.end:  # nothing but prose must not pass for an empty problem
            self.first = 0

    def _is_title(self, at: int, syntax: Syntax) -> bool:
        if at > _LONGEST_TITLE or self.kinds[at] != WORD or self.spell(at, *syntax.keywords):
            return False
        kinds = self.kinds[at : self.next_line(at)]
        # A word and then numbers is more likely a damaged line of data, which must not vanish.
        return (kinds != MARK).all() and (kinds[-2:] == WORD).any()

    def stop_at(self, end: int) -> None:
        """Disregard the tokens from here on."""
        self.end = end
        self.kinds[end:], self.leads[end:] = END, True

    def next_line(self, at: int) -> int:
        """The first token of the next line."""
        return min(at + 1 + int(self.leads[at + 1 :].argmax()), self.end)

    # Errors

    def line(self, at: int) -> int:
        return line_at(self.data, self.starts[min(at, self.end - 1)]) if self.end else 1

    def error(self, at: int, cause: str, kind: type[InputError] = InputError) -> InputError:
        return kind(f"{self.path}:{self.line(at)}: {cause}")

    def unexpected(self, at: int, wanted: str) -> InputError:
        if at >= self.end:
            return self.error(at, f"the file ends where {wanted} should be")
        return self.error(at, f"expected {wanted}, not '{self.text(at)}'")

    def expect(self, good: np.ndarray, where: Where, wanted: str) -> None:
        """Fail at the first of these tokens that is not `good`."""
        if not good.all():
            raise self.unexpected(_nth(where, good.argmin()), wanted)

    def refuse(
        self,
        bad: np.ndarray,
        where: Where,
        cause: Callable[[int], str],
        kind: type[InputError] = InputError,
    ) -> None:
        """Fail at the first of these tokens that is `bad`; `cause` gets its place among them."""
        if bad.any():
            k = int(bad.argmax())
            raise self.error(_nth(where, k), cause(k), kind)

    def expect_end(self, at: int, after: str) -> None:
        if at < self.end:
            raise self.unexpected(at, f"the end of the file after {after}")

    @contextmanager
    def blaming(self, at: int) -> Iterator[None]:
        """Give this token's line to an error from the problem's own checks."""
        try:
            yield
        except InputError as error:
            raise self.error(at, str(error), type(error)) from None

    def check_variable_count(self, at: int, count: int) -> None:
        """Numbered variables take memory even where the file never mentions them."""
        with self.blaming(at):
            check_variable_count(count)
            if count > (limit := MOST_UNMENTIONED_VARIABLES + len(self.data)):
                raise LimitError(
                    f"{count:,} variables are past the limit of {limit:,} for a file of this size"
                )

    # Words

    def spell(self, where: Where | int, *words: str) -> Any:
        """Whether each token is one of these words or marks, in any letter case."""
        values = self.values[where]
        found = np.zeros(np.shape(values), np.bool_)
        for word in words:
            found |= values == spelling(word)
        return found & (self.kinds[where] >= WORD)

    def text(self, at: int) -> str:
        """One token, for a message."""
        start, length = int(self.starts[at]), int(self.lengths[at])
        text = self.data[start : start + min(length, 60)].decode(errors="backslashreplace")
        return repr(text)[1:-1] + "..." * (length > 60)

    def texts(self, where: np.ndarray) -> list[str]:
        if not len(where):
            return []
        lengths = self.lengths[where]
        joined = np.full(lengths.sum(dtype=np.int64) + len(where), ord(" "), np.uint8)
        scanning.gather(self.bytes, self.starts[where], lengths, joined)
        return joined[:-1].tobytes().decode(errors="backslashreplace").split(" ")

    def firsts(self, where: np.ndarray) -> np.ndarray:
        """For each of these tokens, the place among them of the first with the same text."""
        slots = np.full(1 << (len(where) * 3 // 2).bit_length(), -1, np.int32)
        keys, firsts = np.empty(len(where), np.int64), np.empty(len(where), np.int32)
        extents = self.bytes, self.starts[where], self.lengths[where]
        scanning.find_firsts(*extents, keys, slots, firsts)
        return firsts

    def look_up(self, where: np.ndarray, among: np.ndarray) -> np.ndarray:
        """The place of each token's text `among` others, or -1."""
        if not len(where):
            return np.zeros(0, np.int32)
        found = self.firsts(np.concatenate([among, where]))[len(among) :]
        return np.where(found < len(among), found, -1)

    # Numbers

    def run(self, at: int, count: int, what: str) -> slice:
        """The next `count` tokens, which must exist."""
        if at + count > self.end:
            raise self.error(
                self.end, f"the file ends after {max(self.end - at, 0):,} of {count:,} {what}"
            )
        return slice(at, at + count)

    def count(self, at: int, what: str) -> int:
        """One whole number that is not negative, of any size."""
        if self.kinds[at] not in (INTEGER, LONG_INTEGER) or self.values[at] < 0:
            raise self.unexpected(at, what)
        if self.kinds[at] == INTEGER:
            return int(self.values[at])
        return int(self.texts(np.array([at]))[0])

    def integers(self, where: Where, what: str, least: Any, most: Any) -> np.ndarray:
        """Whole numbers within limits, which are one for all or one each."""
        kinds, values = self.kinds[where], self.values[where]
        bad = (kinds != INTEGER) | (values < least) | (values > most)
        if bad.any():
            k = bad.argmax()
            low, high = (np.broadcast_to(limit, bad.shape)[k] for limit in (least, most))
            raise self.unexpected(_nth(where, k), f"{what} from {low} to {high}")
        return values

    def capped(self, where: np.ndarray, what: str, cap: int | None) -> Numbers:
        """Whole numbers that are not negative. Those from `cap` up, however long, are forbidden."""
        kinds, values = self.kinds[where], self.values[where]
        long = kinds == LONG_INTEGER
        self.expect(((kinds == INTEGER) | long) & (values >= 0), where, what)
        if cap is None:
            forbidden = np.zeros(len(where), np.bool_)
        elif cap <= LARGEST_INTEGER:
            forbidden = long | (values >= cap)
        else:
            forbidden = long.copy()
            forbidden[long] = [int(text) >= cap for text in self.texts(where[long])]
        self._refuse_long(long & ~forbidden, where)
        values[forbidden] = 0
        return Numbers(values, forbidden)

    def numbers(self, where: np.ndarray, what: str) -> Numbers:
        """Finite numbers: exact if they all fit in 64 bits at one precision, and else floats."""
        kinds, values = self.kinds[where], self.values[where]
        if not kinds.any():
            return Numbers.allowed(values)
        self._refuse_long(kinds == LONG_INTEGER, where)
        places = self.places[where]
        decimals = int(places.max())
        if kinds.max() == DECIMAL and decimals <= MOST_DECIMALS:
            scales = 10 ** np.arange(decimals, -1, -1)
            if (np.abs(values) <= (LARGEST_INTEGER // scales)[places]).all():
                return Numbers.allowed(values * scales[places], decimals)
        floats = self.floats(where, what)
        self.refuse(
            np.abs(floats) > LARGEST_FLOAT,
            where,
            lambda k: f"{self.text(where[k])} is past the limit of {LARGEST_FLOAT:g}",
            LimitError,
        )
        return Numbers.allowed(floats)

    def floats(self, where: np.ndarray, what: str) -> np.ndarray:
        """The nearest floats, which may be infinite."""
        kinds, values = self.kinds[where], self.values[where]
        self.expect(kinds <= LONG_DECIMAL, where, what)
        floats = values / _POWERS[self.places[where]]
        # The division rounds correctly only if both its operands are exact.
        hard = (kinds > DECIMAL) | (np.abs(values) > 2**53)
        floats[hard] = np.fromiter(map(float, self.texts(where[hard])), np.float64)
        return floats

    def _refuse_long(self, long: np.ndarray, where: np.ndarray) -> None:
        self.refuse(
            long,
            where,
            lambda k: f"the integer {self.text(where[k])} is past the limit of 2^63 - 1",
            LimitError,
        )


def _nth(where: Where, k: Any) -> int:
    return int(where.start + k * (where.step or 1) if isinstance(where, slice) else where[k])


def summable(numbers: Numbers, magnitudes: np.ndarray) -> Numbers:
    """Decimals as floats, if a total of these magnitudes could pass 64 bits. Integers stay."""
    if numbers.decimals and np.abs(magnitudes, dtype=np.float64).sum() >= 2**61:
        return Numbers(numbers.floats, numbers.forbidden)
    return numbers
