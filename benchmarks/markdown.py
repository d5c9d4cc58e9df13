"""Tables, and the figures in them."""

from collections.abc import Iterable, Sequence

from grayfactor.problem.numbers import Value


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def number(value: Value | None) -> str:
    if value is None:
        return "none"
    return f"{value:,}" if isinstance(value, int) else f"{value:,.9g}"


def duration(seconds: float | None) -> str:
    return "not reached" if seconds is None else f"{_short(seconds)} s"


def ratio(times: float | None) -> str:
    return "-" if times is None else f"{_short(times)}x"


def verdict(is_met: bool) -> str:
    return "yes" if is_met else "**no**"


def _short(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}"
