"""Quality over time: a figure for a family, with a panel for each instance."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.ours import traces_of
from benchmarks.records import Record
from benchmarks.scoring import Trace, loss, median_value, value_at
from grayfactor.problem.numbers import Sense, Value

_COLUMNS = 4
_LONGEST_TITLE = 28


def median_trace(traces: Sequence[Trace], sense: Sense) -> list[tuple[float, Value]]:
    steps: list[tuple[float, Value]] = []
    for when in sorted({when for trace in traces for when, _ in trace}):
        value = median_value((value_at(trace, when) for trace in traces), sense)
        if value is not None:
            steps.append((when, value))
    return steps


def draw_family(records: Sequence[Record], path: Path) -> None:
    rows, columns = math.ceil(len(records) / _COLUMNS), min(len(records), _COLUMNS)
    figure = Figure(figsize=(2.5 * columns + 0.4, 1.9 * rows + 0.4), layout="constrained")
    for index, record in enumerate(records, 1):
        _draw_instance(figure.add_subplot(rows, columns, index), record)
    figure.supxlabel("seconds", fontsize=8)
    figure.supylabel("short of the best shown, %", fontsize=8)
    figure.savefig(path, dpi=110)


def _draw_instance(axes: Any, record: Record) -> None:
    sense, mark = record["sense"], record["mark"]
    curves = {
        "grayfactor": median_trace(traces_of(record["full_runs"] or record["runs"]), sense),
        mark["peer"]: median_trace(mark["traces"], sense),
    }
    losses = {name: [loss(value, sense) for _, value in curve] for name, curve in curves.items()}
    best = min((min(some) for some in losses.values() if some), default=0)
    gaps = {name: [100 * (x - best) / (abs(best) or 1) for x in losses[name]] for name in curves}
    for (name, curve), colour in zip(curves.items(), ["tab:blue", "tab:orange"], strict=True):
        style = {"where": "post", "color": colour, "marker": "o", "markersize": 3}
        few = len(curve) <= 10
        times = [when for when, _ in curve]
        axes.step(times, gaps[name], label=name, markevery=None if few else [-1], **style)
    least = min((gap for some in gaps.values() for gap in some if gap > 0), default=1)
    linear_below = 10 ** math.floor(math.log10(max(least, 1e-3)))
    greatest = max((gap for some in gaps.values() for gap in some), default=0)
    instants = [when for curve in curves.values() for when, _ in curve] or [1]
    axes.set_xscale("log")
    axes.set_xlim(min(instants) / 3.2, max(instants) * 3.2)  # always shows a power of ten
    axes.set_yscale("symlog", linthresh=linear_below)
    axes.set_ylim(-linear_below / 3, 3 * max(greatest, linear_below))
    axes.set_title(record["instance"][:_LONGEST_TITLE], fontsize=8)
    axes.tick_params(labelsize=6)
    axes.tick_params(which="minor", labelbottom=False)
    axes.legend(fontsize=6, frameon=False)
