"""The table of a configured number."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from adaptive_features.questions.estimation import estimate
from adaptive_features.store.files import Store
from adaptive_features.store.index import Record
from adaptive_features.store.reading import read_runs
from adaptive_features.studies.common.labels import value_text


def number_table(
    store: Store, records: Mapping[str, Record], function: Callable[..., Any], *, by_name: bool
) -> tuple[str, str]:
    """As CSV, and as JSON with the place, the value and the interval of each entry."""
    runs = {name: read_runs(store, record) for name, record in records.items()}
    found = estimate(runs if by_name else next(iter(runs.values())), function)
    rows, axes = [], found.value.dims
    for at in np.ndindex(found.value.shape):
        entry = found.isel(dict(zip(axes, at, strict=True)))
        place = [
            f"{axis}={value_text(found[axis].values.tolist()[i])}"
            for axis, i in zip(axes, at, strict=True)
        ]
        rows.append([place, *(float(entry[part]) for part in ("value", "low", "high"))])
    table = pd.DataFrame(rows, columns=["place", "value", "low", "high"])
    return table.to_csv(index=False), json.dumps(rows)
