"""OR-Library bqp files: the number of problems, then each as `n entries` and `i j weight`."""

from grayfactor.formats import pairs
from grayfactor.formats.export import Export
from grayfactor.formats.tokens import Tokens
from grayfactor.problem.builder import Problem

SYNTAX = pairs.SYNTAX


def read(tokens: Tokens, instance: int | None = None) -> Problem:
    (count,) = pairs.header(tokens, tokens.first, "the number of problems")
    starts = [tokens.first + 1]
    for _ in range(count):
        at = starts[-1]
        _, promised = pairs.header(tokens, at, "the number of variables", "the number of entries")
        starts.append(min(at + 2 + 3 * promised, tokens.end))
        pairs.rows(tokens, at + 2, starts[-1], promised)
    tokens.expect_end(starts[-1], f"{count:,} problem(s)")
    if instance is None and count == 1:
        instance = 1
    if instance is None or not 1 <= instance <= count:
        raise tokens.error(
            tokens.first,
            f"the file holds {count:,} problem(s); choose one with --instance, from 1 to {count}",
        )
    problem = pairs.symmetric_matrix(tokens, starts[instance - 1], starts[instance], "max")
    if count > 1:
        problem.notes.append(f"This is problem {instance} of the {count} in the file.")
    return problem


def write(export: Export) -> list[str]:
    return ["1", *pairs.symmetric_lines(export, "max")]
