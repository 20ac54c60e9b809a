"""Models, checkpoints and recipes that the first release made, in tests/fixtures/format_1/training."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from transformers import pipeline

from hf_noisysent import TextClassifier

FIXTURES = Path(__file__).parent / "fixtures" / "format_1" / "training"
TEXTS = ["great food", "so awful"]


@pytest.fixture
def expected(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "copy"))
    return json.loads(Path("expected.json").read_text())


def assert_predicts(folder, answers):
    assert pipeline("text-classification", folder)(TEXTS) == [pytest.approx(answer, abs=1e-5) for answer in answers]


def test_a_prompted_encoder_predicts_as_it_did(expected):
    assert_predicts("encoder", expected["encoder"])
    assert TextClassifier.load("encoder").predict(TEXTS) == [answer["label"] for answer in expected["encoder"]]


@pytest.mark.parametrize("kind", ["encoder", "cnn"])
def test_a_checkpoint_resumes_by_its_recipe_to_the_same_model(expected, cli, kind):
    cli("train", "--config", f"{kind}.yaml", "--output-dir", "out", "--resume-from-checkpoint", f"{kind}_checkpoint")
    assert_predicts("out", expected[kind])


def test_a_checkpoint_refuses_renamed_classes(expected, cli):
    pd.read_csv("rows.csv").replace({"positive": "good", "negative": "poor"}).to_csv("rows.csv", index=False)
    flags = ["--output-dir", "out", "--resume-from-checkpoint", "cnn_checkpoint"]
    assert "other data" in cli("train", "--config", "cnn.yaml", *flags, status=2)[1]


def test_a_checkpoint_keeps_its_prompt_where_the_class_names_now_choose_another(expected, cli, monkeypatch):
    monkeypatch.setattr("hf_noisysent.models.encoder.prompt.are_opinions", lambda names: False)
    cli("train", "--config", "encoder.yaml", "--output-dir", "out", "--resume-from-checkpoint", "encoder_checkpoint")
    assert_predicts("out", expected["encoder"])
