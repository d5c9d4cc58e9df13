import pytest

from benchmarks import scoring
from benchmarks.checks.references import contradiction


@pytest.mark.parametrize(
    ("peer", "ours", "expected"),
    [
        (5, 0.5, 10),
        (1, 4, 0.25),
        (5, None, 0.1),
        (0.09, 1, None),
        (0.09, None, 0.1),
        (None, 1, None),
    ],
)
def test_speed_up(peer, ours, expected):
    assert scoring.speed_up(peer, ours) == expected


def test_the_mean_is_geometric_and_capped():
    assert scoring.mean_speed_up([5000, 0.1, None, 100]) == pytest.approx(10)
    assert scoring.mean_speed_up([None]) is None


def test_medians_count_a_miss_as_the_worst():
    assert scoring.median_value([3, None, 5, 4, None], "max") == 3
    assert scoring.median_value([3, 4], "min") == 4
    assert scoring.median_time([1, None, None]) is None
    traces = [[(1, 9), (2, 5)], [(3, 4)], [(1, 6)]]
    assert scoring.median_time_to(traces, 5, "min") == 3


def test_integers_are_compared_exactly_and_floats_within_rounding():
    assert not scoring.reaches(2**60, 2**60 + 1, "max")
    assert scoring.reaches(0.1 + 0.2, 0.3, "min")
    assert not scoring.reaches(0.300001, 0.3, "min")


def test_seeds_stop_once_the_median_is_known():
    assert scoring.until_settled(lambda seed: 7, 5, int) == [7, 7, 7]
    assert scoring.until_settled(lambda seed: seed, 5, int) == [1, 2, 3, 4, 5]


def test_a_reference_matches_to_its_digits_or_a_millionth():
    assert scoring.reference_range("607", "min") == (607, 607)
    assert scoring.reference_range("-76.0", "max") == pytest.approx((-75.95, -76.05))
    assert scoring.reference_range("1000.00000", "min") == pytest.approx((999.999, 1000.001), 1e-9)


@pytest.mark.parametrize(
    ("status", "value", "bound", "is_proved", "is_wrong"),
    [
        ("feasible", 12, 10, True, False),
        ("optimal", 10, 10, True, False),
        ("optimal", 9, 9, False, False),
        ("unknown", None, None, True, False),
        ("feasible", 9, None, True, True),
        ("feasible", 12, 11, False, True),
        ("optimal", 11, 11, False, True),
        ("infeasible", None, None, False, True),
    ],
)
def test_contradictions_of_a_reference(status, value, bound, is_proved, is_wrong):
    record = {"reference": "10", "sense": "min", "is_reference_optimal": is_proved}
    found = contradiction(record | {"status": status, "value": value, "bound": bound})
    assert bool(found) == is_wrong
