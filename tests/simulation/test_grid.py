"""Ratios, listed times and sweeps over any value, against the same cells typed out."""

import enum
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import adaptive_features as af
from adaptive_features.pipeline.plan.plan import Plan


class Shape(enum.Enum):
    FLAT = "flat"
    STEEP = "steep"


class Echo(af.LoopModel):
    N: int = 8
    d: int = 10
    width: int = 3
    scale: float = 1
    clip: float | str | None = None
    widths: tuple[int, ...] | None = (2,)
    file: Path = Path("a")
    shape: Shape = Shape.FLAT

    @property
    def weights(self):
        return self.d * self.width

    def inputs(self, rng, count):
        return rng.standard_normal(count)

    def target(self, x):
        return x

    def train(self, y, reference, times):
        assert isinstance(self.file, Path)
        seen = {
            "samples": len(y),
            "cols": self.width,
            "size": self.scale,
            "total": sum(self.widths or ()),
        }
        seen |= {
            "steep": self.shape is Shape.STEEP,
            "letters": len(self.file.name),
            "text": len(str(self.clip)),
        }
        for t in times:
            yield {"predictions": reference, "clock": t, **seen}


def echo(n=5, time=(1,), **parameters):
    return af.simulate(Echo(), n=n, runs=1, time=time, parameters=parameters).squeeze("seed")


def test_a_ratio_is_a_dimension_and_its_number_a_coordinate():
    runs = echo({"ratio": [2, 0.25], "per": "d"}, d=[10, 30], width={"ratio": 0.5, "per": "d"})
    assert runs.n.dims == ("n_ratio", "d") and runs.width.dims == ("d",)
    assert runs.n.values.tolist() == [[3, 8], [20, 60]]  # 2.5 and 7.5 round up
    assert_array_equal(runs.samples.isel(step=0), runs.n)
    assert_array_equal(runs.cols.isel(step=0, n_ratio=0), [5, 15])


def test_ratios_may_follow_n_each_other_and_a_derived_number():
    width, scale = {"ratio": 2, "per": "d"}, {"ratio": 0.1, "per": "n", "power": -1}
    runs = echo({"ratio": 0.5, "per": "weights"}, scale=scale, width=width, d=[2, 4])
    assert runs.n.values.tolist() == [4, 16]
    assert_allclose(runs["size"].isel(step=0), [0.1 / 4, 0.1 / 16])
    with pytest.raises(ValueError, match="weights itself depends on a ratio"):
        echo(width={"ratio": 1, "per": "weights"})


def test_times_are_listed_or_follow_a_parameter():
    assert echo(time=np.array([10, 0, 1, 1])).clock.values.tolist() == [0, 1, 10]
    unit = {"per": "scale", "power": -2}
    span = {"start": {"ratio": 0.1, **unit}, "stop": {"ratio": 10, **unit}, "points": 3}
    for time in (
        span,
        {"ratio": [0.1, 1, 10], **unit},
        [{"ratio": r, **unit} for r in (0.1, 1, 10)],
    ):
        runs = echo(time=time, scale=[1, 3])
        assert_allclose(runs.clock, np.outer([1, 1 / 9], [0, 0.1, 1, 10]))
        assert runs.time_ratio.values.tolist() == [0, 0.1, 1, 10]
    swept = echo(time={"stop": {"ratio": [1, 2], "per": "d"}, "points": 1})
    assert (
        swept.stop.values.tolist()
        == swept.clock.sel(stop_ratio=[1, 2])[:, -1].values.tolist()
        == [10, 20]
    )


def test_a_sweep_holds_null_text_tuples_paths_and_enums():
    runs = echo(
        clip=["auto", 2, None],
        widths=[[4, 3], None, [4]],
        file=["bb", Path("a")],
        shape=["steep", Shape.FLAT],
    )
    runs = runs.isel(step=0)
    assert runs["clip"].values.tolist() == [None, 2, "auto"]
    assert runs.widths.values.tolist() == [None, (4,), (4, 3)]
    one = runs.sel(clip=None, widths=(4, 3), file="bb", shape="steep")
    assert [one[name].item() for name in ("text", "total", "letters", "steep")] == [4, 7, 2, 1]


def test_a_cell_has_the_numbers_and_the_key_of_its_typed_twin(tmp_path):
    follows = {
        "n": {"ratio": [0.3, 3], "per": "hard_threshold"},
        "parameters": {
            "d": 4,
            "m_star": {"ratio": 0.5, "per": "d"},
            "r": 2,
            "sigma": {"ratio": 0.1, "per": "m_star", "power": 2},
        },
        "time": {"stop": {"ratio": 0.3, "per": "d"}, "points": 2},
        "training": {
            "method": "sgd",
            "step": {"ratio": [0.02], "per": "r", "power": -1},
            "batch": {"ratio": 0.5, "per": "n"},
        },
    }
    typed = {
        "n": 27,  # n_c = 9
        "parameters": {"d": 4, "m_star": 2, "r": 2, "sigma": 0.4},
        "time": {"stop": 1.2, "points": 2},
        "training": {"method": "sgd", "step": 0.01, "batch": 14},
    }
    first, second = (
        af.simulate(af.Quadratic(), loss="empirical", runs=2, **each) for each in (follows, typed)
    )
    assert_array_equal(first.risk.sel(n_ratio=3, step_size_ratio=0.02), second.risk)

    shared = {"model": "quadratic", "losses": "empirical"}
    experiments = {"follows": shared | follows, "typed": shared | typed}
    (tmp_path / "a.yaml").write_text(json.dumps({"experiments": experiments}))
    planned = Plan(tmp_path / "a.yaml").experiments
    assert set(planned["typed"].record.paths) < set(planned["follows"].record.paths)


class Tuned(af.LoopModel):
    N: int = 8
    width: int = 1
    optimiser: dict[str, float] = {"power": 1}  # noqa: RUF012

    def dataset(self):
        return np.arange(80.0), np.arange(80.0)

    def train(self, y, reference, times):
        for _ in times:
            yield {"predictions": reference, "cost": len(y) * self.width * self.optimiser["power"]}


@pytest.mark.parametrize(
    ("n", "parameters", "costs"),
    [
        (range(2, 5), {}, [2, 3, 4]),
        ([4, np.nextafter(8, 0)], {}, [4, 8]),
        (1, {"width": range(1, 4)}, [1, 2, 3]),
        (1, {"width": np.geomspace(1, 64, 7)}, [1, 2, 4, 8, 16, 32, 64]),
        (1, {"optimiser": {"power": 5}}, [5]),
        (1, {"optimiser": [{"power": 3}, {"power": 2, "rate": 0.1}]}, [2, 3]),
    ],
)
def test_what_people_type_as_a_sweep(n, parameters, costs):
    runs = af.simulate(Tuned(), n=n, runs=1, time=range(2), parameters=parameters)
    assert runs.cost.isel(step=0).values.ravel().tolist() == costs


def test_no_run_can_change_a_parameter_that_is_a_dict():
    with pytest.raises(TypeError, match="change a copy"):
        Tuned().optimiser.pop("power")
