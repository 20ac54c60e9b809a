"""The project as it is installed and documented."""

import ast
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from accelerate.commands.config.config_args import load_config_from_file

import hf_noisysent
from hf_noisysent.models.encoder.choice import ENCODERS

from toys import run_python, toy_frame

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# A module imports only from its own layer and from those after it.
LAYERS = [
    {"cli"},
    {"workflows"},
    {"training"},
    {"review", "reports"},
    {"methods"},
    {"evidence"},
    {"features", "estimation"},
    {"models", "data", "metrics"},
    {"settings", "errors", "extras", "archives"},
]
# Examples that need a Hub account, or hours. The Hub tests and the recipe tests run them on stand-ins.
RUN_ELSEWHERE = re.compile(r"push.to.hub|push_dataset|--config recipes/|recipes/benchmarks|accelerate launch|torchrun")


def test_imports_run_one_way():
    for path in ROOT.glob("hf_noisysent/*/**/*.py"):
        folder, *rest = path.relative_to(ROOT / "hf_noisysent").parts
        below = set().union(*LAYERS[next(i for i, layer in enumerate(LAYERS) if folder in layer) + 1 :])
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == len(rest) + 1:
                assert node.module.split(".")[0] in below, path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_documented_examples_run(page, tmp_path, monkeypatch, encoder, cli):
    """In order, in a folder with the files that the docs name, and with a tiny model for each encoder."""
    monkeypatch.chdir(tmp_path)
    for name in {name for presets in ENCODERS.values() for name in presets.values()}:
        shutil.copytree(encoder, name)
    frame = toy_frame(120).assign(item=range(120))
    for name in ("reviews.csv", "texts.csv", "clean.csv"):
        frame.to_csv(name, index=False)
    frame.assign(stars=frame.pop("label").map({"negative": 1, "positive": 5})).to_csv("rated.csv", index=False)
    toy_frame(120)[["label"]].assign(item=range(120), worker="ann").to_csv("answers.csv", index=False)
    toy_frame(120)[:3].assign(row=range(3), decision="drop").to_csv("corrections.csv", index=False)
    names = {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python" and not RUN_ELSEWHERE.search(code):
            exec(code, names)
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else ():
            for script in re.findall(r"^\./run python (\S+)", line):
                runpy.run_path(str(ROOT / script))
            for command in re.findall(r"(?:^|run )noisysent ([^&]*)", line):
                if not RUN_ELSEWHERE.search(command):
                    cli(*shlex.split(command, comments=True))


def test_links_resolve_and_the_reference_is_complete():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
    reference = (ROOT / "docs/reference.md").read_text()
    assert [name for name in hf_noisysent.__all__ if f"`{name}" not in reference] == []


def test_accelerate_reads_its_configs():
    configs = [load_config_from_file(str(path)) for path in sorted(ROOT.glob("recipes/accelerate/*.yaml"))]
    assert [(config.num_machines, config.num_processes) for config in configs] == [(1, 1), (1, 2), (2, 16)]


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_installed_package_trains_outside_the_checkout(route, tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "hf_noisysent", source / "hf_noisysent", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.cfg", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    if route == "wheel":
        run_python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source)
        package = next(tmp_path.glob("*.whl"))
    else:
        for words in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "All"],
        ):
            subprocess.run(["git", *words], cwd=source, check=True, capture_output=True)
        package = f"git+{source.as_uri()}"
    run_python("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", tmp_path / "site", package)
    # -S leaves out the editable install, so only the new copy can be imported.
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])}
    command = ["-S", tmp_path / "site/bin/noisysent"]
    cnn = ["sample", "--model", "netab", "--vectors", "random"]
    run_python(*command, "train", *cnn, "--max-steps", 5, "--output-dir", "out", env=env, cwd=tmp_path)
    assert "model-index" in (tmp_path / "out/README.md").read_text()
    assert {path.suffix for path in (tmp_path / "site/hf_noisysent/review/page").iterdir()} == {
        ".css",
        ".jinja",
        ".js",
    }
