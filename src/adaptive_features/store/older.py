"""Results of earlier releases, in today's form. No other file knows how they differ."""

from typing import Any

Json = dict[str, Any]


def upgraded_index(index: Json) -> Json:
    records = {name: _upgraded_record(each) for name, each in index["experiments"].items()}
    return {"earlier": []} | index | {"experiments": records}


def _upgraded_record(record: Json) -> Json:
    # The first results had only the flow, and neither coupling nor controls.
    plain: Json = {"is_control": False, "coupled": False, "method": "flow", "training": {}}
    ancestor = record["model"] if record["built_in"] else "feature_map"
    plain |= {"training_axes": [], "ancestor": ancestor}
    record = plain | record
    if "method" in record["training_axes"]:  # the name that 1.0.0 gave the dimension `trainer`
        record["grid"] = _renamed(record["grid"])
        record["training_axes"] = list(_renamed(dict.fromkeys(record["training_axes"])))
        record["files"] = [file | {"at": _renamed(file["at"])} for file in record["files"]]
    return record


def _renamed(place: Json) -> Json:
    return {"trainer" if axis == "method" else axis: each for axis, each in place.items()}


def upgraded_attributes(attributes: Json) -> Json:
    """A trajectory file's attributes, as today's release would write them."""
    # Their `random_truth` also stands for each seed's own reference.
    plain = {"random_reference": 0, "coupled": 0, "training": '{"method": "flow"}'}
    return plain | {"ancestor": attributes["model"]} | attributes
