"""The encoder, the rows and the precision that a run chooses for itself."""

import copy
import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import BertForSequenceClassification

from hf_noisysent import InputError, TextClassifier, audit_labels, compare, load_model, train
from hf_noisysent.estimation.learning_curve import doubling_gain, entry_sizes
from hf_noisysent.estimation.ridge import Probe, contrasts
from hf_noisysent.features.reading import FeatureReader, Texts
from hf_noisysent.models.encoder import choice
from hf_noisysent.models.encoder.int8 import Int8Layers, gains_from_int8
from hf_noisysent.models.options import ModelOptions
from hf_noisysent.workflows import row_budget

from toys import bert_config, tiny_tokenizer, toy_frame

RANDOM_CNN = ["--model", "netab", "--vectors", "random"]
ENGLISH = ["The battery lasts all day.", "My card has not arrived yet", "lol gonna b late 2nite", "Where is my refund?"]
GERMAN = ["Das Essen war leider kalt und die Bedienung unfreundlich.", "Schnelle Lieferung, ich bin sehr zufrieden."]
SENTIMENTS, PROBE = ["negative", "positive"], {"method_kwargs": {"fine_tune": False}}
MULTILINGUAL = "paraphrase-multilingual-MiniLM-L12-v2"
TEST = toy_frame(200, seed=1)


@pytest.mark.parametrize(
    ("names", "texts", "preset", "prompt", "expected"),
    [
        (SENTIMENTS, ENGLISH, "balanced", None, "roberta-base"),
        (["1", "2", "3", "4", "5"], ENGLISH, "best", None, "roberta-large"),
        (["1 star", "2 star", "3 star"], ENGLISH, "balanced", None, "roberta-base"),
        (["1 out of 5", "4 out of 5"], ENGLISH, "balanced", None, "roberta-base"),
        (["pos_terminal", "billing", "delivery"], ENGLISH, "balanced", None, "all-mpnet-base-v2"),
        (SENTIMENTS, ENGLISH * 20 + GERMAN, "balanced", None, "roberta-base"),
        (["billing", "delivery"], ENGLISH, "balanced", None, "all-mpnet-base-v2"),
        (["101", "205", "310"], ENGLISH, "balanced", None, "all-mpnet-base-v2"),
        (["0.5", "4/5", "10", "-1"], ENGLISH, "balanced", None, "roberta-base"),
        (["Strongly disagree", "Disagree", "Agree", "Strongly agree"], ENGLISH, "balanced", None, "roberta-base"),
        (["Very_Dissatisfied", "satisfied"], ENGLISH, "balanced", None, "roberta-base"),
        (SENTIMENTS, ["ok", "love it", "meh", "not bad", "nice"] * 50 + GERMAN * 8, "balanced", None, "roberta-base"),
        (SENTIMENTS, ["Muy bueno", "No funciona", "Me encanta"] * 9, "fast", None, MULTILINGUAL),
        (SENTIMENTS, [ENGLISH[0], GERMAN[0]] * 500, "fast", None, MULTILINGUAL),
        ([str(code) for code in range(77)], ENGLISH, "balanced", None, "all-mpnet-base-v2"),
        (["billing", "delivery"], ENGLISH, "balanced", "About {mask}: {text}", "roberta-base"),
        (SENTIMENTS, ENGLISH + GERMAN, "balanced", None, "xlm-roberta-base"),
        (
            ["Négatif", "pozytywny", "好评", "position", "neutron", "other"],
            GERMAN,
            "balanced",
            None,
            "xlm-roberta-base",
        ),
        (["position", "neutron"], GERMAN, "balanced", None, MULTILINGUAL),
        (SENTIMENTS, GERMAN, "best", None, "xlm-roberta-large"),
        (["a", "b"], ["อาหารอร่อยมาก", "这家餐厅的服务很差"], "balanced", None, MULTILINGUAL),
        (SENTIMENTS, GERMAN, "balanced", "Das war {mask}: {text}", "xlm-roberta-base"),
    ],
)
def test_the_encoder_suits_the_data(names, texts, preset, prompt, expected):
    chosen = choice.with_chosen_encoder(ModelOptions(prompt=prompt), names, pd.Series(texts), preset)
    assert chosen.model.partition("/")[2] == expected


@pytest.fixture
def local_encoders(encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in choice.ENCODERS["opinions"].values():
        shutil.copytree(encoder, name)


@pytest.mark.usefixtures("local_encoders")
def test_every_door_makes_the_same_choice_and_says_why(cli, reviews):
    _, log = cli("train", reviews, "--output-dir", "out", "--preset", "best")
    assert "Encoder: FacebookAI/roberta-large, because" in log
    assert "Expect about 1 min" in log
    assert "Encoder: FacebookAI/roberta-large" in cli("audit", reviews, "--output", "a.csv", "--preset", "best")[1]
    assert load_model("auto", SENTIMENTS, texts=ENGLISH)[0].config.name_or_path == "FacebookAI/roberta-base"
    with pytest.raises(InputError, match="fast, balanced or best"):
        audit_labels(reviews, preset="quick")


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        (["--vectors", "random"], "--vectors is not used"),
        ([*RANDOM_CNN, "--trained-layers", "2"], "--trained-layers is not used"),
        ([*RANDOM_CNN, "--prompt", "So {mask}: {text}"], "--prompt is not used"),
        ([*RANDOM_CNN, "--language", "de", "--neutral", "keep"], "without --sentences: --neutral, --language."),
    ],
)
@pytest.mark.usefixtures("local_encoders")
def test_a_flag_that_does_not_apply_is_named(flags, warning, cli, reviews):
    messages = cli("train", reviews, "--output-dir", "out", "--max-steps", "1", *flags)[1]
    assert warning in messages
    assert messages.lower().count("not used") == 1


def test_a_cnns_plan_gives_the_expected_time(cli, reviews, tmp_path):
    _, log = cli("train", reviews, "--output-dir", tmp_path, "--model", "netab", "--vectors", "random")
    assert "Expect about 1 min." in log


@pytest.mark.usefixtures("local_encoders")
def test_a_comparison_makes_that_choice_unless_it_began_with_roberta(encoder, monkeypatch):
    shutil.copytree(encoder, choice.TOPIC_ENCODER)
    topics = toy_frame(100).replace({"negative": "billing", "positive": "delivery"})

    def encoders(folder, seeds):
        return [run["model"].split("/")[-1] for run in compare(topics, folder, max_steps=1, seeds=seeds)["runs"]]

    assert set(encoders("new", 1)) == {"all-mpnet-base-v2"}
    with monkeypatch.context() as patch:
        patch.setattr(choice, "are_opinions", lambda names: True)
        begun = encoders("old", 1)
    assert encoders("old", 2) == 2 * begun == ["roberta-base"] * 4


@pytest.mark.usefixtures("local_encoders")
def test_a_very_large_audit_takes_a_small_encoder(cli, reviews, monkeypatch):
    monkeypatch.setattr("hf_noisysent.workflows.audit.BALANCED_CHARACTERS", 1000)
    assert "Encoder: sentence-transformers/all-MiniLM-L6-v2" in cli("audit", reviews, "--output", "a.csv")[1]


@pytest.mark.usefixtures("local_encoders")
def test_the_fast_preset_distils_to_a_cnn(tmp_path):
    metrics = train(toy_frame(600), "out", preset="fast", test_data=TEST)
    assert json.loads((tmp_path / "out/config.json").read_text())["model_type"] == "netab"
    teacher = train(toy_frame(600), "teacher", test_data=TEST)
    assert metrics["test"]["accuracy"] > teacher["test"]["accuracy"] - 0.05 > 0.5
    assert "--preset fast" in (tmp_path / "out/README.md").read_text()


def test_a_multilingual_student_takes_the_smaller_vectors(encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(encoder, choice.MULTILINGUAL_ENCODER)
    vectors = f"sentence-transformers/{MULTILINGUAL}"
    BertForSequenceClassification(bert_config(hidden_size=4)).save_pretrained(vectors)
    tiny_tokenizer().save_pretrained(vectors)
    frame = toy_frame(100).assign(text=lambda rows: " ".join(GERMAN) + " " + rows["text"])
    train(frame, "out", preset="fast", max_steps=2)
    assert json.loads((tmp_path / "out/config.json").read_text())["embedding_size"] == 4


@pytest.mark.usefixtures("local_encoders")
@pytest.mark.parametrize(
    "mistake", [{"vectors": "missing.txt"}, {"model_kwargs": {"x": 1}}, {"smoothing": 0.9}, {"class_weights": [1]}]
)
def test_a_bad_setting_is_refused_before_the_teacher_reads(mistake, monkeypatch):
    monkeypatch.setattr("hf_noisysent.features.reading.FeatureReader.read", None)
    with pytest.raises(InputError):
        train(toy_frame(100), "out", preset="fast", **mistake)


@pytest.mark.usefixtures("local_encoders", "small_budget")
def test_the_students_settings_leave_the_teachers_sample_alone(cli, monkeypatch):
    monkeypatch.setattr(row_budget.RowBudget, "affordable_rows", lambda *_: 300)
    toy_frame(1000).to_csv("rows.csv", index=False)
    flags = ["--max-steps", 2, "--max-tokens", 14, "--unlabelled-data", "rows.csv"]
    log = cli("train", "rows.csv", "--preset", "fast", *flags, "--output-dir", "out")[1]
    assert "Using 30" in log
    assert "the CNN gets 30" in log
    assert "The teacher is labelling 60" in log
    assert "the 14 tokens that FacebookAI/roberta-base reads" in log


def test_logging_and_saving_do_not_change_the_model(encoder, tmp_path):
    frame = toy_frame(200).assign(text=lambda rows: rows["text"] + ". " + rows["text"].str.capitalize() + " again.")
    plain, logged = (
        train(frame, tmp_path / str(len(more)), model=encoder, sentences=True, **more)
        for more in ({}, {"logging_steps": 1, "save_steps": 5})
    )
    assert plain == logged


def test_many_classes_do_not_starve_each_other():
    labels = np.arange(20_000) % 500
    assert set(np.bincount(labels[entry_sizes(labels, np.arange(len(labels))) < 2000])) == {16}


def test_samples_are_nested_and_keep_rare_classes():
    labels = np.repeat([0, 1, 2], [6000, 3960, 40])
    entries = entry_sizes(labels, np.random.default_rng(0).permutation(len(labels)))
    assert np.bincount(labels[entries < 1000]).tolist() == [600, 396, 40]
    labels[100:6000] = -1
    entries = entry_sizes(labels, np.arange(len(labels)))
    assert np.bincount(labels[entries < 4100] + 1).tolist() == [1025, 100, 3960, 40]


@pytest.mark.parametrize("flips", [0, 0.2])
def test_the_gain_from_doubling_falls_as_the_rows_grow(flips):
    def gain(rows):
        random = np.random.default_rng(0)
        truth = random.integers(2, size=rows)
        features = (random.normal(size=(rows, 100)) + 0.2 * truth[:, None]).astype(np.float32)
        targets = contrasts(torch.eye(2)[truth ^ (random.random(rows) < flips)])
        return doubling_gain(Probe(features, torch.arange(rows) * 10 // rows), targets, [0.3])

    assert gain(300) > 0.05 > row_budget.LEAST_GAIN > gain(20_000) > 0


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(row_budget, "PROBE_ROWS", 300)
    monkeypatch.setattr(row_budget, "TUNING_ROWS", 300)
    monkeypatch.setattr(row_budget, "LEAST_GAIN", 0.2)


@pytest.mark.usefixtures("small_budget")
def test_rows_that_add_little_are_left_out_whatever_the_order(encoder, tmp_path):
    frame, settings = toy_frame(3000).drop_duplicates("text"), {"model": encoder, "test_data": TEST}
    first, second = (
        train(rows, tmp_path / name, **settings, **PROBE) for name, rows in {"a": frame, "b": frame[::-1]}.items()
    )
    assert first == second
    assert first["train_rows"] < 700 < 1900 < first["rows_left_out"]
    assert f"| rows left out to save work | {first['rows_left_out']:,} |" in (tmp_path / "a/README.md").read_text()
    for number, wish in enumerate([{"all_rows": True} | PROBE, {"max_steps": 2}, {"preset": "fast", "subset": 900}]):
        assert train(frame, tmp_path / str(number), **settings, **wish)["rows_left_out"] == 0


@pytest.mark.usefixtures("small_budget")
def test_a_sample_keeps_the_checked_rows_and_the_shares_of_the_classes(encoder, tmp_path):
    frame = toy_frame(4000, shares=(0.98, 0.02)).drop_duplicates("text", ignore_index=True)
    guessed = frame.assign(label=frame["label"].sample(frac=1, random_state=0).to_numpy())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(row_budget, "LEAST_GAIN", 2.0)
        assert train(guessed, tmp_path / "guessed", model=encoder, **PROBE)["train_rows"] < 400
    assert TextClassifier.load(str(tmp_path / "guessed")).probabilities(TEST["text"])[:, 1].mean() < 0.04

    table = audit_labels(frame, model=encoder, seed=1).table.query("spot_check").assign(decision="keep")
    metrics = train(frame, tmp_path / "checked", model=encoder, corrections=table, **PROBE)
    assert metrics["rows_left_out"] > 0
    assert metrics["spot_check"]["rows"] == 100
    low, high = metrics["spot_check"]["accuracy_interval"]
    predicted = TextClassifier.load(str(tmp_path / "checked")).predict(frame["text"])
    assert low < (predicted == frame["label"]).mean() < high
    assert metrics["spot_check"]["accuracy"] > 0.92


@pytest.mark.usefixtures("small_budget")
def test_a_rule_that_seldom_fires_does_not_make_its_class_rare(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(row_budget, "LEAST_GAIN", 2.0)
    truth = toy_frame(4000).drop_duplicates("text", ignore_index=True)
    ruled = truth.assign(label=truth["label"].where(truth.index % 25 == 0, "negative"))
    assert train(ruled, tmp_path, model=encoder, trusted_data=truth[:150], **PROBE)["rows_left_out"] > 2000
    assert 0.35 < TextClassifier.load(str(tmp_path)).probabilities(TEST["text"]).argmax(1).mean() < 0.65


def test_the_limit_on_tokens_shortens_fine_tuning(encoder, tmp_path, cli, monkeypatch):
    monkeypatch.setattr(row_budget, "PROBE_ROWS", 100)
    monkeypatch.setattr(row_budget.RowBudget, "affordable_rows", lambda *_: 300)
    for rows, plan in ((220, "for up to 1.5 epoch(s)"), (1000, "Using 300 of")):
        toy_frame(rows).to_csv(tmp_path / "rows.csv", index=False)
        assert plan in cli("train", tmp_path / "rows.csv", "--model", encoder, "--output-dir", tmp_path / str(rows))[1]


@pytest.fixture
def wide_model(monkeypatch):
    monkeypatch.setattr("hf_noisysent.models.encoder.int8.has_fast_bf16", lambda device: False)
    monkeypatch.setattr("hf_noisysent.models.classifier.half_precision", lambda device: None)
    torch.manual_seed(0)
    config = bert_config(hidden_size=256, intermediate_size=512)
    config.initializer_range = 0.05
    model = BertForSequenceClassification(config).eval()
    if not gains_from_int8(model):
        pytest.skip("int8 needs an x86 processor")
    return model


@torch.no_grad()
def test_int8_stays_near_float32_despite_a_huge_feature(wide_model):
    wide_model.bert.embeddings.LayerNorm.bias[7] = 60
    wide_model.bert.encoder.layer[0].attention.self.value.weight[:, 7] /= 60
    inputs = tiny_tokenizer()(list(TEST["text"]), padding=True, return_tensors="pt")
    exact = wide_model.bert(**inputs).pooler_output
    with Int8Layers(wide_model).in_use():
        rounded = wide_model.bert(**inputs).pooler_output
        alone = wide_model.bert(**{name: values[:1] for name, values in inputs.items()}).pooler_output
    assert 0 < (rounded - exact).std(0).mean() < 0.1 * exact.std(0).mean()
    assert (alone[0] - rounded[0]).abs().mean() < (alone[0] - exact[0]).abs().mean() / 2
    assert torch.equal(wide_model.bert(**inputs).pooler_output, exact)


@torch.no_grad()
def test_int8_predictions_are_the_models_own_also_after_more_training(wide_model, monkeypatch):
    texts, classifier = list(toy_frame(400)["text"]), TextClassifier(wide_model, tiny_tokenizer())
    inputs = tiny_tokenizer()(texts, padding=True, return_tensors="pt")
    for _ in range(2):
        for weight in wide_model.parameters():
            weight += 0.05 * torch.randn_like(weight)
        exact, ours = wide_model(**inputs).logits.softmax(1).numpy(), classifier.probabilities(texts)
        assert (ours.argmax(1) == exact.argmax(1)).all()
        assert 1e-5 < abs(ours - exact).max() < 0.1
    np.testing.assert_array_equal(copy.deepcopy(classifier).probabilities(texts), ours)
    monkeypatch.setenv("NOISYSENT_INT8", "0")
    np.testing.assert_allclose(classifier.probabilities(texts), exact, atol=1e-5)


def int8_features(model, texts):
    reading = FeatureReader(model, quiet=True).compute(Texts.of(texts, tiny_tokenizer()), np.arange(len(texts)))
    return np.stack([np.frombuffer(features, np.float16) for _, features in sorted(reading)])


def int8_probabilities(model, texts):
    return TextClassifier(model, tiny_tokenizer()).probabilities(texts)


@pytest.mark.parametrize("read", [int8_features, int8_probabilities])
def test_int8_batches_grow_with_the_threads_and_give_the_same_results(wide_model, monkeypatch, read):
    texts, results, sizes = list(toy_frame(600)["text"]), {}, []
    wide_model.bert.embeddings.word_embeddings.register_forward_pre_hook(lambda _, ids: sizes.append(ids[0].numel()))
    monkeypatch.setattr("hf_noisysent.models.tokens.has_vnni", lambda: False)
    for threads in (1, 2):
        monkeypatch.setattr("torch.get_num_threads", lambda threads=threads: threads)
        results[threads] = read(wide_model, texts)
        assert 384 < max(sizes) / threads <= 512
    np.testing.assert_allclose(results[1], results[2], atol=0.02)
