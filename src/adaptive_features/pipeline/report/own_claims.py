"""Judge the claims that a configuration makes about its numbers."""

from collections.abc import Mapping, Sequence

import numpy as np

from adaptive_features.pipeline.report.numbers import Number
from adaptive_features.pipeline.report.statements import Json
from adaptive_features.statistics import verdicts
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.studies.common.claims import Claim, claim_rows
from adaptive_features.studies.common.labels import value_text
from adaptive_features.studies.common.sources import YOURS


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
