"""One HTML page that needs no other file, no script and no network."""

import base64
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader

from grayfactor.analysis.facade import Analysis
from grayfactor.analysis.summary import lines_of, summary_of
from grayfactor.formats.files import AnyPath, save
from grayfactor.report.charts import plot_progress, plot_strengths
from grayfactor.report.diagrams import (
    plot_factor_graph,
    plot_interaction_graph,
    plot_junction_tree,
)
from grayfactor.run.result import Result


class _Panel(NamedTuple):
    title: str
    caption: str
    address: str

    @classmethod
    def of(cls, title: str, picture: Any, caption: str) -> "_Panel":
        # As an image, an SVG can run nothing and load nothing.
        data = base64.b64encode(picture._repr_svg_().encode()).decode()
        return cls(title, caption, f"data:image/svg+xml;base64,{data}")


def page(analysis: Analysis, result: Result | None = None, title: str = "A problem") -> str:
    """The report on a problem and, if there is one, on a run."""
    summary, tree = summary_of(analysis), analysis.junction_tree
    panels = [
        _Panel.of(
            "Interaction graph",
            plot_interaction_graph(analysis, tree),
            "Variables that share a factor are joined; dashes are fill edges. A large graph shows "
            "as a matrix, in which a thin band means local structure.",
        ),
        _Panel.of(
            "Factor graph",
            plot_factor_graph(analysis),
            "Circles are variables, and squares are factors. A large graph shows as its degrees.",
        ),
        _Panel.of(
            "Junction tree" if tree else "Width of a sweep",
            plot_junction_tree(analysis),
            "Each clique adds some variables, given those it shares with its parent. Time and "
            "memory are exponential in the largest."
            if tree
            else "Elimination would need a table over all the variables on the front.",
        ),
    ]
    if summary["interactions"]:
        caption = "What a set of variables adds beyond its subsets. It is benign if the values that"
        caption += " are best alone are best together."
        panels.append(_Panel.of("Interaction strengths", plot_strengths(analysis), caption))
    template = Environment(loader=PackageLoader("grayfactor.report", "."), autoescape=True)
    return template.get_template("page.html").render(
        title=title,
        summary=summary,
        lines=lines_of(summary),
        panels=panels,
        result=result,
        progress=result and _Panel.of("Progress", plot_progress(result), ""),
    )


def write_page(
    path: AnyPath, analysis: Analysis, result: Result | None = None, title: str = "A problem"
) -> None:
    save(Path(path), iter([page(analysis, result, title).encode(errors="replace")]))
