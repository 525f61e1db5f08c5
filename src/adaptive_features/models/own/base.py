"""What a loop and a feature map share."""

import inspect
import math
from collections.abc import Collection, Hashable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from adaptive_features.core.arrays import Array, as_array
from adaptive_features.core.errors import UserError, brief
from adaptive_features.core.model import Model
from adaptive_features.core.problem import Run
from adaptive_features.core.quantities import RESERVED
from adaptive_features.core.records import IS_BOOLEAN
from adaptive_features.core.streams import Streams
from adaptive_features.models.own import generator_search

REFERENCE = 4096


class Examples(NamedTuple):
    x: Array
    y: Array
    groups: Array | None = None  # unless all rows are independent


class OwnModel(Model):
    has_classes: ClassVar[bool] = False
    records_own_numbers: ClassVar[bool] = True

    N: int | None = Field(
        None,
        ge=2,
        le=10_000_000,
        description="reference inputs; unset: 4096 held out of a data set, else at least as many",
    )
    sigma: float | None = Field(  # type: ignore[assignment]
        None,
        ge=0,
        le=1e6,
        description="deviation of the label noise; unset: 1, or derived from a data set",
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        for name in cls.model_fields.keys() & {"inputs", "target", "teacher"}:
            raise UserError(
                f"rename the parameter {name!r} of {cls.__name__}: a method has that name"
            )

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_its_kind(cls, given: Any) -> Any:
        name, value = ("N", REFERENCE) if cls.has_dataset() else ("sigma", 1)
        if not (isinstance(given, dict) and cls.has_data()):
            return given
        if given.get(name, cls.model_fields[name].default) is None:
            return given | {name: value}
        return given

    @property
    def derives_noise(self) -> bool:
        return self.sigma is None and self.eps2 is None

    def noise_level(self, n: int) -> float:
        return math.nan if self.derives_noise else super().noise_level(n)

    def new_run(self, loss: str, n: int, streams: Streams) -> Run:
        raise NotImplementedError("no trainer of ours moves a loop, or a stand-in")

    @property
    def held_out(self) -> int:
        return self.N or REFERENCE

    def dataset(self) -> tuple[Any, Any]:
        """All inputs, and their labels of the shape (count,) or (count, outputs).

        Two such pairs are the training rows and the test rows. If rows are not independent, also
        define `groups(self)`, which names a group for each row.
        """
        raise NotImplementedError

    def inputs(self, rng: np.random.Generator, count: int) -> Any:
        """`count` draws from the input law, along the first axis. It may also name `teacher`."""
        raise UserError("the model must also define `inputs` and `target`, or `dataset`")

    def target(self, x: Array) -> Any:
        """f* at each input. It may also name `teacher`."""
        raise UserError("the model must also define `target`")

    def teacher(self, rng: np.random.Generator) -> Any:
        """Anything that is drawn once for each seed. Methods that name `teacher` are given it."""
        raise UserError("a method names `teacher`, so the model must define `teacher(self, rng)`")

    @classmethod
    def has_teacher(cls) -> bool:
        """Whether one of the user's methods has an argument named `teacher`."""
        fixed = {"inputs": 3, "target": 2, "initialise": 2, "measure": 3, "train": 1}
        if cls.has_dataset():  # then we call neither
            del fixed["inputs"], fixed["target"]
        methods = {name: getattr(cls, name, None) for name in fixed}
        return any(
            "teacher" in list(inspect.signature(method).parameters)[fixed[name] :]
            for name, method in methods.items()
            if callable(method)
        )

    @classmethod
    def has_groups(cls) -> bool:
        """Whether the user has defined `groups`.

        We define no such method, so that a parameter may have the name.
        """
        return callable(getattr(cls, "groups", None))

    @classmethod
    def has_dataset(cls) -> bool:
        return cls.dataset is not OwnModel.dataset

    @classmethod
    def clear_caches(cls) -> None:
        generator_search.forget()

    @classmethod
    def offered_losses(cls) -> tuple[str, ...]:
        return ("empirical",) if cls.has_dataset() else cls.losses


def check_definition(model: OwnModel) -> None:
    if model.has_dataset() and type(model).inputs is not OwnModel.inputs:
        raise UserError("the model defines both `dataset` and `inputs`: remove one of them")
    if model.has_teacher() and type(model).teacher is OwnModel.teacher:
        model.teacher(np.random.default_rng(0))  # which says what is missing
    for name, value in model:
        if not isinstance(value, Hashable):
            raise UserError(
                f"the parameter {name!r} must be a number, text, a dict or a tuple, as in "
                "`widths: tuple[int, ...] = (3, 4)`"
            )


def own_numbers(model: Model, given: Any, also_taken: Collection[str] = ()) -> dict[str, Array]:
    """Checked copies: a number has no dimension, and a vector has one."""
    if not isinstance(given, dict):
        raise UserError(f"expected a dict of numbers by name, but got {type(given).__name__}")
    taken, found = {*RESERVED, *type(model).model_fields, *also_taken}, {}
    taken -= set() if model.has_data() else {"risk", "loss"}  # then we measure neither
    for name, value in given.items():
        if name in taken or not str(name).isidentifier():
            raise UserError(f"rename the number {name!r}: it needs a plain name that is not in use")
        array = as_array(value).squeeze()
        if array.ndim > 1:
            raise UserError(
                f"{name!r} must be a number or a vector, but has the shape {array.shape}"
            )
        if array.dtype.kind not in "fiub":
            raise UserError(f"{name!r} must be one real number or several, but is {brief(value)}")
        if array.ndim and f"{name}_index" in {*taken, *given}:
            raise UserError(f"rename '{name}_index': that is the dimension of the vector {name!r}")
        found[name] = np.array(array, dtype=float)
        if array.dtype == bool:
            found[name + IS_BOOLEAN] = np.ones(())
    return found
