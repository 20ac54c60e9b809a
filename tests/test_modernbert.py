import json

import numpy as np
import onnxruntime
import pytest
import torch
from tokenizers import AddedToken, Tokenizer
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from hf_noisysent import InputError, TextClassifier, compare, load_model, train
from hf_noisysent.models.encoder.layers import summarise_layers
from hf_noisysent.models.encoder.prompt import OPINION_PROMPT, add_prompt

from toys import WORDS, save_tiny_modernbert, tiny_tokenizer, toy_frame

NAMES = ["negative", "positive"]
TEXTS = ["so great", "", "the food was very awful . " * 7]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_tiny_modernbert(tmp_path_factory.mktemp("modernbert"))


@pytest.mark.parametrize("layers", [2, 3])
@pytest.mark.parametrize("prompt", [OPINION_PROMPT, "{mask} : {text}", "this is really very {mask} {text} ."])
def test_the_saved_model_reads_the_blank_of_the_unchanged_sentence(tmp_path, layers, prompt):
    base = save_tiny_modernbert(tmp_path / "base", layers)
    sentences = [prompt.format(mask="[MASK]", text=text) for text in TEXTS]
    inputs = tiny_tokenizer()(sentences, padding=True, return_tensors="pt", return_token_type_ids=False)
    blanks = AutoModel.from_pretrained(base)(**inputs)[0][inputs["input_ids"] == tiny_tokenizer().mask_token_id]

    for part in load_model(base, NAMES, prompt=prompt):
        part.save_pretrained(tmp_path / "prompted")
    model = AutoModelForSequenceClassification.from_pretrained(tmp_path / "prompted")
    inputs = AutoTokenizer.from_pretrained(tmp_path / "prompted")(TEXTS, padding=True, return_tensors="pt")
    torch.testing.assert_close(model(**inputs).logits, model.classifier(model.head(blanks)), atol=0.02, rtol=0)


def test_it_learns_and_exports(base, cli, tmp_path):
    metrics = train(toy_frame(400), tmp_path / "out", model=base, test_data=toy_frame(100, seed=1), learning_rate=3e-3)
    assert metrics["test"]["accuracy"] > 0.9
    cli("export", tmp_path / "out", "--output", tmp_path / "model.onnx")
    session, texts = onnxruntime.InferenceSession(tmp_path / "model.onnx"), [*TEXTS, "great [CLS] food"]
    encodings = Tokenizer.from_str(session.get_modelmeta().custom_metadata_map["tokenizer"]).encode_batch(texts)
    inputs = {"input_ids": [e.ids for e in encodings], "attention_mask": [e.attention_mask for e in encodings]}
    (logits,) = session.run(None, {name: np.array(values, np.int64) for name, values in inputs.items()})
    expected = TextClassifier.load(str(tmp_path / "out")).probabilities(texts)
    np.testing.assert_allclose(torch.tensor(logits).softmax(1), expected, atol=0.02, equal_nan=False)


def test_training_on_from_a_saved_model_adds_no_second_layer(base, tmp_path):
    for part in load_model(base, NAMES):
        part.save_pretrained(tmp_path)
    assert load_model(str(tmp_path), NAMES)[0].config.num_hidden_layers == 3
    assert load_model(base, NAMES, prompt="none")[0].config.num_hidden_layers == 2


def test_a_blank_beyond_the_window_is_refused(base):
    with pytest.raises(InputError, match="within its first 64 tokens"):
        load_model(base, NAMES, prompt="so " * 70 + "{mask} {text}")


def test_tokens_for_runs_of_spaces_do_not_break_up_words(base):
    tokenizer = tiny_tokenizer()
    tokenizer.add_tokens([AddedToken("  ", normalized=True)])
    prompted = add_prompt(AutoModelForSequenceClassification.from_pretrained(base), tokenizer, OPINION_PROMPT)
    assert prompted.tokenize("so great") == prompted.tokenize("so  great") == ["so", "great"]
    assert prompted("")["input_ids"][0] == prompted.convert_tokens_to_ids("[PROMPT]") == len(WORDS) + 1


def test_the_upper_layers_are_probed_at_the_blank(tmp_path):
    model, tokenizer = load_model(base := save_tiny_modernbert(tmp_path, 5), NAMES)
    sentence = tiny_tokenizer()('The reviews were [MASK]: "so great"', return_tensors="pt")["input_ids"]
    blank = AutoModel.from_pretrained(base)(sentence, output_hidden_states=True).hidden_states[4][0, 4]
    model.base_model.layers[4].attn.Wo.weight.data.zero_()  # layer 5 of 6 is probed, and now passes its input on
    model.base_model.layers[4].mlp.Wo.weight.data.zero_()
    summaries = summarise_layers(model, dict(tokenizer("so great", return_tensors="pt")))
    torch.testing.assert_close(summaries[0, 3], blank, atol=0.01, rtol=0)


def test_trained_layers_counts_the_pretrained_ones(base):
    layers = load_model(base, NAMES, trained_layers=1)[0].base_model.layers
    assert [layer.attn.Wo.weight.requires_grad for layer in layers] == [False, True, True]


def test_short_texts_are_not_called_unreadable(base, caplog):
    load_model(base, NAMES, texts=["great", "so dull"])
    assert "cannot read" not in caplog.text


def test_a_comparison_in_format_1_goes_on_without_a_prompt(base, tmp_path):
    def calibration_errors(folder, seeds, **settings):
        runs = compare(toy_frame(200), tmp_path / folder, model=base, max_steps=2, seeds=seeds, **settings)["runs"]
        return [run["scores"]["validation"]["calibration_error"] for run in runs]

    calibration_errors("old", 0)
    path = tmp_path / "old/results.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 1}))
    assert calibration_errors("old", 1) == calibration_errors("plain", 1, prompt="none") != calibration_errors("new", 1)


def test_a_checkpoint_in_format_1_goes_on_without_a_prompt(base, tmp_path):
    settings = {"model": base, "max_steps": 4, "save_steps": 2, "save_total_limit": 2}
    train(toy_frame(100), tmp_path / "first", prompt="none", **settings)
    state = tmp_path / "first/checkpoint-2/method.json"
    state.write_text(json.dumps({"method": "probe", "format_version": 1}))
    train(toy_frame(100), tmp_path / "second", resume_from_checkpoint=state.parent, **settings)
    assert TextClassifier.load(str(tmp_path / "second")).model.config.num_hidden_layers == 2
