"""Seed the generators that a user's code can draw from without being handed one.

These are the global ones of Python, NumPy, PyTorch and numba, and any at the top of the user's
files. Left alone, they would make runs unrepeatable or, after a `seed(0)`, copies of each other.
"""

import copy
import random
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np

from adaptive_features.installed import is_installed
from adaptive_features.models.own.generator_search import generators_in, top_level_generators

_SEEDS = 2**63


def state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.BitGenerator):  # with the seed that its children come from
        return copy.deepcopy(generator.__getstate__())
    return generator.getstate() if hasattr(generator, "getstate") else generator.get_state()


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.BitGenerator):
        generator.__setstate__(copy.deepcopy(state))  # type: ignore[attr-defined]
    elif hasattr(generator, "setstate"):  # Python's
        generator.setstate(state)
    else:
        generator.set_state(state)


def _seed(generator: Any, seed: int) -> None:
    if isinstance(generator, np.random.BitGenerator):
        set_state(generator, state_of(type(generator)(seed)))
    elif hasattr(generator, "manual_seed"):  # PyTorch's
        generator.manual_seed(seed)
    else:
        generator.seed(seed if hasattr(generator, "getstate") else divmod(seed, 2**32))


class _Seeding:
    """One `with seeded(...)` block."""

    def __init__(self, rng: np.random.Generator, undo: ExitStack, *, is_run: bool) -> None:
        self.torch_seed, self.root = (int(rng.integers(_SEEDS)) for _ in range(2))
        self.undo, self.is_run, self.numba_seeds = undo, is_run, 0

    def _seed_for(self, place: str) -> int:
        """A generator's seed follows from its name, so that it does not matter which other
        generators exist.
        """
        stream = np.random.default_rng([self.root, zlib.crc32(ascii(place).encode())])
        return int(stream.integers(_SEEDS))

    def seed_each(self, generators: Mapping[str, Any]) -> None:
        for place, generator in generators.items():
            self.undo.callback(set_state, generator, state_of(generator))
            _seed(generator, self._seed_for(place))

    def seed_torch(self) -> None:
        torch = sys.modules["torch"]
        self.undo.callback(set_state, torch.default_generator, state_of(torch.default_generator))
        if torch.cuda.is_initialized():
            self.undo.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        torch.manual_seed(self.torch_seed)

    def seed_numba(self) -> None:
        _numba_seeder()(self._seed_for(f"numba {self.numba_seeds}") % 2**32)


_OPEN: list[_Seeding] = []  # the innermost comes last
_LIBRARIES = {"torch": _Seeding.seed_torch, "numba": _Seeding.seed_numba}


@cache
def _numba_seeder() -> Callable[[int], None]:
    def seed(value: int) -> None:
        np.random.seed(value)  # noqa: NPY002
        random.seed(value + 1)

    return sys.modules["numba"].njit(seed)


def compile_numba_seeder() -> None:
    """For a process that runs are forked from. numba also builds its tables at that first use."""
    _numba_seeder().compile("void(int64)")  # type: ignore[attr-defined]


def reseed_numba() -> None:
    """numba does not tell its generator's state. So wherever we need it, we set a new seed."""
    if _OPEN:
        _OPEN[-1].numba_seeds += 1
        if "numba" in sys.modules:
            _OPEN[-1].seed_numba()


@contextmanager
def seeded(
    rng: np.random.Generator, model: object = None, *, is_run: bool = False
) -> Iterator[None]:
    """Seed the global generators and any in the model's files, and restore them afterwards."""
    with ExitStack() as undo:
        if not _OPEN:
            sys.meta_path.insert(0, _SeedOnImport)
            undo.callback(sys.meta_path.remove, _SeedOnImport)
        undo.callback(reseed_numba)
        _OPEN.append(seeding := _Seeding(rng, undo, is_run=is_run))
        undo.callback(_OPEN.pop)
        seeding.seed_each(top_level_generators(model) if model else {})
        seeding.seed_each({"random": random, "numpy": np.random})
        for library in _LIBRARIES.keys() & sys.modules.keys():
            _LIBRARIES[library](seeding)
        yield


@contextmanager
def alike_in_every_job(rng: np.random.Generator, model: object = None) -> Iterator[None]:
    """Seed the making of what all runs share, such as a teacher.

    The model's own generators keep their seeds.

    A new generator that is given no seed gets one from `rng`.
    """
    seed_python = random.Random.seed

    def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
        maker = sys._getframe(2).f_code.co_filename  # past `Random.__init__`
        seed_python(
            generator, rng.bytes(16) if a is None and not is_installed(maker) else a, version
        )

    def entropy(bits: int) -> int:
        return int.from_bytes(rng.bytes(bits // 8))

    with seeded(rng), ExitStack() as undo:
        for generator in top_level_generators(model).values() if model else ():
            undo.callback(set_state, generator, state_of(generator))
        for owner, name, replacement in (
            (sys.modules["numpy.random.bit_generator"], "randbits", entropy),
            (random.Random, "seed", seed),
        ):
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, replacement)
        yield


@contextmanager
def importing(module: ModuleType) -> Iterator[None]:
    """A module that is first imported within a run acts as if it had been imported before."""
    if not (runs := [seeding for seeding in _OPEN if seeding.is_run]):
        yield
        return
    with alike_in_every_job(np.random.default_rng(zlib.crc32(module.__name__.encode()))):
        yield
    variables = {f"{module.__name__}/{name}": value for name, value in vars(module).items()}
    runs[-1].seed_each(generators_in(variables))


def _with_global(generators: Mapping[str, Any]) -> dict[str, Any]:
    """These generators and the global ones.

    They are named by place, type and device, since a variable may hold another generator later.
    """
    every = {**generators, "random": random, "numpy": np.random}
    if torch := sys.modules.get("torch"):
        every["torch"] = torch.default_generator
    return {
        f"{place}: {type(each).__name__} {getattr(each, 'device', '')}": each
        for place, each in every.items()
    }


def states_of(generators: Mapping[str, Any]) -> dict[str, Any]:
    """The states of these generators and of the global ones, for `restore`."""
    states = {place: state_of(each) for place, each in _with_global(generators).items()}
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        states["cuda"] = torch.cuda.get_rng_state_all()
    if torch and torch.backends.mps.is_available():
        states["mps"] = torch.mps.get_rng_state()
    return states | {"numba": _OPEN[-1].numba_seeds if _OPEN else 0}


def restore(states: Mapping[str, Any], generators: Mapping[str, Any]) -> None:
    for place, generator in _with_global(generators).items():
        if place in states:
            set_state(generator, states[place])
    torch = sys.modules.get("torch")
    if torch and "cuda" in states and torch.cuda.is_available():
        torch.cuda.init()  # or the seed that waits for it would replace the state
        torch.cuda.set_rng_state_all(states["cuda"][: torch.cuda.device_count()])
    if torch and "mps" in states and torch.backends.mps.is_available():
        torch.mps.set_rng_state(states["mps"])
    _OPEN[-1].numba_seeds = states["numba"] - 1
    reseed_numba()


def after_executing(spec: ModuleSpec, action: Callable[[], None]) -> None:
    assert spec.loader
    execute = spec.loader.exec_module

    def execute_and_act(module: ModuleType) -> None:
        execute(module)
        action()

    spec.loader.exec_module = execute_and_act  # type: ignore[method-assign]


class _SeedOnImport:
    """An import hook, since a library can be seeded only once the user's code has imported it."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        def seed() -> None:
            for seeding in _OPEN:
                _LIBRARIES[name](seeding)

        for finder in sys.meta_path if name in _LIBRARIES else ():
            if finder is not cls and (spec := finder.find_spec(name, path, target)):
                after_executing(spec, seed)
                return spec
        return None
