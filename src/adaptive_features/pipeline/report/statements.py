"""Gather the claims' rows by statement and by source, with those on a user's own numbers."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from adaptive_features.pipeline.report.numbers import Number
from adaptive_features.statistics import verdicts
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.statistics.verdicts import INCONCLUSIVE, NOT_SUPPORTED, SUPPORTED
from adaptive_features.studies.common.claims import Claim, claim_rows
from adaptive_features.studies.common.labels import value_text
from adaptive_features.studies.common.sources import SAYS, YOURS

Json = dict[str, Any]
OUTSIDE = "outside its hypotheses"
_WORST_FIRST = (NOT_SUPPORTED, "mixed", INCONCLUSIVE, "partly supported", SUPPORTED, OUTSIDE)


def _counts(rows: list[Json]) -> Counter[str]:
    return Counter(row["verdict"] for row in rows if row["hypotheses_met"])


def tally(rows: list[Json]) -> str:
    counts, order = _counts(rows), (SUPPORTED, INCONCLUSIVE, NOT_SUPPORTED)
    parts = [f"{counts[each]} {each}" for each in order if counts[each]]
    if outside := len(rows) - counts.total():
        parts.append(f"{outside} outside the hypotheses")
    return ", ".join(parts)


class Statement(NamedTuple):
    """One statement in all its settings, which counts as one finding."""

    key: str
    source: str
    text: str
    rows: list[Json]

    @property
    def verdict(self) -> str:
        """One verdict for all settings: mixed if they disagree, partial if some are undecided."""
        found = set(_counts(self.rows))
        if len(found) < 2:
            return next(iter(found), OUTSIDE)
        if {SUPPORTED, NOT_SUPPORTED} <= found:
            return "mixed"
        return "partly supported" if SUPPORTED in found else NOT_SUPPORTED

    @property
    def tally(self) -> str:
        return tally(self.rows)

    @property
    def is_weaker(self) -> bool:
        return bool(self.rows[0].get("is_weaker_form"))


def statements(claims: list[Json], figure: str) -> list[Statement]:
    groups = defaultdict(list)
    for claim in (each for each in claims if each["figure"] == figure):
        groups[claim["id"].split("/")[1], claim["source"], claim["statement"]].append(claim)
    return [Statement(*key, rows) for key, rows in groups.items()]


class Source(NamedTuple):
    """A theorem, an equation or a finding, with all that tests it."""

    name: str
    says: str
    statements: list[Statement]  # the weaker forms come last

    @property
    def verdict(self) -> str:
        """A source holds only if all its printed parts do.

        Our own questions have no common verdict.
        """
        printed = [each.verdict for each in self.statements if not each.is_weaker]
        if self.name in ("Ours", YOURS):
            return ""
        return min(printed, key=_WORST_FIRST.index, default="only weaker forms judged")


def by_source(claims: list[Json]) -> list[Source]:
    found = []
    for name in dict.fromkeys([*SAYS, *(claim["source"] for claim in claims)]):
        if rows := [claim for claim in claims if claim["source"] == name]:
            figures = dict.fromkeys(row["figure"] for row in rows)
            own = [each for figure in figures for each in statements(rows, figure)]
            own.sort(key=lambda each: each.is_weaker)
            found.append(Source(name, SAYS.get(name, ""), own))
    return found


def own_claims(claims: Mapping[str, list[Json]], numbers: Sequence[Number]) -> list[Json]:
    """A row for each entry of a number that a claim is about."""
    rows = []
    for name, each in claims.items():
        for index, claim in enumerate(each, 1):
            wanted = [f"{axis}={value_text(value)}" for axis, value in claim["where"].items()]
            judged = {
                entry.name: _judged(Estimate(*entry[1:4]), claim)
                for entry in numbers
                if entry.place[0] == name and {*wanted} <= {*entry.place[1:]}
            }
            if not judged:
                unknown = _judged(Estimate(np.nan, np.nan, np.nan), claim)
                judged = {name: unknown._replace(reason=f"no entry has {' and '.join(wanted)}")}
            key, says = f"numbers/claim_{index}", claim["says"]
            rows += claim_rows(
                [
                    Claim(key, YOURS, says, at, True, judged[at], {}, {}, False, False)
                    for at in judged
                ]
            )
    return [row | {"figure": ""} for row in rows]


def _judged(estimate: Estimate, claim: Json) -> verdicts.Judgement:
    if claim["between"]:
        return verdicts.between(estimate, *claim["between"])
    if claim["below"] is not None:
        return verdicts.below(estimate, claim["below"])
    return verdicts.above(estimate, claim["above"])
