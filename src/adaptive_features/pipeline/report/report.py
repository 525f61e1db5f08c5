"""The claims and the figures for a reader: one HTML page, and the claims in Markdown."""

import base64
import csv
import io
import re
from collections import defaultdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from adaptive_features.pipeline.manifest import Publication
from adaptive_features.pipeline.report.numbers import Number
from adaptive_features.pipeline.report.statements import Json, by_source, statements, tally
from adaptive_features.statistics.verdicts import NOT_SUPPORTED
from adaptive_features.store.files import Store
from adaptive_features.store.outcomes import count_outcomes, outcomes_of
from adaptive_features.studies.common.columns import from_text_cell
from adaptive_features.studies.common.sources import SYMBOLS
from adaptive_features.version import __version__

if TYPE_CHECKING:  # only the job that writes the report loads it
    import jinja2

MAX_ROWS = 3000  # of one table in the page


def measurement(claim: Json, keys: tuple[str, ...] = ("measured", "low", "high")) -> str:
    """With four digits near 1, where the limits of a ratio lie within a few per cent."""
    digits = 4 if 0.9 < claim[keys[0]] < 1.2 else 3
    value, low, high = (f"{claim[key]:z.{digits}g}" for key in keys)
    return "undefined" if "nan" in (value, low, high) else f"{value} [{low}, {high}]"


def _control(claim: Json) -> str:
    """The first rival gets what it predicts, or else what its own runs give."""
    first, *others = claim["control"].split("; ")
    measured = measurement(claim, ("control_measured", "control_low", "control_high"))
    is_one_number = claim["control_kind"] == "theory" and measured == measurement(claim)
    shown = f"predicts {claim['control_predicted']}" if is_one_number else f"gives {measured}"
    return "; ".join([f"{first} {shown}", *others]) if first else ""


def claims_markdown(claims: list[Json]) -> str:
    lines = [
        "| Verdict | Source | Statement | Setting | Hypotheses met | Predicted "
        "| Measured [95% interval] | Rival | Reason |",
        "|---|---|---|---|---|---|---|---|---|",
    ]
    for claim in claims:
        met = "yes" if claim["hypotheses_met"] else "no"
        before = [claim[key] for key in ("verdict", "source", "statement", "setting")]
        cells = [markdown_text(text) for text in (*before, met, claim["predicted"])]
        cells += [
            measurement(claim),
            markdown_text(_control(claim)),
            markdown_text(claim["reason"]),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "# Claims\n\n" + "\n".join(lines) + "\n"


def markdown_text(text: str) -> str:
    return re.sub(r"([\\|*_`<>\[\]&])", r"\\\1", " ".join(text.split()))


@cache
def template() -> "jinja2.Template":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"measurement": measurement, "control": _control}
    return environment.get_template("report.html")


def report_html(
    store: Store, publication: Publication, claims: list[Json], numbers: list[Number]
) -> str:
    figures = {}
    for name, figure in publication.figures.items():
        table = (store.root / figure.table).read_bytes().decode() if figure.table else "\n"
        header, *rows = (list(map(from_text_cell, row)) for row in csv.reader(io.StringIO(table)))
        filled = [i for i in range(len(header)) if any(row[i] for row in rows)]
        picture = base64.b64encode((store.root / figure.png).read_bytes()).decode()
        figures[name] = vars(figure) | {
            "png": picture,
            "note": " ".join(
                row[header.index("line")] for row in rows if row[header.index("mark")] == "note"
            ),
            "header": [header[i] for i in filled],
            "rows": [[row[i] for i in filled] for row in rows],
            "statements": statements(claims, name),
        }

    versions, outcomes = defaultdict(set), {}
    for name, record in publication.experiments.items():
        outcomes[name] = count_outcomes(store, record)
        for path in record.paths:
            for library, release in store.seal(path).get("versions", {}).items():
                versions[library].add(release)

    sources = by_source(claims)
    return template().render(
        about=publication.about,
        sources=sources,
        total=tally(claims),
        figures=figures,
        verdicts={source.name: source.verdict for source in sources},
        refuted=[c for c in claims if c["verdict"] == NOT_SUPPORTED and c["hypotheses_met"]],
        symbols=SYMBOLS,
        has_claims=bool(claims),
        can_stick=any(each.ancestor != "loop" for each in publication.experiments.values()),
        numbers=numbers,
        unfinished=publication.unfinished,
        experiments=publication.experiments,
        outcomes=outcomes,
        adopted_from={
            name: sorted({each.adopted_from for *_, each in outcomes_of(store, record)} - {""})
            for name, record in publication.experiments.items()
            if outcomes[name]["adopted"]
        },
        versions={library: sorted(releases) for library, releases in versions.items()},
        tools={"adaptive-features": __version__}
        | {n: version(n) for n in ("matplotlib", "seaborn")},
        max_rows=MAX_ROWS,
    )
