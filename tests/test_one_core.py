"""A script gets what the command gets, and neither depends on accidents of the file."""

import inspect
import json

import numpy as np
import pandas as pd
import pytest
import torch
from filelock import FileLock
from transformers import (
    AutoConfig,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    pipeline,
)

from hf_noisysent import (
    InputError,
    NoisyLabelArguments,
    NoisyLabelTrainer,
    TextClassifier,
    audit_labels,
    load_labelled_file,
    load_model,
    train,
)
from hf_noisysent.data.splits import inseparable_clusters
from hf_noisysent.training.storage import without_local_paths

from toys import WORDS, run_python, tiny_model, tiny_tokenizer, toy_dataset, toy_frame, toy_trainer

NAMES, TEST = ["negative", "positive"], toy_frame(200, seed=1)
GROUPED = toy_frame(400).sort_values("label").assign(review=np.arange(400) // 4)
CNN = {"model": "textcnn", "vectors": "random", "max_steps": 4}
PLANTED = toy_frame(300)
PLANTED.loc[[7, 70, 170], "label"] = PLANTED["label"].map({"positive": "negative", "negative": "positive"})


def script_trainer(folder, model, tokenizer, rows, **settings):
    rows = rows.map(lambda batch: tokenizer(batch["text"], truncation=True), batched=True)
    args = NoisyLabelArguments.tuned(model, rows, str(folder), disable_tqdm=True, **settings)
    return NoisyLabelTrainer(model, args, train_dataset=rows, processing_class=tokenizer)


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    """A masked language model whose blank tells the classes apart, as a real one's does."""
    folder, config = tmp_path_factory.mktemp("pretrained"), tiny_model("bert").config
    torch.manual_seed(0)
    model, tokenizer, frame = AutoModelForMaskedLM.from_config(config), tiny_tokenizer(), toy_frame(400, seed=5)
    inputs = tokenizer(
        [f'the reviews were [MASK]: "{text}"' for text in frame["text"]], padding=True, return_tensors="pt"
    )
    words = torch.tensor([WORDS.index("great" if label == "positive" else "awful") for label in frame["label"]])
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(80):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(**inputs).logits[:, 4], words).backward()
        optimizer.step()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def test_the_finished_probe_is_right_and_a_script_gets_the_same(pretrained, tmp_path, cli):
    GROUPED.to_csv(tmp_path / "rows.csv", index=False)
    TEST.to_csv(tmp_path / "test.csv", index=False)
    flags = ["--group-column", "review", "--validation-share", 0, "--test-data", tmp_path / "test.csv"]
    _, log = cli("train", tmp_path / "rows.csv", "--output-dir", tmp_path / "out", "--model", pretrained, *flags)
    saved, card = TextClassifier.load(str(tmp_path / "out")), (tmp_path / "out/README.md").read_text()
    accuracy = (np.array(saved.predict(TEST["text"])) == TEST["label"]).mean()
    assert accuracy > 0.85
    assert json.loads((tmp_path / "out/metrics.json").read_text())["test"]["accuracy"] == pytest.approx(
        accuracy, abs=0.011
    )
    assert "no fine-tuning" in log
    assert "it/s" not in log
    assert "learning rate" not in card
    assert all(
        row in card for row in ("| steps | none", "| prompt | The reviews were", "| 64, the prompt's", "| test.csv |")
    )

    rows = load_labelled_file(GROUPED, group_column="review")
    trainer = script_trainer(tmp_path, *load_model(pretrained, NAMES), rows, method_kwargs={"fine_tune": False})
    assert trainer.train().global_step == 0
    np.testing.assert_allclose(trainer.model.classifier.weight.data, saved.model.classifier.weight.data, atol=1e-4)


def test_a_trainer_runs_its_steps_on_inherited_labels(pretrained, tmp_path):
    rows = load_labelled_file(GROUPED, group_column="review")
    trainer = script_trainer(tmp_path, *load_model(pretrained, NAMES), rows, num_train_epochs=2)
    assert trainer.train().global_step == 26
    assert (trainer.predict(trainer.train_dataset).predictions.argmax(1) == rows["label"]).mean() > 0.85


@pytest.mark.parametrize(
    ("settings", "takes_steps"),
    [
        ({"seed": 1, "smoothing": 0}, False),
        ({"corrections": GROUPED[:2].assign(row=[0, 1], decision="change", new_label="positive")}, False),
        ({"learning_rate": 1e-4}, True),
        ({"smoothing": 0.1}, True),
        ({"class_weights": "balanced"}, True),
        ({"prompt": "none"}, True),
    ],
)
def test_the_plan_follows_the_settings_and_not_two_corrections(encoder, tmp_path, settings, takes_steps):
    train(GROUPED, tmp_path, model=encoder, group_column="review", **settings)
    assert ("| steps | none" not in (tmp_path / "README.md").read_text()) == takes_steps


def test_a_setting_that_cannot_take_effect_is_refused(encoder, tmp_path):
    settings = {"method_kwargs": {"fine_tune": False}, "learning_rate": 1e-3}
    with pytest.raises(InputError, match="learning_rate would have no effect"):
        train(GROUPED, tmp_path, model=encoder, **settings)
    with pytest.raises(InputError, match="learning_rate would have no effect"):
        toy_trainer(tmp_path, tiny_model("bert"), toy_dataset(8), **settings)


def test_order_repeats_and_a_column_called_group_change_nothing(encoder, tmp_path):
    once = PLANTED.drop_duplicates("text")
    others = [once.sort_values("label"), pd.concat([once] * 3), once.assign(Group=once["label"], group=1)]
    train(once, tmp_path / "once", model=encoder, max_steps=3)
    scores = audit_labels(once, model=encoder).table.groupby("text")["score"].max()
    for number, frame in enumerate(frame.reset_index(drop=True) for frame in others):
        train(frame, tmp_path / str(number), model=encoder, max_steps=3)
        assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in ("once", str(number))}) == 1
        assert audit_labels(frame, model=encoder).table.groupby("text")["score"].max().equals(scores)


def test_greetings_and_common_sentences_do_not_chain_rows_together():
    random = np.random.default_rng(0)
    opening, closing = random.integers(60, size=(2, 300))
    tickets = [
        f"Hello, this is customer {a:03} writing again about my open account. {text} "
        f"Handled at the Example Corporation help desk by our agent {b:03}."
        for a, text, b in zip(opening, PLANTED["text"], closing, strict=True)
    ]
    assert np.bincount(inseparable_clusters(pd.Series(tickets), None, np.arange(300))).max() <= 20
    groups, texts = np.arange(300) // 3, PLANTED["text"].mask(np.arange(300) % 3 == 0, "Thanks.")
    np.testing.assert_array_equal(inseparable_clusters(texts, groups, np.arange(300)), groups)


def test_signs_and_emoticons_are_not_conflicting_copies(encoder):
    frame = pd.DataFrame({"text": ["up +5%", "up -5%", "ok :)", "ok :(", "OK  :("], "label": [*"ababa"]})
    assert audit_labels(frame, model=encoder).conflicts == [[3, 4]]


@pytest.mark.parametrize("method", ["probe", "ce"])
@pytest.mark.parametrize("trains_first", [False, True])
def test_a_trainer_audits_its_rows_as_the_command_does(encoder, tmp_path, method, trains_first):
    rows = load_labelled_file(PLANTED).add_column("ticket", range(1000, 1300))
    trainer = script_trainer(tmp_path, *load_model(encoder, NAMES), rows, method=method, learning_rate=0.01)
    if trains_first:
        trainer.train()
    audit = trainer.audit()
    assert set(audit.table.query("flagged")["ticket"]) == {1007, 1070, 1170}
    pd.testing.assert_frame_equal(audit.table.drop(columns="ticket"), audit_labels(PLANTED, model=encoder).table)
    audit.save_report(tmp_path / "audit.html")


def test_a_trained_cnn_audits_rows_that_have_lost_their_text(tmp_path):
    model, tokenizer = load_model("netab", NAMES, vectors="random", texts=PLANTED["text"])
    trainer = script_trainer(tmp_path, model, tokenizer, load_labelled_file(PLANTED), max_steps=3)
    trainer.train_dataset = trainer.train_dataset.remove_columns("text")
    trainer.train()
    assert set(trainer.audit().table["text"][:3]) == set(PLANTED["text"][[7, 70, 170]])


def test_class_names_come_from_the_data(encoder, tmp_path):
    model = AutoModelForSequenceClassification.from_pretrained(encoder, num_labels=2)
    rows = load_labelled_file(PLANTED.replace({"negative": 0, "positive": 1}))
    script_trainer(tmp_path, model, tiny_tokenizer(), rows).save_model()
    assert TextClassifier.load(str(tmp_path)).label_names == ["0", "1"]


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert", "modernbert"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_prompted_model_fails_visibly_with_the_base_tokenizer(tmp_path, kind, dtype):
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 2, "pad_token_id": 0}
    base = AutoModelForMaskedLM.from_config(AutoConfig.for_model(kind, vocab_size=len(WORDS), **sizes))
    for part in (base, tiny_tokenizer()):
        part.save_pretrained(tmp_path / "base")
    train(PLANTED, tmp_path / "out", model=tmp_path / "base", max_steps=2, freeze_embeddings=False)
    model = AutoModelForSequenceClassification.from_pretrained(tmp_path / "out", dtype=dtype)
    assert type(model).__module__.startswith("transformers.")
    assert all(weight.isfinite().all() for weight in model.parameters())
    for tokenizer, works in ((AutoTokenizer.from_pretrained(tmp_path / "out"), True), (tiny_tokenizer(), False)):
        answers = pipeline("text-classification", model, tokenizer=tokenizer)(["great [CLS] food", ""], batch_size=2)
        assert [np.isfinite(answer["score"]) for answer in answers] == [works] * 2
    with pytest.raises(InputError, match="not the base model's"):
        TextClassifier(model, tiny_tokenizer()).predict(["great"])
    with pytest.raises(InputError, match="not the base model's"):
        toy_trainer(tmp_path, model, toy_dataset(8)).train()


def test_a_pair_of_texts_keeps_its_boundary(encoder):
    _, tokenizer = load_model(encoder, NAMES)
    assert "great [SEP] awful" in tokenizer.decode(tokenizer("great", "awful")["input_ids"])


def test_left_padding_changes_no_prediction():
    torch.manual_seed(0)
    config = AutoConfig.for_model("xlnet", vocab_size=len(WORDS), d_model=8, n_layer=1, n_head=2, initializer_range=0.5)
    model, tokenizer = AutoModelForSequenceClassification.from_config(config).eval(), tiny_tokenizer()
    tokenizer.padding_side, texts = "left", ["great", "so very awful food", "dull"]
    alone = torch.cat([model(torch.tensor([tokenizer(text)["input_ids"]])).logits for text in texts]).softmax(1)
    np.testing.assert_allclose(TextClassifier(model, tokenizer).probabilities(texts), alone.detach(), atol=0.02)


def test_a_classifier_takes_blanks_and_refuses_a_table(trained):
    classifier = TextClassifier.load(str(trained))
    assert classifier.predict(pd.Series(["great", None, np.nan, 5])) == classifier.predict(["great", "", "", "5"])
    for table in (TEST, load_labelled_file(TEST), TEST.to_dict("list")):
        with pytest.raises(InputError, match="not the whole table"):
            classifier.predict(table)


def test_importing_patches_nothing_in_accelerate():
    run_python("-c", "import accelerate.optimizer as o; v = dict(vars(o)); import hf_noisysent; assert vars(o) == v")


def test_each_private_override_still_overrides_something():
    for kind in NoisyLabelTrainer.__mro__[: NoisyLabelTrainer.__mro__.index(Trainer)]:
        for name, method in vars(kind).items():
            if inspect.isfunction(method) and name.startswith("_") and not name.startswith("__"):
                assert len(inspect.signature(method).parameters) == len(
                    inspect.signature(getattr(Trainer, name)).parameters
                )


@pytest.mark.parametrize(
    "changed",
    [
        PLANTED.replace({"positive": "a", "negative": "b"}),
        toy_frame(330),
        PLANTED.assign(label=PLANTED["label"][::-1].to_numpy()),
    ],
    ids=["renamed", "added", "relabelled"],
)
def test_resuming_with_other_data_is_refused(tmp_path, changed):
    train(PLANTED, tmp_path / "first", save_steps=2, **CNN)
    with pytest.raises(InputError, match="made with other data"):
        train(changed, tmp_path / "second", resume_from_checkpoint=str(tmp_path / "first/checkpoint-4"), **CNN)


@pytest.mark.parametrize("fault", ["a bad setting", "an interruption"])
def test_a_failed_overwrite_leaves_the_folder_as_it_was(tmp_path, monkeypatch, fault):
    def interrupt(*_):
        raise KeyboardInterrupt

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    train(PLANTED, tmp_path, **CNN | ({"save_steps": 2} if fault == "a bad setting" else {}))
    before, settings = files(), {"class_weights": [1]} if fault == "a bad setting" else {"save_strategy": "no"}
    monkeypatch.setattr(NoisyLabelTrainer, "model_card", interrupt)
    with pytest.raises((InputError, KeyboardInterrupt)):
        train(TEST, tmp_path, overwrite_output_dir=True, **CNN | settings)
    assert files() == before


def test_resuming_another_folders_run_spares_the_one_in_this_folder(tmp_path):
    train(PLANTED, tmp_path / "first", save_steps=2, **CNN)
    (tmp_path / "second/checkpoint-2").mkdir(parents=True)
    with pytest.raises(InputError, match="unfinished run"):
        train(PLANTED, tmp_path / "second", resume_from_checkpoint=str(tmp_path / "first/checkpoint-4"), **CNN)


def test_a_saved_model_can_be_trained_further_on_longer_texts_and_audited(encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    train(TEST, "~/saved", model=encoder, max_tokens=16, max_steps=1)
    assert TextClassifier.load("~/saved").tokenizer.model_max_length == 16
    model, tokenizer = load_model("~/saved", NAMES, max_tokens=30)
    assert tokenizer.model_max_length == 30
    rows = load_labelled_file(TEST).map(lambda batch: tokenizer(batch["text"]), batched=True)
    args = NoisyLabelArguments(tmp_path / "more", method="ce", max_steps=1)
    trainer = NoisyLabelTrainer(model, args, train_dataset=rows, processing_class=tokenizer)
    trainer.train()
    assert len(trainer.audit().table) == len(TEST)


@pytest.mark.parametrize("kind", [{"num_labels": 1}, {"problem_type": "multi_label_classification"}])
def test_other_kinds_of_head_are_refused(encoder, tmp_path, kind):
    AutoModelForSequenceClassification.from_pretrained(encoder, **kind).save_pretrained(tmp_path)
    tiny_tokenizer().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="not a single-label"):
        TextClassifier.load(str(tmp_path))


def test_two_runs_cannot_share_a_folder(tmp_path):
    with FileLock(tmp_path / ".training.lock"), pytest.raises(InputError, match="Another run"):
        train(PLANTED, tmp_path, **CNN)


def test_a_pushed_checkpoint_names_no_folder(tmp_path):
    state = tmp_path / "trainer_state.json"
    state.write_text(json.dumps({"best_model_checkpoint": str(tmp_path / "checkpoint-2")}))
    assert json.loads(without_local_paths(state)) == {"best_model_checkpoint": "checkpoint-2"}
