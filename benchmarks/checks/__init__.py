"""The checks, in the order of the report."""

from benchmarks.checks import comparison, goals, references, scaling

CHECKS = {
    "peers": comparison.CHECK,
    "references": references.CHECK,
    "fixed-budget": goals.FIXED_BUDGET,
    "optima": goals.OPTIMA,
    "proofs": goals.PROOFS,
    "workers": goals.WORKERS,
    "scaling": scaling.CHECK,
}
