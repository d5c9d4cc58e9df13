"""The eleven formats, and how a name or a suffix picks one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from grayfactor.errors import InputError
from grayfactor.formats import (
    biqmac,
    cfn,
    cfn_writer,
    dimacs,
    ising,
    maxcut,
    opb,
    orlib,
    qubo,
    uai,
    wcsp,
)
from grayfactor.formats.export import Export
from grayfactor.formats.files import without_compression
from grayfactor.formats.tokens import Syntax
from grayfactor.problem.builder import Problem
from grayfactor.problem.numbers import Sense


@dataclass(frozen=True)
class Format:
    name: str
    value: str  # what a problem's value is, in the words of the format
    syntax: Syntax
    read: Callable[..., Problem]
    write: Callable[[Export], Iterable[str]]  # the lines of the file

    def meaning(self, sense: Sense) -> str:
        return f"{sense}imise {self.value}"


_TWICE = "x'Qx over bits, where a pair listed once counts twice"
_BOUNDED = "the total cost, strictly within the file's bound"

FORMATS = {
    entry.name: entry
    for entry in (
        Format("maxcut", "the weight of the cut", maxcut.SYNTAX, maxcut.read, maxcut.write),
        Format(
            "ising",
            "the energy of spins -1 and 1, with 'i i v' a field",
            ising.SYNTAX,
            ising.read,
            ising.write,
        ),
        Format(
            "qubo",
            "a sum over bits, where a coupler counts once",
            qubo.SYNTAX,
            qubo.read,
            qubo.write,
        ),
        Format("biqmac", _TWICE, biqmac.SYNTAX, biqmac.read, biqmac.write),
        Format("orlib", _TWICE, orlib.SYNTAX, orlib.read, orlib.write),
        Format(
            "cnf",
            "the number of falsified clauses",
            dimacs.SYNTAX,
            dimacs.read_cnf,
            dimacs.write_cnf,
        ),
        Format(
            "wcnf",
            "the weight of falsified soft clauses",
            dimacs.SYNTAX,
            dimacs.read_wcnf,
            dimacs.write_wcnf,
        ),
        Format("wcsp", _BOUNDED, wcsp.SYNTAX, wcsp.read, wcsp.write),
        Format("cfn", _BOUNDED, cfn.SYNTAX, cfn.read, cfn_writer.write),
        Format(
            "uai",
            "the base-10 logarithm of the product, where 0 forbids",
            uai.SYNTAX,
            uai.read,
            uai.write,
        ),
        Format("opb", "the objective under hard constraints", opb.SYNTAX, opb.read, opb.write),
    )
}
_SUFFIXES = {f".{name}": name for name in FORMATS} | {".mc": "maxcut", ".rudy": "maxcut"}


def pick(path: Path, name: str | None) -> Format | None:
    """The format with this name, or else the one that the suffix stands for, if any."""
    if name is None:
        return FORMATS.get(_SUFFIXES.get(without_compression(path).suffix.lower(), ""))
    if str(name).lower() not in FORMATS:
        raise InputError(f"there is no format {name!r}; the formats are {', '.join(FORMATS)}")
    return FORMATS[name.lower()]
