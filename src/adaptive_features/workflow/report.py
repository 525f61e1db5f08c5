"""The claims and the figures for a reader: one HTML page, and the claims in Markdown."""

import base64
import csv
import io
import re
from collections import Counter, defaultdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from adaptive_features.store.files import Store
from adaptive_features.version import __version__

MAX_ROWS = 3000  # of one table in the page
Json = dict[str, Any]


def _measurement(claim: Json) -> str:
    value, low, high = (f"{claim[key]:.3g}" for key in ("measured", "low", "high"))
    text = "undefined" if "nan" in (value, low, high) else f"{value} [{low}, {high}]"
    return text if claim["decisive"] else f"{text}, from too few finished runs or grid points"


def claims_markdown(claims: list[Json]) -> str:
    lines = [
        "| Verdict | Source | Claim | Hypotheses met | Predicted | Measured [95% interval] |",
        "|---|---|---|---|---|---|",
    ]
    for claim in claims:
        met = "yes" if claim["hypotheses_met"] else "no"
        cells = (claim["verdict"], claim["source"], claim["claim"], met, claim["predicted"])
        escaped = (re.sub(r"([\\|*_`<>\[\]&])", r"\\\1", " ".join(cell.split())) for cell in cells)
        lines.append(f"| {' | '.join(escaped)} | {_measurement(claim)} |")
    return "# Claims\n\n" + "\n".join(lines) + "\n"


def _verdicts_by_source(claims: list[Json]) -> dict[str, Counter[str]]:
    """Rows outside a source's hypotheses are counted apart. Theorem 3 comes before Theorem 10."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for claim in sorted(claims, key=lambda c: re.sub(r"\d+", lambda m: m[0].zfill(3), c["source"])):
        counts[claim["source"]][claim["verdict"] if claim["hypotheses_met"] else "outside"] += 1
    return counts


def count_outcomes(store: Store, paths: list[str]) -> Counter[str]:
    """How the stored runs ended: `runs`, of which some are `failed` and some `stuck`."""
    outcomes: Counter[str] = Counter()
    for path in paths:
        outcomes.update(store.seal(path).get("outcomes", {}))
    stuck = outcomes.pop("stuck", 0)
    return Counter(runs=outcomes.total(), failed=outcomes.total() - outcomes["ok"], stuck=stuck)


def report_html(store: Store, publication: Json, claims: list[Json]) -> str:
    import jinja2

    figures = {}
    for name, figure in publication["figures"].items():
        table = (store.root / figure["table"]).read_bytes().decode()
        header, *rows = csv.reader(io.StringIO(table))
        picture = base64.b64encode((store.root / figure["png"]).read_bytes()).decode()
        figures[name] = figure | {
            "png": picture,
            "header": header,
            "rows": rows,
        }

    versions, outcomes = defaultdict(set), {}
    for name, record in publication["experiments"].items():
        paths = [file["path"] for file in record["files"]]
        outcomes[name] = count_outcomes(store, paths)
        for path in paths:
            for library, release in store.seal(path).get("versions", {}).items():
                versions[library].add(release)

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["measurement"] = _measurement
    return environment.get_template("report.html").render(
        claims=claims,
        sources=_verdicts_by_source(claims),
        figures=figures,
        unfinished=publication["unfinished"],
        experiments=publication["experiments"],
        outcomes=outcomes,
        versions={library: sorted(releases) for library, releases in versions.items()},
        tools={"adaptive-features": __version__}
        | {n: version(n) for n in ("matplotlib", "seaborn")},
        max_rows=MAX_ROWS,
    )
