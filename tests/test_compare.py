import importlib
import json
import runpy
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from scipy import stats

from hf_noisysent import InputError, compare
from hf_noisysent.reports.comparison import runs_table, write_report

from toys import toy_frame

ROOT = Path(__file__).parent.parent
RELEASED = ROOT / "tests/fixtures/format_1/comparison"
RECIPES = [path for path in sorted(ROOT.glob("recipes/*/*.yaml")) if path.parent.name != "accelerate"]
SMALL = ["--vectors", "random", "--model-kwargs", '{"embedding_size": 8, "num_filters": 4}']


def test_a_comparison_takes_unlabelled_rows(tmp_path):
    frame = toy_frame(300).drop_duplicates("text", ignore_index=True)
    partly = frame[50:].assign(label=frame["label"].where(frame.index % 2 == 0))
    settings = {"model": "textcnn", "vectors": "random", "max_steps": 2, "seeds": 1, "test_data": toy_frame(99, seed=1)}
    results = compare(partly, tmp_path, methods=["tfidf"], trusted_data=frame[:50], **settings)
    assert results["runs"][-1]["scores"]["test"]["accuracy"] > 0.9


def test_a_comparison_resumes_and_tests_against_plain_training(cli, reviews, tmp_path, monkeypatch):
    arguments = ["compare", reviews, "--model", "netab", *SMALL, "--num-train-epochs", 2, "--output-dir", tmp_path]
    arguments += ["--methods", "netab", "tfidf", "--noise-rates", 0, 0.2]
    module, ran = importlib.import_module("hf_noisysent.workflows.compare"), []

    def run_cell(cell, *more, real=module.run_cell):
        ran.append(cell)
        if len(ran) == 5:
            raise KeyboardInterrupt
        return real(cell, *more)

    monkeypatch.setattr(module, "run_cell", run_cell)
    cli(*arguments, status=130)
    report = cli(*arguments)[0]
    runs = json.loads((tmp_path / "results.json").read_text())["runs"]
    assert (len(runs), len(ran)) == (18, 19)
    plain, words = (
        [run["scores"]["validation"]["accuracy"] for run in runs if (run["system"], run["noise_rate"]) == (system, 0)]
        for system in ("ce", "tfidf")
    )
    assert f"| {(sum(words) - sum(plain)) / 3:+.3f} | {stats.ttest_rel(words, plain).pvalue:.3f} |" in report
    assert (tmp_path / "accuracy.png").stat().st_size > 5000
    assert "another learning_rate" in cli(*arguments, "--learning-rate", 1, status=2)[1]


def test_a_comparison_of_format_1_resumes(tmp_path):
    stored = json.loads(Path(shutil.copy(RELEASED / "results.json", tmp_path)).read_text())
    settings = {"model": "textcnn", "vectors": str(RELEASED / "vectors.txt"), "max_steps": 2, "methods": ["tfidf"]}
    runs = compare(RELEASED / "rows.csv", tmp_path, seeds=2, **settings)["runs"]
    assert runs[:2] == stored["runs"]
    assert [run["seed"] for run in runs[2:]] == [1, 1]


@pytest.mark.parametrize("setting", ["model", "models", "teacher", "systems"])
def test_a_model_is_not_taken_for_another_of_its_name(setting, trained, reviews, tmp_path):
    def run(version):
        path = str(tmp_path / version / "model")
        value = {"models": [path], "systems": {"ours": {"model": path, "method": "ce"}}}.get(setting, path)
        given = {"model": str(trained)} if setting in ("teacher", "systems") else {}
        return compare(reviews, tmp_path / "out", seeds=1, max_steps=1, method="ce", **given | {setting: value})

    for version in ("v1", "copy", "v2"):
        shutil.copytree(trained, tmp_path / version / "model")
    weights = tmp_path / "v2/model/model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    first = run("v1")
    assert run("copy") == first
    with pytest.raises(InputError, match=r"used another (model|teacher) model"):
        run("v2")
    assert str(tmp_path) not in (tmp_path / "out/results.json").read_text()


def test_hub_models_of_one_name_keep_their_own_rows():
    results = json.loads((RELEASED / "results.json").read_text())
    results["runs"] = [results["runs"][0] | {"model": name} for name in ("v1/model", "v2/model", "v2/other")]
    assert runs_table(results)["name"].tolist() == ["v1/model", "v2/model", "other"]


def test_without_the_plots_the_report_names_their_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    write_report(json.loads((RELEASED / "results.json").read_text()), tmp_path)
    report = (tmp_path / "README.md").read_text()
    assert "| tfidf | 1 | 0.833 |" in report
    assert 'pip install ".[plot]"' in report


def test_workers_give_the_same_scores(reviews, tmp_path):
    settings = {"model": "textcnn", "vectors": "random", "max_steps": 3, "seeds": 2, "device": "cpu"}
    alone, shared = (compare(reviews, tmp_path / str(count), workers=count, **settings)["runs"] for count in (1, 2))
    assert [run["scores"] for run in alone] == [run["scores"] for run in shared]


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_recipe_runs_briefly(cli, recipe, encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(encoder, "FacebookAI/roberta-base")  # a teacher that the recipe names
    settings = yaml.safe_load(recipe.read_text())
    data = tmp_path / "rows.csv"
    toy_frame(60).assign(worker="ann").to_csv(data, index=False)
    is_cnn = settings.get("model") in ("netab", "textcnn")
    flags = [
        "--max-steps",
        2,
        "--warmup-epochs",
        0,
        "--seeds",
        min(settings["seeds"], 1),
        *(SMALL if is_cnn else ["--models", encoder]),
    ]
    flags += ["--noise-rates", 0.2] if "noise_rates" in settings else []
    cli("compare", data, "--config", recipe, "--output-dir", tmp_path, *flags)
    runs = json.loads((tmp_path / "results.json").read_text())["runs"]
    assert bool(runs) == bool(settings["seeds"])
    assert {run["system"] for run in runs} >= set(settings.get("systems", ()))


@pytest.mark.parametrize("path", sorted(ROOT.glob("docs/results/*/results.json")), ids=lambda path: path.parent.name)
def test_committed_tables_come_from_the_committed_json(path, tmp_path):
    write_report(json.loads(path.read_text()), tmp_path)
    assert (tmp_path / "README.md").read_text() == (path.parent / "README.md").read_text()


def test_a_systems_own_smoothing_is_used_and_no_readme_is_lost(cli, reviews, tmp_path):
    arguments = ["compare", reviews, "--model", "textcnn", *SMALL, "--max-steps", 1, "--seeds", 1, "--output-dir"]
    cli(*arguments, tmp_path / "new", "--systems", '{"soft": {"method": "ce", "smoothing": 0.1}}')
    runs = json.loads((tmp_path / "new/results.json").read_text())["runs"]
    assert [(run["system"], run["smoothing"]) for run in runs] == [("ce", "0"), ("soft", "0.1")]
    (tmp_path / "README.md").write_text("Mine")
    assert "README.md" in cli(*arguments, tmp_path, status=2)[1]


def test_the_docs_tables_are_up_to_date():
    filled = runpy.run_path(str(ROOT / "recipes/doc_tables.py"))["filled"]
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        assert filled(page.read_text()) == page.read_text(), page.name
