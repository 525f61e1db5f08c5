"""Give the cached tables and figures their friendly names, and write the index."""

import csv
import hashlib
import io
import json
from collections.abc import Iterable
from typing import Any

from adaptive_features.pipeline.report import claims_markdown, report_html
from adaptive_features.results.files import (
    FORMAT_VERSION,
    Store,
    checksum,
    digest,
    read_index,
    replacing,
    write_json,
)

CLAIM_COLUMNS = (
    "id", "source", "claim", "hypotheses_met", "predicted", "measured", "low", "high", "verdict",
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
        if all(
            map(store.is_sound, [figure["table"], figure["claims"], *figure["pictures"].values()])
        )
    }
    return publication | {
        "experiments": {name: record for name, record in experiments.items() if record["files"]},
        "figures": figures,
        "unfinished": [name for name in publication["figures"] if name not in figures],
    }


def _is_intact(store: Store, name: str, sha256: str) -> bool:
    return store.exists(name) and checksum(store.root / name) == sha256


def is_published(store: Store, publication: Json) -> bool:
    index = read_index(store.root)
    return index.get("key") == digest(_available(store, publication)) and all(
        _is_intact(store, name, sha256) for name, sha256 in index["published"].items()
    )


def publish(store: Store, publication: Json) -> None:
    available, previous = _available(store, publication), read_index(store.root)
    contents: dict[str, bytes] = {}
    claims = []
    for name, figure in available["figures"].items():
        contents[f"tables/{name}.csv"] = store.verified(figure["table"]).read_bytes()
        for suffix in available["formats"]:
            contents[f"figures/{name}.{suffix}"] = store.verified(
                figure["pictures"][suffix]
            ).read_bytes()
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
        if not _is_intact(store, name, hashes[name]):
            with replacing(store.root / name) as temporary:
                temporary.write_bytes(content)
    index = {"afp_format_version": FORMAT_VERSION, "key": digest(available), "published": hashes}
    write_json(store.root / "index.json", index | {"experiments": available["experiments"]})


def _claims_csv(claims: list[Json]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, CLAIM_COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(claims)
    return text.getvalue()


def unfinished(store: Store, required: Iterable[str]) -> list[str]:
    """Lines that say what is missing and why, or none."""
    missing = [name for name in required if not store.is_sound(name)]
    reasons = {each["error"]: each["log"] for each in map(store.failure, missing) if each}
    lines = [f"  {error}\n    log: {store.root / log}" for error, log in list(reasons.items())[:3]]
    return (
        [f"{len(missing)} files could not be made, among them {missing[0]}", *lines]
        if missing
        else []
    )
