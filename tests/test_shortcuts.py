"""Each fast path against the plain one."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer, RobertaTokenizer

from hf_noisysent import NetAbConfig, NetAbForSequenceClassification, TextClassifier
from hf_noisysent.models.encoder.layers import summarise_layers
from hf_noisysent.models.encoder.shortcuts import AFTER_ATTENTION, can_take_shortcuts, shortcuts
from hf_noisysent.models.encoding import MIN_TEXTS_BY_WORDS
from hf_noisysent.models.loading import load_model
from hf_noisysent.models.netab.tokenizer import WORD_BY_WORD, adapt_subword_tokenizer, build_word_tokenizer
from hf_noisysent.models.tokens import tokenize

from toys import toy_frame

PIECES = [
    "do",
    "good",
    "bad",
    "n't",
    "N\u2019T",
    "n`t",
    "n",
    "'s",
    "'",
    "``",
    " ",
    " ",
    " ",
    "\t",
    "\n",
    "\u0301",
    "好",
    "!",
    "[PAD]",
    "<mask>",
    "\u00a0",
]


def small_encoder(kind, layers=2):
    torch.manual_seed(0)
    inner = {"hidden_dim" if kind == "distilbert" else "intermediate_size": 16}
    shape = {"vocab_size": 30, "hidden_size": 8, "num_hidden_layers": layers, "num_attention_heads": 2} | inner
    config = AutoConfig.for_model(kind, initializer_range=0.5, **shape)
    return AutoModelForSequenceClassification.from_config(config).double().eval()


def padded_inputs():
    mask = torch.arange(7) < torch.tensor([7, 3, 5])[:, None]
    return {"input_ids": torch.randint(3, 30, (3, 7)), "attention_mask": mask.long()}


@pytest.mark.parametrize("kind", AFTER_ATTENTION)
def test_shortcuts_keep_logits_and_gradients(kind):
    model, inputs = small_encoder(kind), padded_inputs()

    def results():
        logits = model(**inputs).logits
        return logits, torch.autograd.grad(logits.square().sum(), model.parameters(), materialize_grads=True)

    assert can_take_shortcuts(model)
    with shortcuts(model):
        fast = results()
        assert model.base_model(**inputs).last_hidden_state.shape[1] == 1
    assert model.base_model(**inputs).last_hidden_state.shape[1] == 7
    torch.testing.assert_close(fast, results())


@pytest.mark.parametrize("kind", AFTER_ATTENTION)
def test_a_large_batch_keeps_less_for_the_backward_pass_and_gets_the_same_gradients(kind, monkeypatch):
    model, inputs = small_encoder(kind, layers=8).train(), padded_inputs()

    def step():
        torch.manual_seed(0)
        sizes = []
        with shortcuts(model):
            with torch.autograd.graph.saved_tensors_hooks(lambda t: (sizes.append(t.numel()), t)[1], lambda t: t):
                loss = model(**inputs).logits.square().sum()
            return sum(sizes), torch.autograd.grad(loss, model.parameters(), materialize_grads=True)

    all_kept, expected = step()
    monkeypatch.setattr("hf_noisysent.models.encoder.shortcuts.KEPT_STATES", 2 * inputs["input_ids"].numel() * 8)
    kept, gradients = step()
    assert kept < all_kept / 2
    torch.testing.assert_close(gradients, expected)
    assert not any("forward" in vars(module) for module in model.modules())


def test_shortcuts_drop_out_as_much_as_the_stock_layers_and_leave_no_trace():
    model = small_encoder("bert").train()
    inputs = {name: values[:1].expand(4000, -1) for name, values in padded_inputs().items()}
    with shortcuts(model):
        fast = model(**inputs).logits
    torch.testing.assert_close(fast.std(0), model(**inputs).logits.std(0), rtol=0.1, atol=0)
    assert model.config._attn_implementation == "sdpa"
    assert torch.equal(*(model.eval()(**inputs).logits for _ in range(2)))


def test_summaries_are_the_heads_input_and_pooled_layers():
    model, inputs = small_encoder("bert", layers=6), padded_inputs()
    views = summarise_layers(model, inputs)[1, :3]
    alone = model.bert(inputs["input_ids"][1:2, :3], output_hidden_states=True)
    expected = [alone.pooler_output[0], alone.hidden_states[6][0].mean(0), alone.hidden_states[4][0].mean(0)]
    torch.testing.assert_close(views, torch.stack(expected).float())
    assert not model.config.output_hidden_states


@pytest.fixture(scope="module", params=["words", "pieces", "bytes"])
def cnn_tokenizer(request, encoder):
    if request.param == "words":
        return build_word_tokenizer(["do", "n't", "good", "'s", "好"])
    if request.param == "bytes":
        source = RobertaTokenizer().train_new_from_iterator(["do good don't it's bad"] * 9, 300, show_progress=False)
        return adapt_subword_tokenizer(source)
    return adapt_subword_tokenizer(AutoTokenizer.from_pretrained(encoder))


@settings(max_examples=300)
@given(texts=st.lists(st.lists(st.sampled_from(PIECES)).map("".join), min_size=1, max_size=8), limit=st.integers(1, 9))
def test_reading_word_by_word_gives_the_same_ids(cnn_tokenizer, texts, limit):
    assert cnn_tokenizer.init_kwargs[WORD_BY_WORD]
    ids = tokenize(cnn_tokenizer, texts + [""] * MIN_TEXTS_BY_WORDS, limit).to_pylist()
    assert ids[: len(texts)] == cnn_tokenizer(texts, truncation=True, max_length=limit)["input_ids"]


def test_folded_filters_give_the_models_probabilities(cnn_tokenizer):
    torch.manual_seed(0)
    model = NetAbForSequenceClassification(NetAbConfig(vocab_size=len(cnn_tokenizer), embedding_size=8)).eval()
    classifier = TextClassifier(model, cnn_tokenizer)
    for texts in (["good", ""], ["", ""], ["do n't", *toy_frame(40)["text"]]):
        inputs = cnn_tokenizer([*texts, "good"], padding=True, return_tensors="pt")
        expected = model(**inputs).logits.softmax(1).detach()[:-1]
        np.testing.assert_allclose(classifier.probabilities(texts), expected, atol=1e-6)


def test_folded_filters_follow_the_weights_and_survive_inference_mode(cnn_tokenizer):
    model = NetAbForSequenceClassification(NetAbConfig(vocab_size=len(cnn_tokenizer), embedding_size=8))
    classifier = TextClassifier(model, cnn_tokenizer)
    with torch.inference_mode():
        classifier.predict(["good"])
    classifier.predict(["do n't"])
    model.netab.encoder.reset_parameters()
    np.testing.assert_equal(*(c.probabilities(["good"]) for c in (classifier, TextClassifier(model, cnn_tokenizer))))


def test_left_truncation_does_not_depend_on_the_number_of_texts():
    tokenizer = build_word_tokenizer("abcd")
    tokenizer.truncation_side = "left"
    assert tokenize(tokenizer, ["a b c d"] * MIN_TEXTS_BY_WORDS, 2)[0].as_py() == [4, 5]


def test_a_vocabularys_runs_of_spaces_do_not_split_words():
    source = RobertaTokenizer().train_new_from_iterator(["a good film"] * 9, 300, show_progress=False)
    source.add_tokens(["  "])
    assert adapt_subword_tokenizer(source).tokenize("Good film") == source.tokenize(" good film")


def test_threads_can_share_a_classifier(encoder):
    classifier = TextClassifier(*load_model(encoder, ["a", "b"]))
    texts = [list(toy_frame(size)["text"]) for size in range(2, 60)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(
            list(pool.map(classifier.probabilities, texts)), [*map(classifier.probabilities, texts)]
        )


def test_summaries_pass_through_an_adapters_virtual_tokens():
    from peft import PromptTuningConfig, get_peft_model

    model = get_peft_model(small_encoder("bert"), PromptTuningConfig(task_type="SEQ_CLS", num_virtual_tokens=3)).eval()
    inputs = padded_inputs()
    first = summarise_layers(model, inputs)[:, 0].double()
    torch.testing.assert_close(model.base_model.classifier(first), model(**inputs).logits, atol=1e-5, rtol=0)


def test_long_texts_are_read_alike():
    model, mask = small_encoder("bert"), torch.arange(150) < torch.tensor([150, 20])[:, None]
    inputs = {"input_ids": torch.randint(3, 30, mask.shape), "attention_mask": mask.long()}
    with torch.no_grad(), shortcuts(model):
        fast = model(**inputs).logits
    torch.testing.assert_close(fast, model(**inputs).logits)
