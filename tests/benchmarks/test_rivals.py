"""The choice and the timing of a peer, on made-up ones."""

from contextlib import closing
from importlib.util import find_spec
from itertools import product

import pytest

from benchmarks.peers.catalog import PEERS_BY_FORMAT, TREE_DECOMPOSITION, Peer
from benchmarks.peers.process import PeerError, PeerProcess
from benchmarks.records import Protocol
from benchmarks.rivals import best_mark
from benchmarks.scoring import value_at
from benchmarks.suite import Instance


def mark_of(behaviours, **traits):
    """Each behaviour gives a trace from a seed and a budget. Returns the mark and the calls."""
    calls = []

    def run(peer, seed, budget):
        calls.append((peer.name, seed, budget))
        trace = behaviours[peer.name](seed, budget)
        return {"value": value_at(trace), "trace": trace, "ending": "finished"}

    peers = [Peer(name, "", "", **traits) for name in behaviours]
    return best_mark(peers, run, "max", Protocol()), calls


def needing(seconds, value=100):
    return lambda seed, budget: [(budget, value - (budget < seconds))]


def test_halving_stops_at_the_first_drop():
    mark, calls = mark_of({"only": needing(2)})
    assert (mark["value"], mark["seconds"]) == (100, 2.5)
    assert min(budget for *_, budget in calls) == 1.25


def test_halving_stops_under_a_tenth_of_a_second():
    assert mark_of({"only": needing(0)})[0]["seconds"] == 10 / 128


def test_only_the_pilots_winner_runs_in_full_and_a_tie_goes_to_the_quicker():
    mark, calls = mark_of({"weak": needing(0, 50), "slow": needing(0.5), "quick": needing(0.2)})
    assert mark["peer"] == "quick"
    assert {name for name, _, budget in calls if budget == 10} == {"quick"}


def test_a_trace_gives_the_median_time_to_the_median_value():
    def climbing(seed, budget):
        return [(seed, 10), (seed + 4, 10 + seed)]

    mark, calls = mark_of({"weak": needing(0, 5), "strong": climbing}, has_trace=True)
    assert (mark["peer"], mark["value"], mark["seconds"], len(calls)) == ("strong", 13, 9, 6)


def test_a_deterministic_peer_runs_once():
    assert len(mark_of({"only": needing(0)}, has_trace=True, is_deterministic=True)[1]) == 1


@pytest.mark.parametrize("has_trace", [False, True])
def test_peers_that_find_nothing_set_no_mark(has_trace):
    mark, _ = mark_of(dict.fromkeys("ab", lambda seed, budget: []), has_trace=has_trace)
    assert (mark["value"], mark["seconds"]) == (None, None)


QUBO = Instance("qubo", "qubo", generator="dense_qubo", arguments={"n": 8})


def test_a_peer_that_cannot_start_says_why(tmp_path):
    with pytest.raises(PeerError, match="No module named"):
        PeerProcess(QUBO, QUBO.load(), tmp_path).run(Peer("absent", "absent", "default"), 1, 1)


@pytest.mark.parametrize(
    ("package", "peer"),
    [
        ("dwave", TREE_DECOMPOSITION),
        ("pytoulbar2", PEERS_BY_FORMAT["cfn"][0]),
        ("ortools", PEERS_BY_FORMAT["opb"][0]),
    ],
)
def test_an_installed_peer_is_given_the_same_problem(package, peer, tmp_path):
    if not find_spec(package):
        pytest.skip(f"{package} is not installed")
    problem = QUBO.load()
    with closing(PeerProcess(QUBO, problem, tmp_path)) as process:
        run = process.run(peer, 1, 60)
    assert run["value"] == min(map(problem.evaluate, product((0, 1), repeat=8)))
