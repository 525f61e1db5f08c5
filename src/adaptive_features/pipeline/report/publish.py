"""Bring the folder's plain names, its report and its index in line with the plan."""

import csv
import hashlib
import io
import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from adaptive_features.pipeline import further_files
from adaptive_features.pipeline.manifest import Publication
from adaptive_features.pipeline.report.numbers import (
    CSV,
    TEX,
    numbers_csv,
    numbers_tex,
    read_numbers,
)
from adaptive_features.pipeline.report.report import claims_markdown, report_html
from adaptive_features.pipeline.report.statements import own_claims
from adaptive_features.store.files import FILES, SEAL, Store, checksum, digest, read_json, replacing
from adaptive_features.store.index import read_index, update_index
from adaptive_features.studies.common.columns import as_text_cell

CLAIM_COLUMNS = (
    "id", "source", "statement", "setting", "hypotheses_met", "predicted", "measured", "low",
    "high", "verdict", "control", "control_kind", "control_measured", "control_low",
    "control_high", "reason", "is_weaker_form", "control_predicted",
)  # fmt: skip


def _available(store: Store, publication: Publication) -> Publication:
    """The part of the plan that is finished. Nothing else is published, so nothing is stale."""
    experiments = {
        name: replace(record, files=[file for file in record.files if store.is_sound(file.path)])
        for name, record in publication.experiments.items()
    }
    figures = {
        name: figure
        for name, figure in publication.figures.items()
        if all(map(store.is_sound, figure.paths))
    }
    numbers = {k: v for k, v in publication.numbers.items() if all(map(store.is_sound, v))}
    unfinished = [name for name in publication.figures if name not in figures]
    return replace(
        publication,
        experiments={name: record for name, record in experiments.items() if record.files},
        figures=figures,
        numbers=numbers,
        unfinished=unfinished + [name for name in publication.numbers if name not in numbers],
    )


def is_intact(store: Store, name: str, sha256: str | None) -> bool:
    return store.exists(name) and checksum(store.root / name) == sha256


class PublishedFiles:
    """The copies with plain names, such as figures/NAME.pdf.

    Users may edit them, or have their own files there.
    """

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
        """Whether we wrote this file.

        An interrupted run's copies are in no index yet, but the cache has their bytes.
        """
        if not self.store.exists(name):
            return False
        sha256, seals = checksum(self.store.root / name), self.store.root.glob(f"cache/*/*{SEAL}")
        return sha256 == self.index.published.get(name) or any(
            read_json(seal).get("sha256") == sha256 for seal in seals
        )


def is_published(store: Store, publication: Publication) -> bool:
    index = read_index(store.root)
    return index.key == digest(_available(store, publication)) and all(
        is_intact(store, name, sha256) for name, sha256 in index.published.items()
    )


def publish(store: Store, publication: Publication) -> None:
    available, published_files = _available(store, publication), PublishedFiles(store)
    previous = published_files.index
    contents: dict[str, bytes] = {}
    claims = []
    for name, figure in available.figures.items():
        for copy, cached in figure.copies.items():
            contents[copy] = store.verified(cached).read_bytes()
        if figure.further:
            written = further_files.contents(store, figure.further)
            contents |= {f"figures/{name}/{file}": written[file] for file in written}
        rows = json.loads(store.verified(figure.claims).read_bytes()) if figure.claims else []
        claims += [row | {"id": f"{name}/{row['id']}", "figure": name} for row in rows]
    numbers = read_numbers(store, {name: paths[1] for name, paths in available.numbers.items()})
    claims += own_claims({name: available.claims[name] for name in available.numbers}, numbers)
    contents["claims.csv"] = _claims_csv(claims).encode()
    contents["claims.md"] = claims_markdown(claims).encode()
    if publication.numbers:
        contents |= {CSV: numbers_csv(numbers).encode(), TEX: numbers_tex(numbers).encode()}
    contents["report.html"] = report_html(store, available, claims, numbers).encode()

    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    for name, sha256 in previous.published.items():
        # Copies from another configuration would pass for this one's. The cache keeps them.
        first, *others = Path(name).parts
        is_inside = first in ("tables", "figures", CSV, TEX) and ".." not in others
        if is_inside and name not in contents and is_intact(store, name, sha256):
            (store.root / name).unlink()
            for folder in Path(name).parents[:-2]:  # of a figure's further files
                with suppress(OSError):
                    (store.root / folder).rmdir()
    for name, content in contents.items():
        published_files.put(name, content)
    update_index(store, publication.experiments, digest(available), hashes)
    store.remember_checks()
    with suppress(OSError):  # if no run has written anything
        (store.root / FILES).rmdir()


def _claims_csv(claims: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, CLAIM_COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for claim in claims:
        blank = {} if claim["control"] else {k: "" for k in claim if k.startswith("control_")}
        writer.writerow({key: as_text_cell(value) for key, value in (claim | blank).items()})
    return text.getvalue()
