"""The closed schema of a configuration. A model's own class validates its parameters."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from adaptive_features.simulation.sweep import AS_TUPLE, OneOrMore, Section, Sweep

NO_ROLE = "[key]"  # as pydantic marks a key, so that no message shows it


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"\w([\w .-]{0,58}[\w])?", name):
        raise ValueError(
            "a name becomes a file name: use up to 60 letters, digits, spaces and _ . -, with a "
            "letter or digit at each end"
        )
    return name


Name = Annotated[
    str, BeforeValidator(lambda v: str(v) if type(v) is int else v), AfterValidator(_plain_name)
]
SlurmName = Annotated[
    str,
    BeforeValidator(lambda v: str(v) if type(v) is int else v),
    Field(pattern=r"^[\w.,:/@+-]+$"),
]
BlockSize = Annotated[int, Field(ge=1)]


class Resources(Section):
    """What one job asks for. Changing these recomputes nothing."""

    gpus: Annotated[int, Field(ge=0, le=64)] | Literal["auto"] = Field(
        0, description="GPUs for each job; `auto` takes one if there is any"
    )
    gpu_model: SlurmName | None = Field(None, description="the kind of GPU to ask SLURM for")
    threads: int | None = Field(
        None, ge=1, le=256, description="threads of a job; unset: `execution.threads`"
    )
    memory_gb: float | None = Field(
        None, gt=0, le=1e6, description="memory to ask SLURM for; unset: estimated"
    )
    minutes: int | None = Field(
        None, ge=1, le=10**6, description="time of one run, or of one `block`; unset: estimated"
    )
    partition: SlurmName | None = Field(
        None, description="SLURM's partition; unset: `execution.slurm_partition`"
    )

    @property
    def most_gpus(self) -> int:
        """With `auto`, a job takes one GPU where there is any."""
        return 1 if self.gpus == "auto" else self.gpus

    @model_validator(mode="after")
    def _can_be_submitted(self) -> Self:
        if self.gpu_model and not self.gpus:
            raise ValueError("`gpu_model` needs `gpus`")
        if self.gpu_model and not re.fullmatch(r"[\w.]+", self.gpu_model, re.ASCII):
            raise ValueError(
                "Snakemake's SLURM plugin takes only letters, digits, _ and . in `gpu_model`: "
                "choose the GPUs by their `partition`"
            )
        return self


class ExperimentSettings(Sweep):
    model: str = Field(description="a built-in model, or your `FILE.py` or `FILE.py:CLASS`")
    block: BlockSize | None = Field(None, description="seeds in one job; unset: the file's `block`")
    tolerance: float | None = Field(
        None, ge=1e-13, le=1e-2, description="the solver's relative tolerance; unset: the model's"
    )
    sources: OneOrMore[str] = Field((), description="files and folders that your model reads")
    resources: Resources = Field(Resources(), description="what one job needs: see the next table")


class FigureSettings(Section):
    """Any other key is a setting of its kind, whose study validates it."""

    model_config = ConfigDict(extra="allow")
    kind: str | None = Field(
        None, description="a kind of figure, or your `FILE.py`; unset: the figure's name"
    )
    experiments: dict[str, OneOrMore[Name]] = Field(
        min_length=1, description="a list of names, or such lists by role"
    )
    sources: OneOrMore[str] = Field(
        (), description="files and folders that its theories or its own file read"
    )

    @model_validator(mode="before")
    @classmethod
    def _a_list_names_no_roles(cls, given: Any) -> Any:
        listed = given.get("experiments") if isinstance(given, dict) else None
        if not listed or not isinstance(given, dict):
            return given
        roles = listed if isinstance(listed, dict) else {NO_ROLE: listed}
        return given | {
            "experiments": {k: tuple(v) if isinstance(v, list) else v for k, v in roles.items()}
        }

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.experiments.values() for name in names))


class ClaimSettings(Section):
    says: str = Field(min_length=1, description="the statement, in words")
    below: float | None = Field(None, description="the number is less than this")
    above: float | None = Field(None, description="the number is more than this")
    between: tuple[float, float] | None = Field(None, description="its least and greatest value")
    where: dict[str, Any] = Field({}, description="picks entries of an array; unset: all of them")

    @model_validator(mode="after")
    def _has_one_range(self) -> Self:
        if [self.below, self.above, self.between].count(None) != 2:
            raise ValueError("a claim needs exactly one of `below`, `above` and `between`")
        if self.between and self.between[0] >= self.between[1]:
            raise ValueError("`between` takes the smaller number first")
        return self


class NumberSettings(Section):
    function: str = Field(description="`FILE.py:NAME` of a function of the runs")
    experiment: Name | None = Field(None, description="the experiment whose runs it gets")
    experiments: OneOrMore[Name] = Field((), description="or several: it gets their runs by name")
    claim: Annotated[tuple[ClaimSettings, ...], AS_TUPLE] = Field(
        (), description="a statement to judge, or several"
    )
    sources: OneOrMore[str] = Field((), description="files and folders that the function reads")

    @model_validator(mode="after")
    def _has_runs(self) -> Self:
        if bool(self.experiment) == bool(self.experiments):
            raise ValueError("a number needs either `experiment` or `experiments`")
        return self


class Style(Section):
    width: float = Field(7, ge=2, le=30, description="of a figure, in inches")
    panel_height: float = Field(2.1, ge=1, le=10, description="of each row of panels, in inches")
    font_size: float = Field(8, ge=4, le=24, description="in points")
    footer: bool = Field(
        True, description="print the line on bands and run counts below each figure"
    )
    matplotlib: str | None = Field(
        None, description="a `.mplstyle` file, or one of Matplotlib's styles, applied last"
    )
    dpi: int = Field(150, ge=30, le=600, description="of the PNG")
    formats: OneOrMore[Literal["pdf", "png", "svg"]] = Field(
        ("pdf", "png"), min_length=1, description="any of pdf, png and svg"
    )


class Execution(Section):
    pack_seconds: float = Field(
        40, ge=0, description="short jobs share a SLURM job up to about this long; 0: never"
    )
    max_minutes: int | None = Field(
        None, ge=1, description="the most time that a SLURM job may ask for"
    )
    threads: int = Field(
        1, ge=1, le=256, description="of one job; only very large models gain from more"
    )
    slurm_account: SlurmName | None = Field(None, description="unset: the cluster's default")
    slurm_partition: SlurmName | None = Field(None, description="unset: the cluster's default")
    slurm_qos: SlurmName | None = Field(None, description="the quality of service of every job")
    slurm_constraint: Annotated[str, Field(pattern=r"^[\w.,:&|*()\[\]+-]+$")] | None = Field(
        None, description="the features that every job's node must have, such as `avx512|zen4`"
    )

    @property
    def slurm_resources(self) -> dict[str, str]:
        """Those that are set, by their names in Snakemake's plugin."""
        named = {"slurm_account": self.slurm_account, "slurm_partition": self.slurm_partition}
        named |= {"qos": self.slurm_qos, "constraint": self.slurm_constraint}
        return {name: value for name, value in named.items() if value}


class Limits(Section):
    jobs: int = Field(100_000, ge=1, description="the most simulation jobs")
    memory_gb: float = Field(32, gt=0, description="the most estimated memory of one job")
    file_gb: float = Field(4, gt=0, description="the largest estimated size of one file")


class Configuration(Section):
    about: str = Field("", max_length=2000, description="a few sentences for the top of the report")
    seed: int = Field(
        0, ge=0, lt=2**63, description="the root seed, from which all random numbers follow"
    )
    block: BlockSize | None = Field(
        None, description="seeds in one job; unset: by the runs' time. It recomputes nothing"
    )
    experiments: dict[Name, ExperimentSettings] = Field(
        min_length=1, description="the experiments, by name"
    )
    figures: dict[Name, FigureSettings] = Field(
        {}, description="the figures, by name; any other experiment gets an overview"
    )
    numbers: dict[Name, NumberSettings] = Field({}, description="numbers with intervals, by name")
    style: Style = Field(Style(), description="how figures look")
    execution: Execution = Field(Execution(), description="how jobs are run")
    limits: Limits = Field(Limits(), description="sizes above which planning refuses a run")
