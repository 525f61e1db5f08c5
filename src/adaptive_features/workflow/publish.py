"""Bring the folder's plain names, its report and its index in line with the plan."""

import csv
import hashlib
import io
import json
import os
from typing import Any

from adaptive_features.store.files import SEAL, Store, checksum, digest, read_json, replacing
from adaptive_features.store.index import read_index, write_index
from adaptive_features.workflow.report import claims_markdown, report_html

CLAIM_COLUMNS = (
    "id", "source", "claim", "hypotheses_met", "predicted", "measured", "low", "high", "verdict",
    "control", "control_measured", "control_low", "control_high", "reason", "statement",
)  # fmt: skip
Json = dict[str, Any]


def _available(store: Store, publication: Json) -> Json:
    """The part of the plan that is finished. Nothing else is published, so nothing is stale."""
    experiments = {
        name: record | {"files": [file for file in record["files"] if store.is_sound(file["path"])]}
        for name, record in publication["experiments"].items()
    }
    figures = {
        name: figure
        for name, figure in publication["figures"].items()
        if all(map(store.is_sound, figure["paths"]))
    }
    return publication | {
        "experiments": {name: record for name, record in experiments.items() if record["files"]},
        "figures": figures,
        "unfinished": [name for name in publication["figures"] if name not in figures],
    }


def _is_intact(store: Store, name: str, sha256: str) -> bool:
    return store.exists(name) and checksum(store.root / name) == sha256


class Shelf:
    """The files with plain names. Users edit them, and may have had such files before we came."""

    def __init__(self, store: Store) -> None:
        self.store, self.index = store, read_index(store.root)

    def put(self, name: str, content: bytes) -> None:
        path = self.store.root / name
        if self.store.exists(name) and path.read_bytes() == content:
            return
        with replacing(path) as temporary:
            temporary.write_bytes(content)
            if os.path.lexists(path) and not self._is_ours(name):
                self.store.set_aside(name)

    def _is_ours(self, name: str) -> bool:
        """An interrupted run's copies are in no index yet, but the cache has their bytes."""
        if not self.store.exists(name):
            return False
        sha256, seals = checksum(self.store.root / name), self.store.root.glob(f"cache/*/*{SEAL}")
        return sha256 == self.index.get("published", {}).get(name) or any(
            read_json(seal).get("sha256") == sha256 for seal in seals
        )


def is_published(store: Store, publication: Json) -> bool:
    index = read_index(store.root)
    return index.get("key") == digest(_available(store, publication)) and all(
        _is_intact(store, name, sha256) for name, sha256 in index["published"].items()
    )


def publish(store: Store, publication: Json) -> None:
    available, shelf = _available(store, publication), Shelf(store)
    previous = shelf.index
    contents: dict[str, bytes] = {}
    claims = []
    for name, figure in available["figures"].items():
        for copy, cached in figure["copies"].items():
            contents[copy] = store.verified(cached).read_bytes()
        rows = json.loads(store.verified(figure["claims"]).read_bytes())
        claims += [row | {"id": f"{name}/{row['id']}", "figure": name} for row in rows]
    contents["claims.csv"] = _claims_csv(claims).encode()
    contents["claims.md"] = claims_markdown(claims).encode()
    contents["report.html"] = report_html(store, available, claims).encode()

    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    for name, sha256 in previous.get("published", {}).items():
        # Copies from another configuration would pass for this one's. The cache keeps them.
        inside = (store.root / name).parent in (store.root / "tables", store.root / "figures")
        if inside and name not in contents and _is_intact(store, name, sha256):
            (store.root / name).unlink()
    for name, content in contents.items():
        shelf.put(name, content)
    if not previous and os.path.lexists(store.root / "index.json"):
        store.set_aside("index.json")
    earlier = still_stored(store, previous.get("experiments", {}))
    earlier = {
        name: each for name, each in earlier.items() if name not in publication["experiments"]
    }
    index = {"key": digest(available), "published": hashes, "earlier": list(earlier)}
    write_index(store.root, index | {"experiments": available["experiments"] | earlier})
    store.remember_checks()


def still_stored(store: Store, records: Json) -> Json:
    return {
        name: record
        for name, record in records.items()
        if all(store.exists(file["path"]) for file in record["files"])
    }


def _claims_csv(claims: list[Json]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, CLAIM_COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for claim in claims:
        blank = {} if claim["control"] else {k: "" for k in claim if k.startswith("control_")}
        writer.writerow(claim | blank)
    return text.getvalue()
