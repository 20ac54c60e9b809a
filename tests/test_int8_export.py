"""The int8 ONNX file and its check."""

import json
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from tokenizers import Tokenizer

from hf_noisysent import TextClassifier, export_onnx, load_model
from hf_noisysent.models.onnx.quantising import even_out_activations
from hf_noisysent.models.saving import save_model

from toys import tiny_model, tiny_tokenizer, toy_frame

TEXTS = list(toy_frame(300)["text"])


def served(path, texts, tokenizer=None):
    """The probabilities and labels, as a program without this package would get them."""
    session = onnxruntime.InferenceSession(path)
    metadata = session.get_modelmeta().custom_metadata_map
    rows = (tokenizer or Tokenizer.from_str(metadata["tokenizer"])).encode_batch(texts)
    inputs = {"input_ids": [row.ids for row in rows], "attention_mask": [row.attention_mask for row in rows]}
    return torch.tensor(session.run(None, inputs)[0]).softmax(1).numpy(), json.loads(metadata["labels"])


def test_evening_out_keeps_the_logits_and_tames_a_large_feature():
    model, inputs = tiny_model("bert").eval(), tiny_tokenizer()(TEXTS[:20], padding=True, return_tensors="pt")
    model.bert.embeddings.LayerNorm.bias.data[3] = 50
    expected, seen = model(**inputs).logits, []
    even_out_activations(model, inputs)
    model.bert.encoder.layer[0].attention.self.query.register_forward_hook(lambda _, given, __: seen.extend(given))
    torch.testing.assert_close(model(**inputs).logits, expected, atol=1e-3, rtol=0)
    assert seen[0].abs().max() < 10 * seen[0].std((0, 1)).median()


def test_a_prompted_encoder_keeps_its_answers_its_metadata_and_its_guard(cli, encoder, reviews, tmp_path):
    save_model(*load_model(encoder, ["negative", "positive"]), tmp_path)
    path = tmp_path / "model.onnx"
    _, log = cli("export", tmp_path, "--int8", "--data", reviews, "--output", path)
    (found, labels), expected = served(path, TEXTS), TextClassifier.load(str(tmp_path)).probabilities(TEXTS)
    assert labels == ["negative", "positive"] and "of 300 texts from reviews.csv" in log
    assert abs(found - expected).mean() < 0.03
    assert sum(node.op_type == "MatMulInteger" for node in onnx.load(path).graph.node) == 2 * 6
    assert np.isnan(served(path, ["great"], tiny_tokenizer().backend_tokenizer)[0]).all()
    assert b"site-packages" not in path.read_bytes()


def test_a_cnns_vectors_are_rounded_and_the_agreement_is_the_files(cli, trained, reviews, tmp_path):
    path = tmp_path / "model.onnx"
    _, log = cli("export", trained, "--int8", "--data", reviews, "--text-column", "text", "--output", path)
    classifier = TextClassifier.load(str(trained))
    agreement = np.mean(served(path, TEXTS)[0].argmax(1) == classifier.probabilities(TEXTS).argmax(1))
    assert f"label for {agreement:.1%} of 300 texts" in log and log.splitlines()[-1].startswith("Wrote")
    table = list(classifier.model.get_input_embeddings().weight.shape)
    assert [w.data_type for w in onnx.load(path).graph.initializer if w.dims == table] == [onnx.TensorProto.UINT8]
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_that_disagrees_does_not_replace_an_earlier_one(cli, trained, reviews, tmp_path):
    classifier = TextClassifier.load(str(trained))
    # One scale covers the table, so a huge unused vector rounds all the others to zero.
    classifier.model.get_input_embeddings().weight.data[0] = 1e6
    save_model(classifier.model, classifier.tokenizer, tmp_path / "model")
    (path := tmp_path / "model.onnx").write_text("earlier")
    _, log = cli("export", tmp_path / "model", "--int8", "--data", reviews, "--output", path, status=2)
    assert "50.0% of 300 texts" in log and "nothing was written" in log and path.read_text() == "earlier"


def test_large_weights_go_beside_the_graph_and_the_sample_is_named(trained, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("torch.onnx._internal.exporter._onnx_program._LARGE_MODEL_THRESHOLD", 0)
    with caplog.at_level("INFO", "hf_noisysent"):
        export_onnx(trained, tmp_path / "first/model.onnx", int8=True)
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    assert sorted(path.name for path in moved.iterdir()) == ["model.onnx", "model.onnx.data"]
    assert "texts from the packaged sample" in caplog.text
    expected = TextClassifier.load(str(trained)).probabilities(TEXTS)
    np.testing.assert_allclose(served(moved / "model.onnx", TEXTS)[0], expected, atol=0.02)


@pytest.mark.parametrize("flags", [["--data", "sample"], ["--int8", "--text-column", "body"]])
def test_flags_that_would_do_nothing_are_refused(cli, trained, tmp_path, flags):
    assert "--int8 --data" in cli("export", trained, *flags, "--output", tmp_path / "model.onnx", status=2)[1]


def test_without_onnxruntime_only_int8_is_refused(cli, trained, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "needs onnxruntime" in cli("export", trained, "--int8", "--output", tmp_path / "small.onnx", status=2)[1]
    cli("export", trained, "--output", tmp_path / "model.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]
