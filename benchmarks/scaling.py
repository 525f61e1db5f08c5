"""Time and memory at ten times the runs, n and J, and the time to plan 10,000 jobs."""

import json
import tempfile
from pathlib import Path

from pipeline import afp_run, usage
from tables import save

BASE = {
    "model": "diagonal",
    "losses": ["empirical", "sequence"],
    "n": 1000,
    "runs": 200,
    "time": {"points": 10},
    "parameters": {"J": 512},
    "save": "coefficients",
}
CHANGES = {
    "base": {},
    "ten times the runs": {"runs": 2000},
    "ten times n": {"n": 10_000, "parameters": {"J": 512, "cut_truth": True}},
    "ten times J": {"parameters": {"J": 5120}},
}


def run(configuration, *arguments):
    """Elapsed seconds, and what each stage used."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "config.yaml").write_text(json.dumps(configuration))
        elapsed, _ = afp_run("--config", "config.yaml", *arguments, cwd=scratch)
        used = {
            stage.title(): "{:.1f} s, {} MB".format(*usage(Path(scratch, "results"), stage))
            if not arguments
            else ""
            for stage in ("simulate", "analyse")
        }
        size = sum(file.stat().st_size for file in Path(scratch).rglob("*.nc")) / 1e6
        return {"Elapsed": f"{elapsed:.1f} s"} | used | {"Stored runs": f"{size:.0f} MB"}


def rows():
    figures = {"path_equivalence": {"experiments": "a"}}
    for name, change in CHANGES.items():
        yield {"Case": name} | run({"experiments": {"a": BASE | change}, "figures": figures})
    overview = BASE | {"runs": 10_000, "save": [], "time": {"points": 40}, "n": 50}
    overview["parameters"] = {"J": 32, "cut_truth": True}
    yield {"Case": "an overview of 20,000 runs"} | run({"experiments": {"a": overview}})
    yield {"Case": "an overview of 4 runs"} | run({"experiments": {"a": overview | {"runs": 2}}})
    many = {"model": "fixed", "losses": "sequence", "n": list(range(100, 110)), "runs": 1000}
    planned = run({"experiments": {"a": many}, "block": 1}, "--", "--dry-run", "--quiet")
    yield {"Case": "the plan and graph of 10,000 jobs"} | planned


if __name__ == "__main__":
    save("scaling", rows())
