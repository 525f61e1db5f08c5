"""Give a resumed loop the random numbers that an unbroken one would draw.

`train` starts from its first line again, and may draw there, as when it builds a network. So the
generators start as they did the first time, and jump to their saved states only when `train` comes
to the loop in which it was interrupted.
"""

import dis
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import takewhile
from types import CodeType, FrameType
from typing import Any


def frames_of(generator: Any) -> list[FrameType]:
    """A generator's frame, and those of the generators that it yields from."""
    frame = getattr(generator, "gi_frame", None)
    return [frame, *frames_of(generator.gi_yieldfrom)] if frame else []


def _name(code: CodeType) -> str:
    """A frame's name.

    It holds no line number, since a comment may be added before a run resumes.
    """
    return code.co_qualname


def _lines(code: CodeType) -> list[int]:
    return sorted({line for _, _, line in code.co_lines() if line})


@lru_cache(maxsize=16)
def _start_of_loop(code: CodeType, offset: int) -> int | None:
    """The first line of the outermost loop around an instruction. A loop ends in a jump back."""
    instructions = list(dis.get_instructions(code))
    line = {each.offset: each.positions and each.positions.lineno for each in instructions}
    if sys.version_info >= (3, 12):  # the handlers of exceptions come last, and jump back too
        instructions = list(takewhile(lambda each: each.opname != "PUSH_EXC_INFO", instructions))
    starts = [
        line[jump.argval] or code.co_firstlineno
        for jump in instructions
        if "JUMP_BACKWARD" in jump.opname
        and jump.opname != "JUMP_BACKWARD_NO_INTERRUPT"  # that of `yield from`
        and jump.argval <= offset < jump.offset
    ]
    return min(starts, default=None)


def resuming_point(frames: list[FrameType]) -> tuple[FrameType, tuple[str, int]]:
    """Where the outermost loop around the present yield starts, or else the line after the yield.

    The point is the function's name, and how many of its lines of code come before.
    """
    for frame in frames:
        if start := _start_of_loop(frame.f_code, frame.f_lasti):
            break
    lines = _lines(frame.f_code)
    return frame, (_name(frame.f_code), sum(line < (start or frame.f_lineno + 1) for line in lines))


@contextmanager
def on_reaching(
    point: tuple[str, int], action: Callable[[FrameType | None], None]
) -> Iterator[None]:
    """Call `action` once: at that point, or else when the block ends."""
    (function, lines_before), previous, is_done = point, sys.gettrace(), False

    def act(frame: FrameType | None) -> None:
        nonlocal is_done
        if not is_done:
            is_done = True
            sys.settrace(previous)
            action(frame)

    def on_line(frame: FrameType, event: str, _: Any) -> Any:
        if event == "line" and frame.f_lineno in _lines(frame.f_code)[lines_before:]:
            act(frame)
        return None if is_done else on_line

    sys.settrace(lambda frame, *_: on_line if _name(frame.f_code) == function else None)
    try:
        yield
    finally:
        act(None)
