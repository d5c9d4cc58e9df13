"""The sampler, against dimod's own suite and its exhaustive solvers."""

import itertools
import unittest

import dimod
import dimod.testing
import numpy as np
import pytest

import grayfactor as gf
from grayfactor.interop.dimod import Sampler, from_dimod


@dimod.testing.load_sampler_bqm_tests(Sampler)
class TestDimodsOwnSuite(unittest.TestCase):
    def test_api(self):
        dimod.testing.assert_sampler_api(Sampler())


def small_model(vartype="SPIN", seed=0):
    bqm = dimod.generators.gnp_random_bqm(9, 0.6, vartype, random_state=seed)
    bqm.scale(-1 if seed % 2 else 1)
    bqm.add_linear_from(dict.fromkeys(bqm.variables, -0.7))
    bqm.add_variable("alone")
    return bqm.relabel_variables({0: ("a", 1), 1: "b", 2: 3, 3: 2, 4: frozenset([7])})


def hard_model():
    return dimod.generators.ran_r(1, 80, seed=1)


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
@pytest.mark.parametrize("seed", range(3))
def test_the_rows_are_the_lowest_states(vartype, seed):
    bqm = small_model(vartype, seed)
    samples = Sampler().sample(bqm, num_reads=12, seed=seed)
    dimod.testing.assert_sampleset_energies(samples, bqm)
    lowest = np.sort(dimod.ExactSolver().sample(bqm).record.energy)[:12]
    assert samples.record.energy == pytest.approx(lowest)
    assert (samples.vartype, len(samples.aggregate())) == (bqm.vartype, 12)
    assert samples.info["status"] == "optimal"
    assert samples.info["bound"] == pytest.approx(lowest[0])


def test_the_best_row_makes_up_the_number():
    samples = Sampler().sample_ising({"a": 1}, {}, num_reads=5)
    assert samples.record.energy.tolist() == [-1, -1, -1, -1, 1]
    assert len(Sampler().sample(dimod.BQM("SPIN"), num_reads=3)) == 3


def test_both_orders_of_a_pair_add_up():
    samples = Sampler().sample_qubo({(0, 1): -2, (1, 0): -2, (0, 0): 3})
    assert (samples.first.sample, samples.first.energy) == ({0: 1, 1: 1}, -1)


@pytest.mark.filterwarnings("error")
def test_the_annealers_keywords_pass_and_others_warn():
    schedule = {"beta_schedule_type": "custom", "beta_schedule": np.linspace(0.1, 3, 5)}
    more = {"beta_range": (0.1, 3), "num_sweeps_per_beta": 2, "randomize_order": True}
    unset = {"num_sweeps": None, "seed": None, "num_reads": None, "initial_states": None}
    assert len(Sampler().sample(small_model(), **schedule, **more, **unset)) == 1
    with pytest.warns(dimod.exceptions.SamplerUnknownArgWarning):
        Sampler().sample(small_model(), chain_strength=2)


def test_a_seed_repeats_and_the_work_follows_the_sweeps():
    first, again, longer = (
        Sampler().sample(hard_model(), seed=3, num_reads=2, num_sweeps=sweeps)
        for sweeps in (4000, 4000, 12000)
    )
    assert (first.record == again.record).all()
    assert (first.info["status"], first.info["stop"]) == ("feasible", "max-evaluations")
    assert longer.info["evaluations"] > 2 * first.info["evaluations"]


def test_initial_states_are_never_made_worse():
    bqm = hard_model()
    good = Sampler().sample(bqm, seed=0, num_reads=3)
    bits = good.change_vartype("BINARY", inplace=False)
    backwards = bits.record.sample[::-1, ::-1], list(bits.variables)[::-1]
    samples = Sampler().sample(bqm, initial_states=backwards, max_evaluations=1)
    assert (len(samples), samples.first.energy) == (3, good.first.energy)


def test_a_target_and_an_interrupt_end_the_call():
    bqm = hard_model()
    bqm.offset = 1000
    samples = Sampler().sample(bqm, target=800, time_limit=60)
    assert samples.info["stop"] == "target"
    assert samples.first.energy <= 800
    answers = iter([False, False, True])
    assert len(Sampler().sample(bqm, num_reads=50, interrupt_function=answers.__next__)) == 3
    dimod.testing.assert_sampleset_energies(Sampler().sample(bqm, time_limit=1e-9), bqm)


def test_views_and_other_number_types():
    bqm = small_model()
    lowest = dimod.ExactSolver().sample(bqm).first.energy
    for form in (bqm.binary, dimod.BQM(bqm, dtype=object), dimod.BQM(bqm, dtype=np.float32)):
        assert Sampler().sample(form, seed=0).first.energy == pytest.approx(lowest, rel=1e-5)


def test_it_works_inside_a_composite():
    bqm = small_model()
    ours, exact = (
        dimod.TruncateComposite(child, 1).sample(bqm) for child in (Sampler(), dimod.ExactSolver())
    )
    assert ours.first.energy == pytest.approx(exact.first.energy)


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_polynomials(vartype):
    rng = np.random.default_rng(0)
    labels = ["a", 1, ("c",), "d", 0, "f", "g"]
    scopes = (rng.choice(7, degree, replace=False) for degree in [0, 1, 2, 3, 4, 5] * 3)
    terms = {tuple(labels[i] for i in scope): rng.normal() for scope in scopes}
    polynomial = dimod.BinaryPolynomial(terms, vartype)
    every, problem = dimod.ExactPolySolver().sample_poly(polynomial), from_dimod(polynomial)
    for sample, energy in every.data(["sample", "energy"]):
        assert problem.evaluate(dict(sample)) == pytest.approx(energy)
    samples = Sampler().sample_poly(polynomial, num_reads=4, seed=0)
    assert samples.record.energy == pytest.approx(np.sort(every.record.energy)[:4])


def test_a_long_product_of_bits_needs_no_table():
    needle = {tuple(range(60)): -100, **{(i,): 1 for i in range(60)}}
    samples = Sampler().sample_hubo(needle, max_evaluations=10**5, seed=0)
    assert samples.first.energy == -40
    assert Sampler().sample_hising({"a": 1}, {("a", "b", "c"): 2}).first.energy == -3
    with pytest.raises(gf.LimitError, match="60 spins"):
        Sampler().sample_hising({}, {tuple(range(60)): 1})


def test_discrete_models():
    rng, dqm = np.random.default_rng(0), dimod.DiscreteQuadraticModel()
    assert len(Sampler().sample_dqm(dqm)) == 1
    for label, cases in {"z": 3, 5: 1, ("t",): 4, 0: 2, "wide": 200}.items():
        dqm.set_linear(dqm.add_variable(cases, label), rng.normal(size=cases))
    dqm.set_linear_case("wide", 170, -20)
    dqm.offset = 2.5
    assert Sampler().sample_dqm(dqm).first.sample["wide"] == 170
    for u, v in itertools.combinations(dqm.variables, 2):
        for _ in range(3):
            i, j = (rng.integers(dqm.num_cases(w)) for w in (u, v))
            dqm.set_quadratic_case(u, i, v, j, 3 * rng.normal())
    every, problem = dimod.ExactDQMSolver().sample_dqm(dqm), from_dimod(dqm)
    for sample, energy in itertools.islice(every.data(["sample", "energy"]), 0, None, 37):
        assert problem.evaluate(dict(sample)) == pytest.approx(energy)
    samples = Sampler().sample_dqm(dqm, num_reads=5, initial_states=every.truncate(2))
    assert samples.record.energy == pytest.approx(np.sort(every.record.energy)[:5])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"num_reads": 0}, "num_reads"),
        ({"num_sweeps": 1.5}, "num_sweeps"),
        ({"beta_schedule": 5}, "beta_schedule"),
        ({"beta_schedule": [1, 2], "num_sweeps_per_beta": "x"}, "num_sweeps_per_beta"),
        ({"seed": -1}, "seed"),
        ({"interrupt_function": 3}, "interrupt_function"),
        ({"initial_states": {"a": 1}}, "expected 2 values"),
        ({"initial_states": {"a": 1, "c": 1}}, "no variable named 'c'"),
        ({"initial_states": {"a": 1, "b": 2}}, "bits or spins"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(gf.InputError, match=message):
        Sampler().sample_ising({}, {("a", "b"): 1}, **parameters)


def test_bad_models():
    with pytest.raises(gf.InputError, match="not a dict"):
        Sampler().sample({(0, 1): 1})
    with pytest.raises(gf.InputError, match="NaN"):
        Sampler().sample_ising({"a": np.nan}, {})


def test_interruptible_reads_share_one_budget():
    limits = {"max_evaluations": 300, "num_reads": 5, "interrupt_function": lambda: False}
    assert Sampler().sample(dimod.generators.ran_r(1, 60), **limits).info["evaluations"] <= 300
