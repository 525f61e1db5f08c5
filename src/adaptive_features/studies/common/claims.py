"""A claim's row: its own verdict, held against its rivals'."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from adaptive_features.statistics.verdicts import (
    INCONCLUSIVE,
    NOT_SUPPORTED,
    SUPPORTED,
    Judgement,
    best,
)

UNTRAINED = "features that never train"  # a rival model, whose FEM stays that of t = 0
TOO_FEW = "too few finished runs or grid points"
_MEASURES = ("measured", "low", "high", "control_measured", "control_low", "control_high")


class Claim(NamedTuple):
    """One statement in one setting."""

    key: str
    source: str
    statement: str
    setting: str
    hypotheses_met: bool
    judgement: Judgement
    rivals: Mapping[str, Judgement]
    rival_kinds: Mapping[str, str]  # simulated or theory
    pooled: bool
    is_weaker: bool


def claim_rows(claims: Sequence[Claim]) -> list[dict[str, Any]]:
    groups: dict[Any, list[Claim]] = defaultdict(list)
    for index, claim in enumerate(claims):
        pool = claim.key, claim.source, claim.hypotheses_met
        groups[pool if claim.pooled else index].append(claim)
    return [_row(group) for group in groups.values()]


def _row(settings: list[Claim]) -> dict[str, Any]:
    """A statement must hold in each of its settings, and a rival must be rejected in each."""
    claim = min(settings, key=lambda each: each.judgement.standing)
    kinds = {name: kind for each in settings for name, kind in each.rival_kinds.items()}
    rivals = {
        name: best(each.rivals[name] for each in settings if name in each.rivals) for name in kinds
    }
    verdict, reason = _against_rivals(claim.judgement, rivals)

    # The id must not depend on which setting turned out worst.
    place = settings[0].setting.replace(", ", "/").replace(" = ", "=").replace(" ", "_")
    setting = claim.setting
    if len(settings) > 1:
        place += f"/and_{len(settings) - 1}_more"
        setting += f" (the least favourable of {len(settings)})"
    first_rival = next(iter(rivals), "")
    shown = rivals[first_rival].estimate[:3] if rivals else (np.nan,) * 3
    numbers = (float(f"{float(number):.6g}") for number in (*claim.judgement.estimate[:3], *shown))
    return dict(zip(_MEASURES, numbers, strict=True)) | {
        "id": f"{claim.key}/{place}",
        "source": claim.source,
        "statement": claim.statement,
        "setting": setting,
        "hypotheses_met": claim.hypotheses_met,
        "predicted": claim.judgement.predicted,
        "verdict": verdict,
        "control": "; ".join(rivals),
        "control_kind": kinds.get(first_rival, ""),
        "control_predicted": rivals[first_rival].predicted if rivals else "",
        "reason": reason,
        "is_weaker_form": claim.is_weaker,
    }


def _against_rivals(judgement: Judgement, rivals: Mapping[str, Judgement]) -> tuple[str, str]:
    """The verdict, and its reason."""
    verdict, reason = judgement.verdict, judgement.reason
    standing = [name for name, rival in rivals.items() if rival.verdict != NOT_SUPPORTED]
    if verdict == SUPPORTED and standing:
        return INCONCLUSIVE, f"on this grid the rule cannot reject {' or '.join(standing)}"
    if verdict == INCONCLUSIVE and not (reason or judgement.estimate.decisive):
        return verdict, TOO_FEW
    if verdict == INCONCLUSIVE:
        return verdict, reason or _shortfall(judgement)
    if verdict == SUPPORTED:  # say so where the number shown is not what rejects a rival
        others = (name for name in rivals if rivals[name].reason not in ("", reason))
        return verdict, reason or "; ".join(f"for {name}, {rivals[name].reason}" for name in others)
    # One number that fits another formula does not establish that formula.
    winners = [name for name in standing if rivals[name].verdict == SUPPORTED]
    standing_too = f"the rule does not reject {' or '.join(winners)}" if winners else ""
    return verdict, "; ".join(filter(None, [reason or _shortfall(judgement), standing_too]))


def _shortfall(judgement: Judgement) -> str:
    """Which limit the interval misses or straddles, and by how much."""
    (least, most), (_, low, high) = judgement.limits, map(float, judgement.estimate[:3])
    if np.isnan([low, high]).any():
        return "the interval is unknown"
    if high < least:
        return f"the whole interval lies below the limit {least:.4g}, by {least - high:.2g} or more"
    if low > most:
        return f"the whole interval lies above the limit {most:.4g}, by {low - most:.2g} or more"
    if straddled := [f"{limit:.4g}" for limit in (least, most) if low <= limit <= high]:
        return f"the interval reaches across the limit {' and '.join(straddled)}"
    return "some runs break the rule, or their outcome is unknown"
