"""Permutations of the variables that keep a set of labelled terms, by colour refinement.

Variables that the terms cannot tell apart get one colour. To map one of them to another, each is
singled out on a side of its own, and both sides are refined until a permutation shows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grayfactor.problem.ragged import Ragged
from grayfactor.problem.rewrite import distinct
from grayfactor.structure.graph import sweep

_ENTRIES_READ = 30_000_000  # in all, past the first few rounds
_FREE_ROUNDS = 6
_CALL = 10_000  # the overhead of a round, in entries
_MOST_FOUND = 64


class Shape(NamedTuple):
    """Terms, with a hash for each term and for each of its variables' parts in it."""

    scopes: Ragged
    tags: np.ndarray
    labels: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Shape"]) -> "Shape":
        scopes, tags, labels = zip(*parts, strict=True)
        return cls(Ragged.join(scopes), np.concatenate(tags), np.concatenate(labels))

    def hashes(self, colours: np.ndarray) -> np.ndarray:
        parts = scrambled(colours[self.scopes.items] + self.tags)
        return scrambled(self.labels + np.add.reduceat(parts, self.scopes.starts[:-1]))

    def fingerprints(self, colours: np.ndarray) -> np.ndarray:
        return np.sort(self.hashes(colours))


def scrambled(numbers: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each integer."""
    mixed = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for multiplier in (0xD6E8FEB86659FD93, 0xCA5A826395121157):
        mixed ^= mixed >> np.uint64(32)
        mixed *= np.uint64(multiplier)
    return mixed ^ mixed >> np.uint64(29)


def automorphisms(shape: Shape, sizes: np.ndarray) -> tuple[list[np.ndarray], bool]:
    """Some, each checked against all terms; and whether they surely give every orbit."""
    refiner, every = _Refiner(shape, len(sizes)), np.arange(len(sizes))
    found: list[np.ndarray] = []
    (colours,) = refiner.refined(scrambled(sizes))
    orbit, is_complete = every, True
    is_open = np.ones(len(sizes), np.bool_)
    while True:
        _, first, colour = np.unique(colours, return_index=True, return_inverse=True)
        apart = np.flatnonzero(is_open & (orbit != orbit[first[colour]]))
        if not len(apart) or refiner.is_spent or len(found) == _MOST_FOUND:
            return found, is_complete and not len(apart)
        target = int(apart[0])
        alike = np.flatnonzero(colour == colour[target])
        turn = every.copy()
        turn[alike] = np.roll(alike, 1)  # one step for any number of interchangeable variables
        image = turn if refiner.keeps(turn) else refiner.mapping(colours, alike[0], target)
        if image is None:
            is_open[orbit == orbit[target]], is_complete = False, False
            continue
        found.append(image)
        links = np.column_stack([orbit, orbit[image]])
        orbit = sweep(Ragged.of(links), every).component[orbit]


class _Refiner:
    def __init__(self, shape: Shape, count: int) -> None:
        self._shape, self._owners = shape, shape.scopes.owners
        self._names = scrambled(np.arange(count))
        self._round = _CALL + count + len(self._owners)
        self._left = _ENTRIES_READ + _FREE_ROUNDS * self._round
        self._prints: np.ndarray | None = None

    @property
    def is_spent(self) -> bool:
        return self._left <= 0

    def keeps(self, image: np.ndarray) -> bool:
        self._left -= self._round
        if self._prints is None:
            self._prints = self._shape.fingerprints(self._names)
        return np.array_equal(self._prints, self._shape.fingerprints(self._names[image]))

    def refined(self, *sides: np.ndarray) -> Sequence[np.ndarray]:
        """Recolour all sides in step, until the first splits no further or they differ."""
        classes = len(distinct(sides[0]))
        while classes < len(self._names) and not self.is_spent:
            sides, before = tuple(map(self._recoloured, sides)), classes
            palettes = list(map(distinct, sides))
            classes = len(palettes[0])
            if classes == before or not np.array_equal(palettes[0], palettes[-1]):
                break
        return sides

    def mapping(self, colours: np.ndarray, source: int, target: int) -> np.ndarray | None:
        """An automorphism that takes `source` to `target`, if a search without backtracking ends
        in one."""
        left, right = colours.copy(), colours.copy()
        while not self.is_spent:
            left[source] = right[target] = scrambled(left[[source]] + np.uint64(1))[0]
            left, right = self.refined(left, right)
            if not np.array_equal(np.sort(left), np.sort(right)):
                return None
            # A variable that has one colour on both sides can most likely stay where it is.
            moved, image = np.flatnonzero(left != right), np.arange(len(left))
            image[moved[np.argsort(left[moved])]] = moved[np.argsort(right[moved])]
            if self.keeps(image):
                return image
            _, colour, members = np.unique(left, return_inverse=True, return_counts=True)
            undecided = np.flatnonzero(members[colour] > 1)
            if not len(undecided):
                return None
            source = int(undecided[np.argmax(left[undecided] != right[undecided])])
            target = int(image[source])
        return None

    def _recoloured(self, colours: np.ndarray) -> np.ndarray:
        self._left -= self._round
        shape, sums = self._shape, scrambled(colours)
        np.add.at(
            sums, shape.scopes.items, scrambled(shape.hashes(colours)[self._owners] + shape.tags)
        )
        return sums
