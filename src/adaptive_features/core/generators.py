"""Seed the generators that a user's code can draw from without being handed one.

These are the global ones of Python, NumPy and PyTorch, and any at the top of the user's files.
Left alone, they would make runs unrepeatable or, after a `seed(0)`, copies of each other.
"""

import linecache
import random
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType, ModuleType
from typing import Any
from unittest.mock import patch

import numpy as np

from adaptive_features.core.errors import UserError
from adaptive_features.core.installed import is_installed, own_modules

_SEEDS = 2**63
# Of the calls that ask NumPy for fresh entropy, only RandomState(seed) then discards it.
_UNSEEDED_CALL = re.compile(r"default_rng|\(\s*(None)?\s*\)")


def own_generators(model: object) -> list[Any]:
    """The generators that the user's modules and the model's class hold."""
    kinds: tuple[type, ...] = (np.random.Generator, np.random.RandomState, random.Random)
    if torch := sys.modules.get("torch"):
        kinds += (torch.Generator,)
    holders = [sys.modules.get(type(model).__module__), *type(model).__mro__]
    holders += [module for _, module in sorted(own_modules().items())]
    values = (value for each in holders for value in getattr(each, "__dict__", {}).values())
    found = {id(value): value for value in values if issubclass(type(value), kinds)}
    return [each for each in found.values() if not isinstance(each, random.SystemRandom)]


def _restore_later(generator: Any, stack: ExitStack) -> None:
    if isinstance(generator, np.random.Generator):
        stack.callback(setattr, generator.bit_generator, "state", generator.bit_generator.state)
    elif hasattr(generator, "getstate"):  # Python's
        stack.callback(generator.setstate, generator.getstate())
    else:
        stack.callback(generator.set_state, generator.get_state())


def _seed(generator: Any, seed: int) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    elif hasattr(generator, "manual_seed"):  # PyTorch's
        generator.manual_seed(seed)
    else:
        generator.seed(seed if hasattr(generator, "getstate") else divmod(seed, 2**32))


@contextmanager
def seeded(rng: np.random.Generator, own: Sequence[Any] = ()) -> Iterator[None]:
    """Seed the global generators and those in `own` from `rng`, and restore them afterwards."""
    torch_seed, *seeds = rng.integers(_SEEDS, size=3 + len(own)).tolist()
    with ExitStack() as stack:
        for generator, seed in zip((random, np.random, *own), seeds, strict=True):
            _restore_later(generator, stack)
            _seed(generator, seed)

        def seed_torch() -> None:
            torch = sys.modules["torch"]
            _restore_later(torch.default_generator, stack)
            if torch.cuda.is_initialized():
                stack.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
            torch.manual_seed(torch_seed)

        if sys.modules.get("torch"):
            seed_torch()
        else:
            stack.enter_context(_AFTER_TORCH.calling(seed_torch))
        yield


@contextmanager
def alike_in_every_job(rng: np.random.Generator, own: Sequence[Any] = ()) -> Iterator[None]:
    """For what all runs share, such as a teacher. The generators in `own` keep their seeds.

    A new generator without a seed is refused. One that a library makes gets its seed from `rng`.
    """
    seed_python = random.Random.seed

    def numpy_entropy(bits: int) -> int:
        caller = sys._getframe(1)
        if _UNSEEDED_CALL.search(linecache.getline(caller.f_code.co_filename, caller.f_lineno)):
            _refuse_if_users(caller)
        return int.from_bytes(rng.bytes(bits // 8))

    def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
        if a is None:
            caller = sys._getframe(1)
            _refuse_if_users(caller.f_back if caller.f_globals is vars(random) else caller)
        seed_python(generator, a, version)

    with seeded(rng), ExitStack() as stack:
        for generator in own:
            _restore_later(generator, stack)
        stack.enter_context(patch("numpy.random.bit_generator.randbits", numpy_entropy))
        stack.enter_context(patch.object(random.Random, "seed", seed))
        yield


def _refuse_if_users(caller: FrameType | None) -> None:
    if caller and not is_installed(caller.f_code.co_filename):
        raise UserError(
            f"{caller.f_code.co_filename}, line {caller.f_lineno}: this generator has no seed, so "
            "each job would draw another teacher or data set. Give it one, as in `default_rng(0)`"
        )


class _AfterTorch:
    """An import hook, since PyTorch can be seeded only once the user's code has imported it."""

    def __init__(self) -> None:
        self.waiting: list[Callable[[], None]] = []

    @contextmanager
    def calling(self, function: Callable[[], None]) -> Iterator[None]:
        if not self.waiting:
            sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        self.waiting.append(function)
        try:
            yield
        finally:
            self.waiting.pop()
            if not self.waiting:
                sys.meta_path.remove(self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "torch" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_call(module: ModuleType) -> None:
                execute(module)
                for function in self.waiting:
                    function()

            spec.loader.exec_module = execute_and_call  # type: ignore[method-assign]
        return spec


_AFTER_TORCH = _AfterTorch()
