"""A plan as the rules and the jobs know it. They read this from one file, never the configuration.

Every job starts by reading it, so it imports no numerical library.
"""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, TypeAdapter

from adaptive_features.core.quantities import Quantity
from adaptive_features.figures.layout import Layout
from adaptive_features.pipeline.keys.fingerprints import Code
from adaptive_features.pipeline.keys.implicit_inputs import Named
from adaptive_features.simulation.plain_cell import PlainCell
from adaptive_features.store.files import digest, key_of, seeds_of
from adaptive_features.store.index import Record

OUR_SERVER = "ours"  # runs the jobs that have none of a user's code
SUMMARY = "all"  # the name of the `summarise` job
NUMBER = "number"  # the kind of an analysis that gives a configured number, and no figure


class OwnFunction(NamedTuple):
    file: str
    name: str


@dataclass(frozen=True)
class OwnCode:
    """A figure's theories by their labels, or its own `draw`."""

    functions: dict[str, OwnFunction]
    code: Code
    seed: int
    named: Named

    @property
    def files(self) -> list[str]:
        return [function.file for function in self.functions.values()]


@dataclass(frozen=True)
class Analysis:
    """All that determines a table, apart from the code."""

    kind: str
    roles: dict[str, list[str]]  # the experiments in each
    options: dict[str, Any]
    records: dict[str, Record]
    titles: dict[str, str]
    # Each control, by the name of the experiment that it is a control for.
    controls: dict[str, Record]


@dataclass(kw_only=True)
class _Job:
    owner: str  # its experiment or figure
    inputs: list[str]
    outputs: list[str]
    seconds: float
    memory: float

    @property
    def name(self) -> str:
        return Path(self.outputs[0]).stem


@dataclass(kw_only=True)
class SimulateJob(_Job):
    stage: Literal["simulate"] = "simulate"
    model: str
    ancestor: str  # the built-in model that it derives from, or "loop" or "feature_map"
    file: str | None  # of a user's model
    cell: PlainCell
    runs: int  # that are wanted of the cell. A stored file may hold later seeds too
    is_timed: bool = True  # whether `seconds` can be relied on
    named: Named | None = None  # for a user's model
    # A few numbers that identify its data, as planning found them.
    signature: list[float] = field(default_factory=list)

    @property
    def key(self) -> str:
        """The cell's."""
        return key_of(self.outputs[0])

    @property
    def seeds(self) -> range:
        return seeds_of(self.outputs[0])


@dataclass(kw_only=True)
class AnalyseJob(_Job):
    stage: Literal["analyse"] = "analyse"
    analysis: Analysis
    code: Code
    own: OwnCode | None


@dataclass(kw_only=True)
class DrawJob(_Job):
    stage: Literal["draw"] = "draw"
    quantities: dict[str, Quantity]
    layout: Layout
    code: Code
    own: OwnCode | None = None
    # The experiments that a user's own figure is given.
    records: dict[str, Record] = field(default_factory=dict)
    reads_coefficients: bool = False
    further: str | None = None  # the cached file that holds whatever else such a figure writes


Job = Annotated[SimulateJob | AnalyseJob | DrawJob, Field(discriminator="stage")]


@dataclass(frozen=True)
class Scheduling:
    """When and where a job runs. None of this changes its result."""

    is_due: bool
    is_redone: bool  # its output exists, but is no longer right
    edition: int | None  # `Store.edition` of that output
    priority: int
    group: str | None  # the name of the jobs that share one submission to SLURM
    # Memory and time double with each attempt, up to their limits.
    mem_mb: int
    max_mem_mb: int
    minutes: int
    max_minutes: int
    has_stated_minutes: bool
    threads: int
    gpus: int
    gpu_is_optional: bool
    gpu_model: str | None
    partition: str | None


@dataclass(frozen=True)
class PublishedFigure:
    experiments: list[str]
    caption: str
    title: str  # only a figure of the paper or the poster has one
    png: str
    table: str | None  # a user's own figure has none
    claims: str | None
    paths: list[str]  # all its cached files
    copies: dict[str, str]  # plain name → cached file
    further: str | None
    is_diagnostic: bool


@dataclass(frozen=True)
class Publication:
    """What the last job needs in order to write the report and the index."""

    about: str
    experiments: dict[str, Record]
    figures: dict[str, PublishedFigure]
    numbers: dict[str, list[str]]  # the cached CSV and JSON files of each
    claims: dict[str, list[dict[str, Any]]]  # on each number
    publisher: list[str]  # hashes of the code and the template that write the report
    unfinished: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Manifest:
    jobs: dict[str, Job]  # by name
    schedule: dict[str, Scheduling]
    codes: dict[str, Code]  # that simulates each experiment
    to_compile: list[str]  # the built-in models that have kernels and due jobs
    copies: dict[str, str]
    outdated: dict[str, int | None]
    publication: Publication
    slurm: dict[str, str]  # resources of every job
    kernels: str  # the version of their code
    stored_code: dict[str, str]  # the folder of each project's copy, by the project's digest
    search_path: list[str]  # so that a job imports what planning did

    @staticmethod
    @cache
    def read(file: Path) -> "Manifest":
        return TypeAdapter(Manifest).validate_python(json.loads(file.read_bytes()))

    def own_files(self, job: Job) -> list[str]:
        """The user's files that this job runs."""
        if isinstance(job, SimulateJob):
            return [job.file] if job.file else []
        return job.own.files if job.own else []

    def server_of(self, name: str) -> str | None:
        """The name of the warm process from which a job is forked, if it can be.

        Each of a user's models has its own. Their figures and numbers get a new interpreter, and so
        does a job with a GPU, which must be chosen before any library loads.
        """
        if name not in self.jobs or not self.own_files(job := self.jobs[name]):
            return OUR_SERVER
        if (
            not isinstance(job, SimulateJob)
            or self.schedule[name].gpus
            or self.schedule[name].threads > 1
        ):
            return None
        return digest([job.file, job.model, self.codes[job.owner].fingerprint])
