"""Code that draws from global generators gets independent runs that repeat."""

import functools
import random
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from pydantic import PrivateAttr

import adaptive_features as af
from adaptive_features.simulation.cell import Cell
from adaptive_features.simulation.own_runs import simulate_block
from adaptive_features.simulation.plain_cell import TIMELESS, Times

AT_THE_TOP = np.random.default_rng(0)
LEGACY = np.random  # what scripts draw from
SETTINGS = {"n": 10, "runs": 3, "time": {"stop": 1, "points": 1}}


class Drawing(af.LoopModel):
    N: int = 20

    def dataset(self):
        x = LEGACY.permutation(np.linspace(-1, 1, 80)) + AT_THE_TOP.random()
        return x[:, None], x + LEGACY.RandomState(0).rand(80)

    def train(self, x, y, reference, rng, times):
        own = {"numpy": LEGACY.rand(), "python": random.random(), "top": AT_THE_TOP.random()}
        for _ in times:
            yield {"features": reference, "predictions": 0 * reference, **own}


def states():
    return random.getstate(), LEGACY.get_state()[1].tolist(), AT_THE_TOP.bit_generator.state


def test_runs_differ_repeat_in_any_block_and_leave_the_callers_generators_alone():
    before = states()
    first = af.simulate(Drawing(), **SETTINGS)
    assert states() == before
    LEGACY.seed(5), random.seed(5)
    assert af.simulate(Drawing(), **SETTINGS).identical(first)
    alone = simulate_block(Cell(Drawing(), "empirical", 10, Times(1, 1, 1), 1e-6), range(2, 3))
    other_root = af.simulate(Drawing(), seed=1, **SETTINGS)
    for name in ("numpy", "python", "top"):
        draws = first[name].values[:, 0]
        assert len({*draws, *other_root[name].values[:, 0]}) == 6
        assert alone[name][0, 0] == draws[2]
    af.check_model(Drawing(), n=10)


@pytest.mark.parametrize(
    "draw",
    [
        lambda: np.random.default_rng().random(),
        lambda seed=None: np.random.default_rng(seed).random(),
        lambda: LEGACY.RandomState().rand(),
        lambda: np.random.Generator(np.random.PCG64()).random(),
        lambda: random.Random().random(),
    ],
)
def test_a_teacher_without_a_seed_is_the_same_in_every_job(draw):
    class Unseeded(Drawing):
        def dataset(self):
            x = np.linspace(-1, 1, 80)
            return x[:, None], draw() * x

    assert af.simulate(Unseeded(), **SETTINGS).identical(af.simulate(Unseeded(), **SETTINGS))


def test_a_generator_that_a_library_makes_for_the_data_repeats():
    from scipy.stats import qmc

    class Sobol(Drawing):
        def dataset(self):
            x = qmc.Sobol(1).random(64)
            return x, x[:, 0]

    assert af.simulate(Sobol(), **SETTINGS).identical(af.simulate(Sobol(), **SETTINGS))


def test_a_feature_map_may_draw_its_inputs_and_start_but_not_its_teacher():
    class Map(af.FeatureMapModel):
        N: int = 40
        draws_teacher: bool = False

        def inputs(self, rng, count):
            return LEGACY.rand(count)

        def target(self, x):
            return x * (LEGACY.rand() if self.draws_teacher else 1)

        def initialise(self, rng):
            return LEGACY.rand(1)

        def features(self, theta, x):
            return x[:, None] * theta

    first, second = (af.simulate(Map(), loss="population", **SETTINGS) for _ in range(2))
    assert first.identical(second)
    assert len(set(first.risk.values[:, 0])) == 3  # each seed has its own reference
    with pytest.raises(ValueError, match="`target` draws from a generator"):
        af.simulate(Map(draws_teacher=True), loss="population", **SETTINGS)


HIDDEN = {
    "method": np.random.default_rng(0).random,
    "closure": (lambda own: lambda: own.random())(random.Random(0)),
    "deep": [[{"in": (SimpleNamespace(a=[LEGACY.RandomState(0)]),)}]],
    "parent": np.random.default_rng(0),
}


def test_generators_are_found_wherever_they_are_held():
    class Hidden(Drawing):
        def train(self, reference, times):
            own = {name: HIDDEN[name]() for name in ("method", "closure")}
            own["deep"] = HIDDEN["deep"][0][0]["in"][0].a[0].rand()
            own["child"] = HIDDEN["parent"].spawn(1)[0].random()
            for _ in times:
                yield {"predictions": 0 * reference, **own}

    runs = af.simulate(Hidden(), **SETTINGS)
    assert af.simulate(Hidden(), **SETTINGS).identical(runs)
    assert all(
        len(set(runs[name].values[:, 0])) == 3 for name in ("method", "closure", "deep", "child")
    )


def test_generators_in_private_attributes_are_seeded_for_each_run():
    class Private(af.LoopModel):
        _copied = np.random.default_rng(0)
        _made = PrivateAttr(default_factory=lambda: {"rng": random.Random(0)})
        _unseeded = PrivateAttr(default_factory=np.random.default_rng)

        def train(self):
            held = {"copied": self._copied, "made": self._made["rng"], "unseeded": self._unseeded}
            yield {name: generator.random() for name, generator in held.items()}

    runs = af.simulate(Private(), runs=3)
    assert af.simulate(Private(), runs=3).identical(runs)
    alone = simulate_block(Cell(Private(), "none", 0, TIMELESS, 1e-6), range(2, 3))
    for name in ("copied", "made", "unseeded"):
        assert len(set(draws := runs[name].values.ravel())) == 3
        assert alone[name].item() == draws[2]


def test_a_generator_behind_a_special_method_is_found():
    own = np.random.default_rng(0)

    class Called(af.LoopModel):
        def __call__(self, generator=own):
            return generator.random()

        def train(self):
            yield {"drawn": self()}

    assert af.simulate(Called(), runs=3).identical(af.simulate(Called(), runs=3))


def test_a_teacher_that_is_drawn_on_first_use_is_refused():
    slope = functools.cache(lambda: AT_THE_TOP.random())

    class Cached(af.LoopModel):
        train = Drawing.train

        def inputs(self, rng, count):
            return rng.random(count)

        def target(self, x):
            return slope() * x

    with pytest.raises(ValueError, match=r"`target` draws from a generator \(AT_THE_TOP"):
        af.simulate(Cached(), **SETTINGS)


# As much of PyTorch as seeding touches, for machines without it. It starts from fresh entropy too.
LIKE_TORCH = """
import random, types
class Generator:
    def __init__(self): self.inner = random.Random(random.SystemRandom().random())
    def get_state(self): return self.inner.getstate()
    def set_state(self, state): self.inner.setstate(state)
default_generator, cuda = Generator(), types.SimpleNamespace(is_initialized=lambda: False)
def manual_seed(seed): default_generator.inner.seed(seed)
def rand(shape): return default_generator.inner.random()
"""
IMPORTS_LATE = """
import sys
import numpy as np
from adaptive_features.models.own.generators import seeded
sys.path.append(sys.argv[1])
for seed in (0, 0, 1):
    with seeded(np.random.default_rng(seed)):
        import torch
        print(float(torch.rand(())))
"""


def test_pytorch_is_seeded_even_if_it_is_imported_within_a_run(tmp_path):
    (tmp_path / "torch.py").write_text(LIKE_TORCH)
    draws = subprocess.check_output([sys.executable, "-c", IMPORTS_LATE, tmp_path]).split()
    assert draws[0] == draws[1] != draws[2]
