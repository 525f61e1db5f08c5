"""Configurations as people write them, and the messages for those that are wrong."""

import re
import shutil
from pathlib import Path

import pytest
from project import REPOSITORY, experiment, keys_of

from adaptive_features.cli import main
from adaptive_features.pipeline.config.configuration import read_configuration
from adaptive_features.pipeline.config.presets import preset_file
from adaptive_features.pipeline.plan.plan import Plan
from adaptive_features.pipeline.plan.work import Work
from adaptive_features.store.files import Store
from adaptive_features.studies import kinds

CLEAN = """experiments:
  a:
    model: diagonal
    losses: [sequence]
    n: [100, 10000]
    parameters: {sigma: 0.001, p: 2}
"""
MANY = [i / 1000 for i in range(1, 1000)]


def planned(tmp_path, content):
    file = tmp_path / "my café.yaml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return keys_of(file)


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("10000", "1e4"),
        CLEAN.replace("10000", "10_000"),
        CLEAN.replace("100, 10000", "10000, 100, 100.0"),
        CLEAN.replace("[sequence]", "sequence"),
        CLEAN.replace("sigma: 0.001, p: 2", "p: 2.0, q: 3, sigma: .001"),
        CLEAN + "    time:\nfigures:\n",
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace(": ", ":\t").replace("\n", "\t# why\n\t\n"),
        CLEAN.replace(", ", ",\t"),
        CLEAN.replace("100, 10000", "100,10000"),
        CLEAN.replace("100, 10000", "'100', \"1e4\"").replace("0.001", "'0.001'"),
        "---\n# réglages\n" + CLEAN,
    ],
)
def test_other_spellings_give_the_same_plan(tmp_path, variant):
    assert planned(tmp_path, variant) == planned(tmp_path, CLEAN)


def changed(old, new):
    assert old in CLEAN
    return CLEAN.replace(old, new)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("- 1", "expected keys and values"),
        (changed("experiments", "experiment"), "experiment: unknown key.*mean 'experiments'"),
        (changed("losses", "loses"), "experiments.a.loses: .*mean 'losses'"),
        (changed("sigma", "sigam"), r"experiments.a.parameters.sigam: .*mean 'sigma'"),
        (CLEAN + "    time: {pionts: 3}", "experiments.a.time.pionts: .*mean 'points'"),
        (CLEAN + "    n: 5", "experiments.a.n: duplicate key on line 7"),
        (changed("p: 2", "p: 2, p: 3"), "experiments.a.parameters.p: duplicate key"),
        (changed("    n:", "\tn:"), "line 5.*not tabs"),
        (changed("model: ", "model:\xa0"), "non-breaking spaces"),
        (changed("    n: [100, 10000]\n", ""), "experiments.a.n: this key is required"),
        (changed("100, 10000", "250, 2,500"), "experiments.a.n: the comma in 2,500 on line 5"),
        (changed("100, 10000", "1,000"), "the comma in 1,000"),
        (changed("0.001", "1,5"), "experiments.a.parameters: the comma in 1,5"),
        (CLEAN + "    runs: 2,500", "experiments.a.runs: .*A number has no comma"),
        (
            changed("100, 10000", "100") + "    training: {method: sgd, step: 1, batch: 8}",
            "`training.batch`.*sequence",
        ),
        (
            CLEAN.replace("  a:", "  a: &m0")
            + "".join(f"  m{i + 1}: &m{i + 1} {{<<: [{f'*m{i}, ' * 10}]}}\n" for i in range(8)),
            "merge keys .* expand to over",
        ),
        (CLEAN + "figures: {curves: {experiments: a, y: rsik}}", "`y`.*mean 'risk'.*fem_bias"),
        (CLEAN + "figures: {curves: {experiments: a, hue: risk}}", "`hue`.*unknown dimension"),
        (CLEAN + "figures: {heatmap: {experiments: a, x: n}}", "needs `x` and `y`"),
        (changed("[100, 10000]", "[]"), "experiments.a.n: expected at least one"),
        (changed("[100, 10000]", "100, 200"), "experiments.a.n: expected a whole number"),
        (changed("100,", "2.5,"), "experiments.a.n: expected a whole number, but got 2.5"),
        (changed("100,", "0,"), "experiments.a.n: should be greater"),
        (CLEAN + "    runs: true", "experiments.a.runs: expected a whole number"),
        (changed("0.001", ".nan"), "parameters.sigma: should be a finite"),
        (changed("p: 2", "gamma: [2, 0.5]"), "parameters.gamma: should be greater than 1"),
        (changed("p: 2", "p: [[1]]"), "parameters.p: expected a number"),
        (CLEAN + "    n_window: {parameter: p}", "unknown key 'n_window'"),
        (changed("[100, 10000]", "{ratio: 2, per: pp}"), "experiments.a.n.per: .*mean 'p'.*gamma"),
        (changed("[100, 10000]", "{ratio: 2, pre: p}"), "experiments.a.n.pre: .*mean 'per'"),
        (changed("[100, 10000]", "{ratio: 0.1, per: p}"), "experiments.a.n: should be greater"),
        (changed("[100, 10000]", "[9, {ratio: 2, per: p}]"), "list the ratios within one form"),
        (changed("p: 2", "p: {ratio: 1, per: q}, q: {ratio: 1, per: p}"), "follow each other"),
        (CLEAN + "    time: [0]", "experiments.a.time: list at least one time after 0"),
        (
            CLEAN + "figures: {convergence_rates: {experiments: [a]}}",
            r"Name them.*\{rates: …, oracle: …\}",
        ),
        (
            CLEAN + "figures: {curves: {experiments: a, where: {loss: seq}}}",
            "Choose from: sequence",
        ),
        (CLEAN + "figures: {curves: {experiments: a, statistic: mode}}", "'mean' or 'median'"),
        (CLEAN + r"figures: {curves: {experiments: a, xlabel: '$\fraq$'}}", "cannot set the math"),
        (changed("p: 2", "J: 10"), "experiments.a.*J=10 is too small"),
        (changed("diagonal", "diagnal"), "experiments.a.model: .*mean 'diagonal'"),
        (changed("diagonal", "mine.py"), "experiments.a.model: no file"),
        (changed("diagonal", "multi_index").replace("p: 2", "p: 6"), "parameters: p=6 needs d"),
        (changed("[sequence]", "[seqence]"), "experiments.a.losses: .*mean 'sequence'"),
        (CLEAN + "    time: {start: 5, stop: 1}", "experiments.a.time: .*start < stop"),
        (changed("  a:", "  ../x:"), "a name becomes a file name"),
        (changed("  a:", "  a; b:"), "a name becomes a file name"),
        (CLEAN + "figures: {fem_decy: {experiments: a}}", "figures.fem_decy.kind: .*'fem_decay'"),
        (
            CLEAN + "figures: {fem_decay: {experiments: b}}",
            "figures.fem_decay.experiments: unknown",
        ),
        (
            CLEAN + "figures: {path_equivalence: {experiments: a}}",
            "needs the empirical loss and `save",
        ),
        (
            CLEAN + "figures: {risk_equivalence: {experiments: {ratios: a}}}",
            "role `ratios` needs the empirical",
        ),
        (
            "experiments:\n  a: &a {model: fixed, n: 9, save: coefficients}\n  b: *a\n"
            "figures: {fluctuation_equivalence: {experiments: {reference: a, compared: b}}}",
            "another `replicate`",
        ),
        (
            "experiments: {a: {model: quadratic, n: 50, parameters: {d: 6, m_star: 4, r: [1, 2]}}}"
            "\nfigures: {compression: {experiments: a}}",
            "'a' needs the full rank",
        ),
        (
            "experiments: {a: {model: quadratic, losses: population, n: 50,"
            " parameters: {d: 6, m_star: 4, r: [4, 5]}}}"
            "\nfigures: {rank_plateau: {experiments: a}}",
            "'a' has no plateau",
        ),
        (CLEAN + "    sigma: 2", "experiments.a.sigma: .*go under `parameters`"),
        (CLEAN + "execution: {slurm_account: 'a; b'}", "execution.slurm_account"),
        (CLEAN + "figures: {fem_decay: {experiments: a, margin: 1}}", "unknown key 'margin'"),
        (
            changed("[sequence]", "empirical")
            + "    runs: 999\nblock: 999\nexecution: {max_minutes: 1}",
            "could take .* minutes.*`block`.*`execution.max_minutes`",
        ),
        (
            CLEAN
            + f"    training: {{method: gd, step: {MANY}, momentum: {MANY}, weight_decay: {MANY}}}",
            "jobs.*limit is 100,000",  # at once: spelling out a billion trainers would never end
        ),
        (CLEAN + "    runs: 1e12", "8,000,000,000 jobs.*limit is 100,000"),
        (changed("[sequence]", "empirical").replace("10000", "1e11"), "limit is 32 GB"),
        (
            changed("0.001", "1")
            + "    save: coefficients\n    block: 50\n    time: {points: 9000}",
            "a file would take.*limit is 4 GB",
        ),
        ("# caf\xe9\n".encode("latin-1") + CLEAN.encode(), "not valid UTF-8"),
        pytest.param(CLEAN + "#" * 1_000_000, "at most 1,000,000 bytes", id="huge"),
    ],
)
def test_a_wrong_configuration_gets_one_message_before_any_work(tmp_path, capsys, content, message):
    file = tmp_path / "config.yaml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    assert main(["run", "--config", str(file), "--out", str(tmp_path / "out")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert re.search(message, line)
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = (", "SyntaxError"),
        ("\n1/0", r"mine.py, line 2: ZeroDivisionError"),
        ("x = 1", "defines no subclass"),
        ("raise ModuleNotFoundError(name='jax')", r"pip install -e '\.\[jax\]'"),
        ("import adaptive_features as af\nclass A(af.Fixed): k = 6", "line 2: give each .* a type"),
        (
            "import adaptive_features as af\nclass A(af.Fixed):\n  def __init__(self, k=6): pass",
            "needs no __init__",
        ),
        (
            "import adaptive_features as af\nclass A(af.FeatureMapModel): pass",
            "must also define features",
        ),
        (
            "import adaptive_features as af\nclass A(af.Fixed): pass\nclass B(A): pass",
            "FILE:CLASS: A, B",
        ),
    ],
)
def test_a_wrong_model_file_is_explained(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(ValueError, match=message):
        planned(tmp_path, changed("diagonal", "mine.py"))


def test_a_parameter_that_xarray_could_not_select_is_not_swept(tmp_path):
    source = "import adaptive_features as af\nclass A(af.Fixed):\n  drop: float = 0"
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(ValueError, match=r"parameters\.drop: rename"):
        planned(tmp_path, changed("diagonal", "mine.py").replace("p: 2", "drop: [0, 0.5]"))


def test_a_models_code_includes_its_helper_packages_and_the_built_ins_it_uses(tmp_path):
    files = {
        "mine.py": "import adaptive_features as af\nfrom helpers.a import X\n"
        "class A(af.Fixed):\n    def other(self): return af.Sparse()",
        "helpers/__init__.py": "",
        "helpers/a.py": "from helpers.b import X",
        "helpers/b.py": "from . import c\nX = 1",
        "helpers/c.py": "",
        "helpers/unused.py": "",
        "config.yaml": changed("diagonal", "mine.py"),
    }
    (tmp_path / "helpers").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    code = {Path(file).name for file in Plan(tmp_path / "config.yaml").experiments["a"].code.files}
    assert {
        "mine.py",
        "__init__.py",
        "a.py",
        "b.py",
        "c.py",
        "fixed_model.py",
        "sparse_model.py",
    } <= code
    assert not {"unused.py", "diagonal_model.py"} & code


def test_clean_does_not_guess_the_configuration(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(REPOSITORY / "tests/stored/format_1", "results")
    assert main(["clean", "--delete"]) == 1
    assert "Nothing was deleted" in capsys.readouterr().err
    assert len(list(tmp_path.rglob("*.nc"))) == 3


def test_the_command_lines_own_mistakes(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["init"]) == main(["run", "--config", "config.yaml", "--dry-run"]) == 0
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/index.json").write_text('{"pages": 3}')
    mistakes = {
        "init": "exists already",
        "run my_swep --config config.yaml": "Did you mean 'my_sweep'",
        "run config.yaml": "afp run --config config.yaml",
        "run --preset fast": "unknown preset",
        "run --config none.yaml": "no such file",
        "run --slurm": "sbatch is not on the PATH",
        "run --config config.yaml --out theirs": "belongs to something else",
        "run --config config.yaml --out config.yaml": "results need a folder",
    }
    for arguments, message in mistakes.items():
        assert main(arguments.split()) == 1
        assert message in capsys.readouterr().err
    assert not (tmp_path / "results").exists()


def test_list_shows_models_parameters_and_kinds(capsys):
    assert main(["list"]) == 0
    listing = capsys.readouterr().out
    assert re.search(r"\n  m_star +12 +the teacher's neurons", listing)
    assert all(f"\n{kind}: " in listing for kind in kinds())


def test_the_presets_are_whole(tmp_path):
    assert Plan(preset_file("quick")).figures.keys() == Plan(preset_file("papers")).figures.keys()
    for name in ("cluster", "poster", "optimisers", "digits"):
        assert Work(Plan(preset_file(name)), Store(tmp_path)).jobs


@pytest.mark.parametrize("name", ["00123", "2026_01", "1e3", "2026-01-05", "true"])
def test_a_name_stays_as_typed(tmp_path, name):
    figure = f"figures: {{{name}: {{kind: fem_decay, experiments: [{name}]}}}}"
    (tmp_path / "a.yaml").write_text(changed("  a:", f"  {name}:") + figure)
    plan = Plan(tmp_path / "a.yaml")
    assert list(plan.experiments) == list(plan.figures) == [name]


def test_a_tab_in_quotes_stays_a_tab(tmp_path):
    (tmp_path / "a.yaml").write_text(CLEAN + "    sources:\t'a\tb'")
    assert read_configuration(tmp_path / "a.yaml").experiments["a"].sources == ("a\tb",)


def test_roles_are_named(tmp_path):
    experiments = (
        "experiments:\n  a: {model: diagonal, n: [50, 99], time: {points: 1}}\n"
        "  b: {model: diagonal, n: [50, 99]}\n"
        "figures:\n  convergence_rates:\n    experiments: "
    )
    listed = planned(tmp_path, experiments + "{rates: a, oracle: [b]}")
    assert planned(tmp_path, experiments + "{rates: a, oracle: [a, b]}") != listed
    with pytest.raises(ValueError, match=r"unknown role 'orale'\. Did you mean 'oracle'"):
        planned(tmp_path, experiments + "{rates: a, orale: b}")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (r'"$\theta$ and $\sigma \xi$"', r"$\theta$ and $\sigma \xi$"),
        (r'"$\\theta$\nnext \"line\""', '$\\theta$\nnext "line"'),
        (r"'$\nu$'", r"$\nu$"),
        (r'"$\u03b8$"', "$θ$"),
    ],
)
def test_backslashes_in_mathematics_need_no_doubling(tmp_path, typed, meant):
    file = tmp_path / "config.yaml"
    file.write_text(f"{CLEAN}figures:\n  f: {{kind: curves, experiments: a, ylabel: {typed}}}\n")
    assert read_configuration(file).figures["f"].ylabel == meant


def test_an_overview_never_takes_the_place_of_a_configured_figure(project):
    curves = {"kind": "curves", "experiments": "b"}
    figures = {"a": curves, "a_overview": curves}
    project.configure({"a": experiment(), "b": experiment(n=30)}, figures=figures)
    planned = Plan(project.folder / "config.yaml").figures
    kinds = {name: figure.study.kind for name, figure in planned.items()}
    assert kinds == {"a": "curves", "a_overview": "curves", "a_overview_overview": "overview"}
