"""Saved folders and exports, as other programs meet them."""

import json
import os

import numpy as np
import onnxruntime
import pytest
import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, RobertaTokenizer

from hf_noisysent import TextClassifier, export_onnx, load_model
from hf_noisysent.models.netab.tokenizer import adapt_subword_tokenizer
from hf_noisysent.models.saving import save_model

from toys import WORDS, run_python, save_tiny_modernbert, tiny_model, tiny_tokenizer

TEXTS = ["great food", "the film was so very dull and the food was quite awful", "a a " * 3000]
PIPELINES = """
import json, sys
import transformers

assert transformers.__version__.startswith("4.57")
texts, scores = json.loads(sys.argv[1]), []
for folder in sys.argv[2:]:
    classify = transformers.pipeline("text-classification", folder, trust_remote_code=True)
    options = {} if classify.model.config.model_type == "netab" else {"truncation": True}
    scores.append([answer["score"] for answer in classify(texts, **options)])
print(json.dumps(scores))
"""


def tiny_encoder(kind, **changes):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": len(WORDS)}
    config = AutoConfig.for_model(kind, pad_token_id=0, initializer_range=0.5, **sizes, **changes)
    return AutoModelForSequenceClassification.from_config(config)


def byte_level_tokenizer():
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "\u0120", *"abcdefghilmnoqrstuvwy"]
    return RobertaTokenizer(vocab={piece: place for place, piece in enumerate(pieces)}, merges=[])


@pytest.mark.skipif("TRANSFORMERS_4" not in os.environ, reason="TRANSFORMERS_4 does not name a copy of version 4.57")
def test_transformers_4_gives_the_same_scores(cli, encoder, reviews, trained, tmp_path, tmp_path_factory):
    cli("train", reviews, "--model", encoder, "--max-steps", 2, "--output-dir", tmp_path / "prompted")
    save_model(tiny_encoder("distilbert"), tiny_tokenizer(), tmp_path / "distilbert")
    save_model(tiny_encoder("modernbert", local_rope_theta=3.0), tiny_tokenizer(), tmp_path / "modernbert")
    for layers in (2, 3):  # the layer that copies the blank is local in one and global in the other
        base = save_tiny_modernbert(tmp_path_factory.mktemp("base"), layers)
        save_model(*load_model(base, ["bad", "good"]), tmp_path / f"prompted_modernbert_{layers}")
    rotary = {"num_key_value_heads": 2, "intermediate_size": 16, "rope_parameters": {"rope_theta": 3.0}}
    save_model(tiny_encoder("llama", **rotary), tiny_tokenizer(), tmp_path / "llama")
    save_model(tiny_model(), adapt_subword_tokenizer(byte_level_tokenizer()), tmp_path / "byte_level")
    folders = [trained, *tmp_path.iterdir()]
    env = os.environ | {"PYTHONPATH": os.environ["TRANSFORMERS_4"], "HF_HOME": str(tmp_path / "home")}
    scores = json.loads(run_python("-c", PIPELINES, json.dumps(TEXTS), *folders, env=env, cwd=tmp_path).stdout)
    for folder, found in zip(folders, scores, strict=True):
        classifier = TextClassifier.load(str(folder))
        inputs = classifier.tokenizer(TEXTS, truncation=True, padding=True, return_tensors="pt")
        expected = classifier.model.cpu()(**inputs).logits.softmax(1).amax(1).tolist()
        assert found == pytest.approx(expected, abs=1e-4), folder.name


def test_all_saved_files_have_one_mode(tmp_path):
    save_model(tiny_model(), tiny_tokenizer(), tmp_path)
    assert (tmp_path / "model.safetensors").stat().st_mode == (tmp_path / "tokenizer.json").stat().st_mode


def test_large_onnx_weights_go_into_a_file_beside_the_graph(trained, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.onnx._internal.exporter._onnx_program._LARGE_MODEL_THRESHOLD", 0)
    export_onnx(trained, tmp_path / "first/model.onnx")
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    assert sorted(path.name for path in moved.iterdir()) == ["model.onnx", "model.onnx.data"]
    classifier = TextClassifier.load(str(trained))
    inputs = dict(classifier.tokenizer(TEXTS[:1], return_tensors="np"))
    (logits,) = onnxruntime.InferenceSession(moved / "model.onnx").run(None, inputs)
    np.testing.assert_allclose(torch.tensor(logits).softmax(1), classifier.probabilities(TEXTS[:1]), atol=1e-4)


def test_a_prompted_models_adapter_loads_only_onto_a_prompted_model(encoder, tmp_path):
    from peft import AutoPeftModelForSequenceClassification, LoraConfig, PeftModel, get_peft_model

    model, tokenizer = load_model(encoder, ["bad", "good"])
    model = get_peft_model(model, LoraConfig(task_type="SEQ_CLS", r=2, init_lora_weights=False)).eval()
    save_model(model, tokenizer, tmp_path)
    with pytest.raises(OSError, match=r"hf_noisysent\.load_model"):
        AutoPeftModelForSequenceClassification.from_pretrained(tmp_path)
    loaded = PeftModel.from_pretrained(load_model(encoder, ["bad", "good"])[0], tmp_path)
    inputs = tokenizer("so great", return_tensors="pt")
    torch.testing.assert_close(loaded(**inputs).logits, model(**inputs).logits)
