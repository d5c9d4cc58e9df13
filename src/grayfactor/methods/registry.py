"""Every named method. The contract suite runs over whatever is listed here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from grayfactor.errors import InputError
from grayfactor.methods.auto import auto
from grayfactor.methods.climb import hill_climb
from grayfactor.methods.presets import anneal, clause_weighting, exact
from grayfactor.run.evaluator import Proposals


@dataclass(frozen=True)
class Method:
    """`search` reads known factors, and `propose` needs only values. Both take the options."""

    name: str
    summary: str
    search: Callable[..., None] | None = None
    propose: Callable[..., Proposals] | None = None
    options: Mapping[str, int] = field(default_factory=dict)

    @property
    def black_box(self) -> bool:
        return self.propose is not None

    def settings(self, given: Mapping[str, Any]) -> dict[str, int]:
        """The options, with those given checked and converted."""
        settings = dict(self.options)
        for key, value in given.items():
            if key not in settings:
                known = f"it has {', '.join(settings)}" if settings else "it has none"
                raise InputError(f"method {self.name!r} has no option {key!r}; {known}")
            if not str(value).strip().isdecimal():
                raise InputError(f"option {key!r} is a whole number from 0, not {value!r}")
            settings[key] = int(value)
        return settings


METHODS = {
    method.name: method
    for method in (
        Method(
            "auto",
            "Reduce, then share the time among whichever of the other methods' steps are paying.",
            search=auto,
            propose=hill_climb,
        ),
        Method("exact", "Reductions and bucket elimination, if they fit in memory.", search=exact),
        Method(
            "anneal",
            "Simulated annealing of 16 replicas at once, in runs of growing length.",
            search=anneal,
            options={"sweeps": 0},
        ),
        Method(
            "clause-weighting",
            "Local search that raises the weights of the constraints it keeps breaking.",
            search=clause_weighting,
        ),
        Method(
            "hill-climb",
            "First-improvement climbing with kicks, on the values of whole points.",
            propose=hill_climb,
        ),
    )
}
