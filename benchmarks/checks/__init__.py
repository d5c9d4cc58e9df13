"""The checks, in the order of the report."""

from benchmarks.checks import awkward, comparison, generation, goals, methods, references, scaling

CHECKS = {
    "peers": comparison.CHECK,
    "references": references.CHECK,
    "fixed-budget": goals.FIXED_BUDGET,
    "optima": goals.OPTIMA,
    "proofs": goals.PROOFS,
    "workers": goals.WORKERS,
    "scaling": scaling.CHECK,
    "awkward": awkward.CHECK,
    "climbing": methods.CLIMBING,
    "edas": methods.EDAS,
    "generation": generation.CHECK,
    "analysis": methods.ANALYSIS,
}
