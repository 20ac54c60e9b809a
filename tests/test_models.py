import gzip
import json
import shutil
from pathlib import Path

import evaluate
import numpy as np
import onnxruntime
import pytest
import torch
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer, pipeline

from hf_noisysent import InputError, TextClassifier, load_labelled_file
from hf_noisysent.metrics.classification import Classification
from hf_noisysent.models.encoder.distilbert import as_bert
from hf_noisysent.models.encoder.prompt import OPINION_PROMPT, TOPIC_PROMPT, add_prompt, default_prompt
from hf_noisysent.models.loading import load_model
from hf_noisysent.models.netab.tokenizer import build_word_tokenizer, frequent_words
from hf_noisysent.models.netab.vectors import load_vectors

from toys import WORDS, run_python, tiny_tokenizer

ODD_TEXTS = ["", "ok", "😀", "the food was great " * 2500, "so very awful"]
FIXTURE = Path(__file__).parent / "fixtures" / "netab_format_1"


@pytest.fixture(scope="module")
def prompted(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("prompted")
    for part in load_model(encoder, ["negative", "positive"]):
        part.save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("raw", "split"),
    [("Don't!", "do n't !"), ("It\u2019s \u201cfine\u201d, can't", "it 's `` fine '' , ca n't"), ("I`d", "i 'd")],
)
def test_raw_and_tokenised_text_read_alike(raw, split, encoder):
    words = build_word_tokenizer(frequent_words([split], 1))
    assert words.tokenize(raw) == words.tokenize(split) == split.replace("``", '"').replace("''", '"').split()
    backend = load_vectors(encoder, []).tokenizer.backend_tokenizer
    pieces = [backend.pre_tokenizer.pre_tokenize_str(backend.normalizer.normalize_str(text)) for text in (raw, split)]
    assert [piece for piece, _ in pieces[0]] == [piece for piece, _ in pieces[1]]


@pytest.mark.parametrize("header", ["", "5 2\n"])
def test_vector_files(tmp_path, header):
    lines = "Good 9 9\ngood 1 2 \nexcellent 2 4\nzq9 7 7\nat name@x 5 5\n\nParis 3 6\n"
    (tmp_path / "v.txt.gz").write_bytes(gzip.compress((header + lines).encode()))
    tokenizer, table = load_vectors(str(tmp_path / "v.txt.gz"), ["good blorp", "blorp"])
    assert set(tokenizer.get_vocab()) == {"[PAD]", "[UNK]", "good", "excellent", "paris", "blorp"}
    vectors = table[tokenizer("good excellent Paris")["input_ids"]]
    torch.testing.assert_close(vectors / vectors[0, 0], torch.tensor([[1.0, 2], [2, 4], [3, 6]]))
    (tmp_path / "bad.txt").write_text("good 1 2\nbad 1\n")
    with pytest.raises(InputError, match="line 2"):
        load_vectors(str(tmp_path / "bad.txt"), [])


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_prediction_depends_only_on_its_text(trained, side):
    classifier = TextClassifier.load(str(trained))
    together = classifier.probabilities(ODD_TEXTS)
    np.testing.assert_allclose(
        np.concatenate([classifier.probabilities([text]) for text in ODD_TEXTS]), together, atol=1e-6
    )
    classify = pipeline(
        "text-classification", str(trained), tokenizer=AutoTokenizer.from_pretrained(trained, padding_side=side)
    )
    for size in (1, 5):
        scores = [answer["score"] for answer in classify(ODD_TEXTS, batch_size=size)]
        np.testing.assert_allclose(scores, together.max(1), atol=1e-6)


WITHOUT_THE_PACKAGE = """
import json, shutil, sys
sys.modules["hf_noisysent"] = None
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer, pipeline

for kind in (AutoModelForSequenceClassification, AutoTokenizer):
    kind.from_pretrained("first", trust_remote_code=True).save_pretrained("second")
shutil.rmtree("first")
shutil.move("second", "moved")
assert type(AutoModel.from_pretrained("moved", trust_remote_code=True)).__name__ == "NetAbModel"
answers = pipeline("text-classification", "moved", trust_remote_code=True)(["great", "awful"])
print(json.dumps([answers, pipeline("text-classification", sys.argv[1])("great")]))
"""


def test_saved_models_need_nothing_of_ours(trained, prompted, tmp_path, hub):
    shutil.copytree(trained, tmp_path / "first")
    netab, encoder = json.loads(run_python("-c", WITHOUT_THE_PACKAGE, prompted, cwd=tmp_path, env=hub.env).stdout)
    assert [answer["label"] for answer in netab] == ["positive", "negative"]
    assert netab == pipeline("text-classification", str(trained))(["great", "awful"])
    assert encoder[0]["score"] == pytest.approx(
        TextClassifier.load(str(prompted)).probabilities(["great"]).max(), abs=0.02
    )
    first, moved = (AutoModelForSequenceClassification.from_pretrained(path) for path in (trained, tmp_path / "moved"))
    torch.testing.assert_close(first.state_dict(), moved.state_dict(), atol=0, rtol=0)
    torch.testing.assert_close(
        AutoModel.from_pretrained(trained).state_dict(), first.netab.state_dict(), atol=0, rtol=0
    )


def test_format_1_still_opens():
    expected = json.loads((FIXTURE / "expected.json").read_text())
    np.testing.assert_allclose(
        TextClassifier.load(str(FIXTURE)).probabilities(expected), list(expected.values()), atol=1e-5
    )


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "netab", "format_version": 99}')
    with pytest.raises(ValueError, match="Upgrade"):
        AutoConfig.from_pretrained(tmp_path)


def test_a_new_head_on_a_saved_body_is_initialised(trained):
    model = AutoModelForSequenceClassification.from_pretrained(
        trained, id2label=dict(enumerate("abcd")), ignore_mismatched_sizes=True
    )
    matrices = model(torch.tensor([[3, 4]]), output_transition=True).log_transition.exp()
    assert matrices[0].diagonal().tolist() == pytest.approx([0.9] * 4, abs=0.03)


def test_the_evaluator_scores_it(trained, reviews):
    scores = evaluate.evaluator("text-classification").compute(
        str(trained), load_labelled_file(reviews), metric=Classification(), label_mapping={"negative": 0, "positive": 1}
    )
    assert scores["accuracy"] > 0.95


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert"])
def test_the_head_reads_the_blank_of_the_unchanged_sentence(kind):
    torch.manual_seed(0)
    sizes = {
        "vocab_size": len(WORDS),
        "hidden_size": 12,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "pad_token_id": 0,
    }
    model = AutoModelForSequenceClassification.from_config(
        AutoConfig.for_model(kind, initializer_range=0.3, **sizes)
    ).eval()
    ids = tiny_tokenizer()('The reviews were [MASK]: "so great"', return_tensors="pt")["input_ids"]
    blank = model.base_model(ids).last_hidden_state[0, 4].detach()
    model = as_bert(model) if kind == "distilbert" else model
    classifier = TextClassifier(model, add_prompt(model, tiny_tokenizer(), OPINION_PROMPT))
    moved = model.base_model(**classifier.tokenizer("so great", return_tensors="pt")).last_hidden_state[0, 0]
    torch.testing.assert_close(moved.detach(), blank, atol=1e-3, rtol=0)


def test_the_prompt_follows_the_class_names():
    assert default_prompt(["1", "5"]) == default_prompt(["very_negative", "OK"]) == OPINION_PROMPT
    assert default_prompt(["sports", "politics"]) == TOPIC_PROMPT


@pytest.mark.parametrize("model", ["trained", "prompted"])
def test_onnx_gives_the_same_answers_at_any_shape(model, request, cli, tmp_path):
    folder = request.getfixturevalue(model)
    cli("export", folder, "--output", tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["labels"]) == ["negative", "positive"]
    assert b"site-packages" not in (tmp_path / "model.onnx").read_bytes()
    classifier = TextClassifier.load(str(folder))
    for texts in (ODD_TEXTS, ["great"], [""]):
        encodings = Tokenizer.from_str(metadata["tokenizer"]).encode_batch(texts)
        inputs = {"input_ids": [e.ids for e in encodings], "attention_mask": [e.attention_mask for e in encodings]}
        (logits,) = session.run(None, {name: np.array(values, np.int64) for name, values in inputs.items()})
        expected = classifier.model(**classifier.tokenize(texts).batch(range(len(texts)))).logits.detach()
        np.testing.assert_allclose(torch.tensor(logits).softmax(1), expected.softmax(1), atol=1e-4)
