"""Write the docs' tables and pictures from results: `python docs/refresh.py NAME=FOLDER ...`.

NAME is a preset, an example, `tutorial`, or `benchmarks` for the folder of their tables.
A page asks for a table with `<!-- NAME: WHAT -->` and `<!-- end -->`. WHAT is `counts`, figures
whose statements to list, or the files of benchmarks. Whatever is not named stays as it is.
"""

import re
import sys
from pathlib import Path

import pandas as pd
from PIL import Image

from adaptive_features.pipeline.report.report import markdown_text, measurement
from adaptive_features.pipeline.report.statements import statements

DOCS = Path(__file__).parent
BLOCK = re.compile(r"(<!-- (\w+): ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)
PICTURES = {
    "papers": (
        *("paper_figure_2", "paper_figure_3", "paper_figure_4", "poster_spectrum", "poster_risk"),
        *("path_equivalence", "index_sample_complexity", "depth", "printed_rate", "rank_tradeoff"),
        *("sparse_recovery", "recovery_threshold"),
    ),
    "poster": ("quadratic_sample_complexity",),
    "optimisers": ("optimisers",),
    "digits": (),
    "networks": ("networks",),
    "architectures": ("architectures_fem", "architectures_losses", "architectures_contest"),
    "two_layer": ("two_layer",),
    "double_descent": ("double_descent",),
    "lazy_training": ("lazy_fem",),
    "one_step": ("one_step",),
    "scaling_law": ("scaling_law",),
    "escape_time": ("escape_time",),
    "learning_rate": ("learning_rate",),
    "heavy_tails": ("heavy_tails",),
    "span_dimension": ("span_dimension",),
    "power_law_teacher": ("power_law_teacher",),
    "tutorial": ("early_stopping",),
}


def markdown(table):
    rows = [list(table), ["---"] * table.shape[1], *table.astype(str).to_numpy()]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def read_claims(folder):
    claims = pd.read_csv(folder / "claims.csv")
    return claims.assign(figure=claims["id"].str.partition("/")[0])


def counts(folder):
    claims = read_claims(folder)
    met = claims["hypotheses_met"].map({True: "Met", False: "Not met"}).rename("Hypotheses")
    return pd.crosstab(met, claims["verdict"]).iloc[:, ::-1].reset_index()


def summary(statement):
    """The settings with the least and the greatest value, among those that meet the hypotheses."""
    rows = [row for row in statement.rows if row["hypotheses_met"]] or statement.rows
    known = [row for row in rows if pd.notna(row["measured"])] or rows
    ends = (pick(known, key=lambda row: row["measured"]) for pick in (min, max))
    return {
        "Source": statement.source,
        "Statement": "*Weaker form.* " * statement.is_weaker + markdown_text(statement.text),
        "Rows": statement.tally,
        "Measured": " to ".join(dict.fromkeys(map(measurement, ends))),
    }


def findings(folder, figures):
    claims = read_claims(folder).to_dict("records")
    return pd.DataFrame(summary(each) for name in figures for each in statements(claims, name))


def measured(folder, names):
    read = (pd.read_csv(folder / f"{name}.csv", dtype=str).fillna("") for name in names)
    table = pd.concat(read)
    if names != ["benchmark"]:
        return table
    ours, peer = (table[column].astype(float) for column in ("seconds", "peer_seconds"))
    ratios = peer / ours
    columns = {"Case": table["case"], "Ours, s": ours.map("{:.3g}".format)}
    columns |= {"Peer, s": peer.map("{:.3g}".format), "Ratio": ratios.map("{:.1f}".format)}
    columns["The fastest peer"] = table["peer"]
    mean = {"Case": "**Geometric mean**", "Ratio": f"**{ratios.prod() ** (1 / len(ratios)):.1f}**"}
    return pd.concat([pd.DataFrame(columns), pd.DataFrame([mean])]).fillna("")


def refreshed(text, folders):
    def block(found):
        start, name, what, end = found.groups()
        if name not in folders:
            return found[0]
        files = (folders[name] / f"{each}.csv" for each in what.split())
        if name == "benchmarks" and (absent := [str(file) for file in files if not file.exists()]):
            print(f"Kept a table as it is, for want of {', '.join(absent)}")
            return found[0]
        make = measured if name == "benchmarks" else findings
        table = counts(folders[name]) if what == "counts" else make(folders[name], what.split())
        return f"{start}\n{markdown(table)}\n{end}"

    return BLOCK.sub(block, text)


def main(arguments):
    folders = {name: Path(path) for name, path in (each.split("=", 1) for each in arguments)}
    if not folders or not folders.keys() <= {*PICTURES, "benchmarks"}:
        sys.exit(__doc__)
    for page in DOCS.glob("*.md"):
        page.write_text(refreshed(page.read_text(encoding="utf-8"), folders), encoding="utf-8")
    for name, folder in folders.items():
        for figure in PICTURES.get(name, ()):
            picture = Image.open(folder / f"figures/{figure}.png").convert("RGB")
            picture.quantize(128, Image.Quantize.FASTOCTREE).save(DOCS / f"img/{figure}.png")


if __name__ == "__main__":
    main(sys.argv[1:])
