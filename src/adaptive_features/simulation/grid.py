"""Expand a sweep into cells. The pipeline and `simulate` both do it here."""

import itertools
import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, get_args, get_origin

import numpy as np

from adaptive_features.core.errors import UserError, unknown
from adaptive_features.core.model import NO_LOSS, Model
from adaptive_features.core.quantities import RESERVED
from adaptive_features.core.settings import is_whole_number, takes_mapping
from adaptive_features.core.validation import validate
from adaptive_features.simulation.cell import Cell
from adaptive_features.simulation.plain_cell import TIMELESS
from adaptive_features.simulation.sweep import Ratio, Sizes, Sweep, complete_times, is_ratio
from adaptive_features.training import TrainerSweep, dimension

Place = dict[str, Any]  # a value of each dimension
_OPTIONS_OF_SEL = {"method", "tolerance", "drop", "indexers"}


class Grid:
    """A sweep's cells.

    Its `axes` are known before its `cells`, so an oversized one is refused at once.
    """

    def __init__(
        self, model: Model | type[Model], sweep: Sweep, seed: int, where: tuple[str, ...] = ()
    ) -> None:
        """An instance gives the parameters that `sweep` leaves out. Errors start with `where`."""
        self.sweep, self.seed, self.where = sweep, seed, where
        self.instance = model if isinstance(model, Model) else None
        self.model_class = type(model) if isinstance(model, Model) else model
        if clashes := RESERVED & self.model_class.model_fields.keys():
            raise UserError(
                f"{self._key('model')}: rename the parameter {min(clashes)!r}: results use that "
                "name"
            )
        self.of_model = self._ratios_of_model()  # of its parameters, and of n
        self.of_time = self._ratios_of_time()
        self.of_training = {
            key: self._ratio(dimension(key), given, "training", key, is_whole=key == "batch")
            for key, given in sweep.training.items()
            if is_ratio(given)
        }
        self.axes = self._axes_of_data()
        self.parameter_axes = self._parameter_axes()
        self.axes |= self.parameter_axes
        self._add_axes(_axes_of(self.of_time) if self._time_is_a_range else {}, "time")
        self._add_axes(_axes_of(self.of_training), "training")

        first = {axis: values[0] for axis, values in self.axes.items()}
        numbers = _values(self.of_training, first, *self._model_and_n(first))
        self.training = TrainerSweep(sweep.training | numbers, self._key("training"))
        self._add_axes(self.training.axes, "training")

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    @cached_property
    def cells(self) -> list[Cell]:
        """The cells, with all those of one point of the parameters together, so that they share a
        model.
        """
        order = list(
            dict.fromkeys([*self.parameter_axes, *list(self._axes_of_data())[1:], *self.axes])
        )
        places = itertools.product(*(self.axes[axis] for axis in order))
        return [self._cell(dict(zip(order, values, strict=True))) for values in places]

    def _cell(self, at: Place) -> Cell:
        sweep, (model, n) = self.sweep, self._model_and_n(at)
        numbers = _values(self.of_training, at, model, n)
        trainer = self.training.trainer(at, numbers)
        asked, following = self._asked_times(at, model, n)
        following |= {dimension(key): value for key, value in numbers.items()}
        fields = self.model_class.model_fields  # such as `start`, which then keeps its meaning
        following = {name: value for name, value in following.items() if name not in fields}
        following |= {key: n if key == "n" else getattr(model, key) for key in self.of_model}
        times, loss = TIMELESS, at.get("loss", NO_LOSS)
        if asked != {} or model.has_time():
            times = complete_times(asked, trainer.default_time(model, n), list(self.where))
        return Cell(
            model,
            loss,
            n,
            times,
            sweep.tolerance or model.tolerance,
            self.seed,
            sweep.replicate,
            tuple(sorted(sweep.save)),
            # The empirical run is the same with a partner or without, so it has one file.
            sweep.coupled and not (loss == "empirical" and model.can_couple),
            trainer,
            {axis: at[axis] for axis in self.axes},
            following,
        )

    def _key(self, *keys: str) -> str:
        return ".".join([*self.where, *keys])

    def _ratio(self, name: str, given: Any, *keys: str, is_whole: bool = False) -> Ratio:
        return Ratio.parse(name, given, self._key(*keys), is_whole=is_whole)

    def _add_axes(self, axes: Mapping[str, list[Any]], section: str) -> None:
        for clash in axes.keys() & {*self.axes, *self.model_class.model_fields}:
            raise UserError(f"{self._key(section, clash)}: the model has a parameter of that name")
        self.axes |= axes

    def _axes_of_data(self) -> dict[str, list[Any]]:
        if self.model_class.has_data() and self.sweep.n is None:
            raise UserError(f"{self._key('n')}: this key is required")
        if self.model_class.has_data():
            return {"loss": self._losses()} | self._sizes()
        for key in sorted({"n", "losses"} & self.sweep.model_fields_set):
            raise UserError(
                f"{self._key(key)}: remove it, or give the loop a `dataset` or `inputs`"
            )
        return {}

    def _losses(self) -> list[str]:
        offered = self.model_class.offered_losses()
        if "losses" not in self.sweep.model_fields_set:
            return list(self.model_class.default_losses())
        for loss in self.sweep.losses:
            if loss not in offered:
                raise UserError(f"{self._key('losses')}: {unknown('loss', loss, offered)}")
        return list(self.sweep.losses)

    def _sizes(self) -> dict[str, list[Any]]:
        if "n" in self.of_model:
            return _axes_of({"n": self.of_model["n"]})
        self._refuse_listed_ratios(self.sweep.n, "n")
        return {"n": sorted(validate(Sizes, {"n": self.sweep.n}, self.where).n)}

    def _refuse_listed_ratios(self, given: Any, *keys: str) -> None:
        if _is_list(given) and any(map(is_ratio, given)):
            raise UserError(
                f"{self._key(*keys)}: list the ratios within one form, as in "
                "`{ratio: [0.5, 1], per: d}`. Other values need an experiment of their own"
            )

    def _ratios_of_model(self) -> dict[str, Ratio]:
        fields, ratios = self.model_class.model_fields, {}
        if isinstance(self.sweep.n, dict):
            ratios["n"] = self._ratio("n", self.sweep.n, "n", is_whole=True)
        for key, given in self.sweep.parameters.items():
            if key in fields and takes_mapping(fields[key].annotation):
                continue  # whose own keys may be `ratio` or `power`
            self._refuse_listed_ratios(given, "parameters", key)
            if key in fields and is_ratio(given):
                is_whole = is_whole_number(fields[key].annotation)
                ratios[key] = self._ratio(key, given, "parameters", key, is_whole=is_whole)
        for ratio in ratios.values():
            if ratio.is_swept and ratio.dimension in fields:
                raise UserError(f"{ratio.where}: rename the parameter {ratio.dimension!r}")
        return ratios

    @property
    def _time_is_a_range(self) -> bool:
        return isinstance(self.sweep.time, dict) and not is_ratio(self.sweep.time)

    def _ratios_of_time(self) -> dict[Any, Ratio]:
        """The ratios within `time`, by their key in a range or their place in a list."""
        given = self.sweep.time
        if self._time_is_a_range:
            return {
                key: self._ratio(key, value, "time", key, is_whole=key == "points")
                for key, value in given.items()
                if is_ratio(value)
            }
        entries = enumerate(given if _is_list(given) else [given])
        return {i: self._ratio("time", each, "time") for i, each in entries if is_ratio(each)}

    def _asked_times(self, at: Place, model: Model, n: int) -> tuple[Any, dict[str, Any]]:
        """`time` with numbers for its ratios, and the numbers that become coordinates."""
        given, following = self.sweep.time, {}
        if self._time_is_a_range:
            numbers = _values(self.of_time, at, model, n)
            asked: Any = given | numbers
            following = {key: numbers[key] for key, each in self.of_time.items() if each.is_swept}
        else:
            entries = list(given) if _is_list(given) else [given]
            asked = [each for each in entries if not is_ratio(each)]
            for each in self.of_time.values():
                asked += [each.value({each.dimension: r}, model, n) for r in each.ratios]
        if times := [each for each in self.of_time.values() if each.name != "points"]:
            following["time_unit"] = times[-1].unit(model, n)
        return asked, following

    def _parameter_axes(self) -> dict[str, list[Any]]:
        given, axes = self.sweep.parameters, dict[str, list[Any]]()
        for key, field in self.model_class.model_fields.items():
            if key in self.of_model:
                axes |= _axes_of({key: self.of_model[key]})
            elif _is_swept(given.get(key), field.annotation):
                axes[key] = list(given[key])
                if key in _OPTIONS_OF_SEL:
                    raise UserError(
                        f"{self._key('parameters', key)}: rename this parameter to sweep it, since "
                        f"`.sel({key}=…)` is an option of xarray's and would select nothing"
                    )
                if not axes[key]:
                    raise UserError(f"{self._key('parameters', key)}: expected at least one entry")
        # Through the model, so that 1 and 1.0 are one value and a wrong one is named.
        first = {axis: values[0] for axis, values in (self.axes | axes).items()}
        for key in (key for key in axes if key in given):
            distinct = {repr(value): value for value in axes[key]}.values()
            models = (self._model_and_n(first | {key: value})[0] for value in distinct)
            axes[key] = sorted({model.plain_value(key) for model in models}, key=_rank)
        return axes

    def _model_and_n(self, at: Place) -> tuple[Model, int]:
        given = self.sweep.parameters
        known = {key: at.get(key, given[key]) for key in given if key not in self.of_model}
        n, waiting = at.get("n", None if self.model_class.has_data() else 0), dict(self.of_model)
        fields = self.model_class.model_fields
        while waiting:
            # A derived number may depend on any parameter, so those that follow one come last.
            ready = [key for key, ratio in waiting.items() if ratio.per not in waiting]
            if not ready:
                where = waiting.popitem()[1].where
                raise UserError(f"{where}: these ratios follow each other. Give one as a number")
            key = min(ready, key=lambda key: (waiting[key].per not in {*fields, "n"}, key == "n"))
            ratio = waiting.pop(key)
            is_complete = key == "n" and not waiting
            value = ratio.value(at, self._model(known) if is_complete else self._draft(known), n)
            if key == "n":
                (n,) = validate(Sizes, {"n": value}, self.where).n
            else:
                known[key] = value
        model = self._model(known)
        for key, ratio in self.of_model.items():
            if ratio.value(at, model, n) != (n if key == "n" else known[key]):
                raise UserError(f"{ratio.where}: {ratio.per} itself depends on a ratio")
        assert n is not None
        return model, n

    def _with_instance(self, parameters: dict[str, Any]) -> dict[str, Any]:
        given = self.instance.model_fields_set if self.instance else ()
        return {key: getattr(self.instance, key) for key in given} | parameters

    def _model(self, parameters: dict[str, Any]) -> Model:
        if self.instance and not parameters:
            return self.instance
        return validate(
            self.model_class, self._with_instance(parameters), [self._key("parameters")]
        )

    def _draft(self, parameters: dict[str, Any]) -> Model:
        """A model that skips validation, since the defaults of its other parameters may not fit
        together.
        """
        return self.model_class.model_construct(
            **self.model_class.tidied(self._with_instance(parameters))
        )


def _axes_of(ratios: Mapping[Any, Ratio]) -> dict[str, list[Any]]:
    return {ratio.dimension: ratio.ratios for ratio in ratios.values() if ratio.is_swept}


def _values(ratios: Mapping[Any, Ratio], at: Place, model: Model, n: int) -> dict[Any, float]:
    return {key: ratio.value(at, model, n) for key, ratio in ratios.items()}


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _is_swept(given: Any, annotation: Any) -> bool:
    """A list is swept, unless the parameter itself is such a list."""
    depth = _depth_of_type(annotation)
    if depth and _is_list(given) and any(each is None for each in given):
        return type(None) in get_args(annotation)  # then the null stands for a whole tuple
    return _depth(given) > depth


def _depth(value: Any) -> int:
    """How deeply lists are nested in this value."""
    return 1 + max(map(_depth, value), default=0) if _is_list(value) else 0


def _depth_of_type(annotation: Any) -> int:
    within = max(map(_depth_of_type, get_args(annotation)), default=0)
    return within + 1 if tuple in (annotation, get_origin(annotation)) else within


def _rank(value: Any) -> tuple[Any, ...]:
    """The order along a dimension: null, numbers, text, tuples and then mappings."""
    if value is None:
        return (0,)
    if isinstance(value, tuple):
        return 3, [_rank(each) for each in value]
    if isinstance(value, Mapping):
        return 4, sorted((key, _rank(each)) for key, each in value.items())
    return (2 if isinstance(value, str) else 1), value
