"""What a plain install has, and what is said of the rest."""

import io
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import sentencepiece
from transformers import AutoTokenizer, DebertaV2Config

from hf_noisysent.extras import EXTRAS

from toys import run_python, toy_frame

ROOT = Path(__file__).parent.parent
WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[2:]))
from hf_noisysent.cli import main

cnn = ["--model", "netab", "--max-steps", "2", "--output-dir"]
assert main(["train", sys.argv[1], "--vectors", "random", *cnn, "out"]) == 0
assert main(["train", sys.argv[1], "--vectors", "glove", *cnn, "glove"]) == 2
assert main(["train", "kfs", *cnn, "kfs"]) == 2
assert main(["export", "out", "--output", "model.onnx"]) == 2
"""


def test_without_the_extras_it_trains_and_names_the_one_that_a_job_needs(hub, reviews, tmp_path):
    errors = run_python("-c", WITHOUT_EXTRAS, reviews, *EXTRAS.values(), env=hub.env, cwd=tmp_path).stderr
    assert all(f'pip install ".[{extra}]"' in errors for extra in ("vectors", "kaggle", "onnx"))
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert all(module in " ".join(declared[extra]) for extra, module in EXTRAS.items())


def test_a_tokenizer_that_is_only_a_sentencepiece_model_loads(tmp_path):
    model = io.BytesIO()
    texts = iter(toy_frame(100)["text"])
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=texts, model_writer=model, vocab_size=50, minloglevel=2)
    (tmp_path / "spm.model").write_bytes(model.getvalue())
    DebertaV2Config().save_pretrained(tmp_path)
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).encode("great food", out_type=str)
    assert AutoTokenizer.from_pretrained(tmp_path).tokenize("great food") == pieces


@pytest.mark.skipif(sys.platform == "win32", reason="./run is a shell script")
@pytest.mark.parametrize(
    ("folder", "version", "advice"), [(".", "3.15.1", "Name another"), (".venv/bin", "3.11.7", "Delete")]
)
def test_run_refuses_another_python(folder, version, advice, tmp_path):
    for name in ("run", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    python = tmp_path / folder / "python"
    python.write_text(f"#!/bin/sh\necho Python {version}\n")
    python.chmod(0o755)
    shutil.copy(python, python.with_name("pip"))
    before, env = set(tmp_path.rglob("*")), os.environ | {"PYTHON": python}
    done = subprocess.run([tmp_path / "run", "pytest"], env=env, capture_output=True, text=True)
    assert done.returncode == 2
    assert f"needs Python 3.14, and {python} is Python {version}. {advice}" in done.stderr
    assert set(tmp_path.rglob("*")) == before
