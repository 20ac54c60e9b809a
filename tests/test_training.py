import copy
import math

import numpy as np
import pytest
import torch
from datasets import ClassLabel
from torch.nn import functional as F
from transformers import (
    DataCollatorWithPadding,
    EarlyStoppingCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from hf_noisysent import (
    GatedSelectionCallback,
    InputError,
    NoisyLabelArguments,
    NoisyLabelTrainer,
    add_label_noise,
)
from hf_noisysent.methods.coteaching import CoTeaching

import reference
from toys import tiny_model, tiny_tokenizer, toy_dataset, toy_trainer, trained_weights

IN_ORDER = {
    "train_sampling_strategy": "sequential",
    "lr_scheduler_type": "constant",
    "per_device_train_batch_size": 8,
}


def batches(dataset, size=8):
    for start in range(0, len(dataset), size):
        rows = dataset[start : start + size]
        yield rows["input_ids"], torch.tensor(rows["label"])


def step(optimizer, loss, clip):
    optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], clip)
    optimizer.step()


@pytest.mark.parametrize(("gate", "rescore"), [("clean", False), ("clean", True), ("noisy", False), ("noisy", True)])
def test_netab_equals_a_plain_loop_of_the_paper(tmp_path, gate, rescore):
    dataset, plain = toy_dataset(27, (0.4, 0.3, 0.3)), tiny_model(classes=3).double()
    optimizer = torch.optim.Adam(plain.parameters(), 0.01)
    gating = reference.clean_probabilities if gate == "clean" else reference.noisy_probabilities
    for epoch in range(3):
        for texts, labels in batches(dataset):
            if epoch == 0:
                step(optimizer, F.nll_loss(reference.clean_probabilities(plain, texts).log(), labels), 0.5)
                continue
            before = gating(plain, texts)
            step(optimizer, F.nll_loss(reference.noisy_probabilities(plain, texts).log(), labels), 0.5)
            kept = (gating(plain, texts) if rescore else before).argmax(1) == labels
            if kept.any():
                step(
                    optimizer,
                    F.nll_loss(reference.clean_probabilities(plain, texts)[kept].log(), labels[kept]),
                    0.5,
                )
    options = {"gate": gate, "rescore": rescore, "guard": False}
    arguments = {"method_kwargs": options, "warmup_epochs": 1, "max_grad_norm": 0.5, **IN_ORDER}
    ours = trained_weights(tmp_path, tiny_model(classes=3).double(), dataset, **arguments)
    torch.testing.assert_close(ours, plain.state_dict(), atol=1e-6, rtol=0)


def test_coteaching_equals_a_plain_loop(tmp_path):
    dataset, options = toy_dataset(32), {"forget_rate": 0.5, "ramp": 0.5, "guard": False}
    arguments = {"method": "coteaching", "method_kwargs": options, "num_train_epochs": 2, "max_grad_norm": 0}
    trainer = toy_trainer(tmp_path, tiny_model("textcnn").double(), dataset, **arguments, **IN_ORDER)
    networks = [copy.deepcopy(trainer.model), copy.deepcopy(trainer.method.peer)]
    assert not torch.equal(networks[0].netab.encoder.weight, networks[1].netab.encoder.weight)
    optimizers = [torch.optim.Adam(network.parameters(), 0.01) for network in networks]
    for number, (texts, labels) in enumerate([*batches(dataset)] * 2):
        losses = [F.nll_loss(reference.clean_probabilities(n, texts).log(), labels, reduction="none") for n in networks]
        kept = math.ceil(8 * (1 - 0.5 * min(number / 4, 1)))
        for optimizer, own, other in zip(optimizers, losses, losses[::-1], strict=True):
            step(optimizer, own[other.argsort()[:kept]].mean(), math.inf)
    trainer.train()
    for ours, plain in zip((trainer.model, trainer.method.peer), networks, strict=True):
        torch.testing.assert_close(ours.state_dict(), plain.state_dict(), atol=1e-6, rtol=0)


@pytest.mark.parametrize("weights", [[1.0, 3.0], {"LABEL_1": 3, "LABEL_0": 1}, "balanced", np.array([1, 3])])
def test_class_weights_and_decay_equal_torch(tmp_path, weights):
    dataset, plain = toy_dataset(24, (0.75, 0.25)), tiny_model("textcnn").double()
    optimizer = torch.optim.Adam(plain.parameters(), 0.01)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 2, 0.5)
    for texts, labels in [*batches(dataset)] * 3:
        log_probs = reference.clean_probabilities(plain, texts).log()
        step(optimizer, F.nll_loss(log_probs, labels, torch.tensor([1.0, 3.0]).double()), 1.0)
        schedule.step()
    arguments = {"class_weights": weights, "lr_decay": 0.5, "lr_decay_steps": 2, **IN_ORDER}
    ours = trained_weights(tmp_path, tiny_model("textcnn").double(), dataset, **arguments)
    torch.testing.assert_close(ours, plain.state_dict(), atol=1e-6, rtol=0)


@pytest.mark.parametrize("kind", ["netab", "bert"])
def test_plain_training_equals_the_stock_trainer(tmp_path, kind):
    dataset, stock = toy_dataset(21), tiny_model(kind).double()
    common = {"optim": "sgd", "learning_rate": 0.1, "save_strategy": "no", "disable_tqdm": True}
    args = TrainingArguments(str(tmp_path), label_smoothing_factor=0.2, use_cpu=True, **common)
    Trainer(stock, args, train_dataset=dataset, processing_class=tiny_tokenizer()).train()
    arguments = {"method": "ce", "smoothing": 0.1, "train_sampling_strategy": "random", **common}
    ours = trained_weights(tmp_path, tiny_model(kind).double(), dataset, **arguments)
    torch.testing.assert_close(ours, stock.state_dict(), atol=1e-6, rtol=0)


def recall_by_class(trainer, shares):
    test = toy_dataset(200, shares, seed=1)
    predicted, labels = trainer.predict(test).predictions.argmax(1), np.array(test["label"])
    return [(predicted[labels == label] == label).mean() for label in (0, 1)]


@pytest.mark.parametrize("method", ["netab", "coteaching"])
@pytest.mark.parametrize(("shares", "flips"), [((0.5, 0.5), 0.4), ((0.95, 0.05), 0.0)])
def test_the_gate_neither_collapses_nor_starves_a_class(tmp_path, method, shares, flips):
    dataset = toy_dataset(3000, shares).cast_column("label", ClassLabel(num_classes=2))
    arguments = {
        "method": method,
        "warmup_epochs": 0,
        "num_train_epochs": 4,
        "per_device_train_batch_size": 50,
    }
    trainer = toy_trainer(
        tmp_path, tiny_model(dropout=0.2), add_label_noise(dataset, flips), logging_steps=20, **arguments
    )
    trainer.train()
    assert min(recall_by_class(trainer, shares)) > 0.7
    shares_kept = [value for log in trainer.state.log_history for key, value in log.items() if "kept_share/" in key]
    assert min(shares_kept) >= 0.5


def test_an_empty_gate_skips_the_second_step(tmp_path):
    model, dataset = tiny_model(), toy_dataset(16, (1.0,))
    model.classifier.bias.data = torch.tensor([-50.0, 50.0])
    trainer = toy_trainer(tmp_path, model, dataset, warmup_epochs=0, method_kwargs={"guard": False}, logging_steps=1)
    trainer.train()
    assert trainer.state.log_history[0]["kept_share"] == 0
    assert {float(state["step"]) for state in trainer.optimizer.state.values()} == {6}
    assert all(weight.isfinite().all() for weight in model.parameters())


def test_both_losses_and_kept_shares_are_reported(tmp_path):
    class Listener(TrainerCallback):
        def on_log(self, args, state, control, logs, **_):
            heard.append(logs)

    heard, options = [], {"callbacks": [Listener(), GatedSelectionCallback()]}
    trainer = toy_trainer(tmp_path, tiny_model(), toy_dataset(32), options, warmup_epochs=1, logging_strategy="epoch")
    trainer.train()
    assert "clean_loss" not in heard[0]
    assert {"clean_loss", "kept_share/LABEL_0", "kept_share/LABEL_1"} <= set(heard[1])
    assert heard[1]["noisy_loss"] == pytest.approx(heard[1]["loss"])
    assert float(trainer.optimizer.state[trainer.model.classifier.bias]["step"]) == 4 + 2 * 8


def test_a_short_run_never_skips_the_method(tmp_path):
    with pytest.raises(InputError, match="would never start"):
        toy_trainer(tmp_path, tiny_model(), toy_dataset(16), warmup_epochs=5).train()
    trainer = toy_trainer(tmp_path, tiny_model(), toy_dataset(16), max_steps=1)
    assert "clean_loss" in trainer.train().metrics


def test_early_stopping_and_the_best_model_wait_for_the_method(tmp_path):
    scores = iter([0.9, 0.8, 0.5, 0.6, 0.4, 0.3])
    options = {
        "eval_dataset": toy_dataset(8),
        "compute_metrics": lambda _: {"score": next(scores)},
        "callbacks": [EarlyStoppingCallback(1)],
    }
    choosing = {"eval_strategy": "epoch", "save_strategy": "epoch", "load_best_model_at_end": True}
    arguments = {"metric_for_best_model": "score", "warmup_epochs": 2, "num_train_epochs": 6, **choosing}
    trainer = toy_trainer(tmp_path, tiny_model(), toy_dataset(16), options, **arguments)
    trainer.train()
    assert (trainer.state.epoch, trainer.state.best_global_step) == (5, 8)
    best = type(trainer.model).from_pretrained(tmp_path / "checkpoint-8")
    torch.testing.assert_close(trainer.model.state_dict(), best.state_dict())


@pytest.mark.parametrize("kind", ["netab", "bert"])
def test_predict_gives_one_array_in_input_order(tmp_path, kind):
    dataset = toy_dataset(20).add_column("note", ["x"] * 20)
    trainer = toy_trainer(
        tmp_path, tiny_model(kind), dataset, method="netab", train_sampling_strategy="group_by_length"
    )
    trainer.train()
    expected = np.concatenate(
        [trainer.model.eval()(torch.tensor([ids])).logits.detach() for ids in dataset["input_ids"]]
    )
    for rows in (dataset, dataset.remove_columns("label"), dataset.map(lambda _: {"label": -1})):
        np.testing.assert_allclose(trainer.predict(rows).predictions, expected, atol=1e-5)


def test_every_kind_of_data_set_and_collator_trains_alike(tmp_path):
    dataset, pad = toy_dataset(16), DataCollatorWithPadding(tiny_tokenizer())

    def pad_pairs(pairs):
        return pad([{"input_ids": ids, "label": label} for ids, label in pairs])

    arguments = {"max_steps": 4, "warmup_epochs": 0, **IN_ORDER}
    expected = trained_weights(tmp_path, tiny_model(), dataset, **arguments)
    soft = dataset.map(lambda row: {"soft_label": np.eye(2)[row["label"]], "label": 0})
    for rows, options in [
        (dataset.to_list(), {}),
        (dataset.with_format("torch"), {}),
        (dataset.to_iterable_dataset(), {}),
        (dataset.rename_column("label", "labels"), {}),
        (dataset, {"data_collator": lambda examples: pad(examples)}),
        (soft, {}),
        (dataset.map(lambda row: {"label": [row["label"]]}), {}),
        ([(row["input_ids"], row["label"]) for row in dataset], {"data_collator": pad_pairs}),
    ]:
        weights = trained_weights(tmp_path, tiny_model(), rows, trainer_options=options, **arguments)
        torch.testing.assert_close(weights, expected)


def test_stock_arguments_model_init_and_own_optimizer(tmp_path):
    args = TrainingArguments(str(tmp_path), max_steps=2, disable_tqdm=True, save_strategy="no")
    data = {"train_dataset": toy_dataset(16), "processing_class": tiny_tokenizer()}
    assert "clean_loss" in NoisyLabelTrainer(args=args, model_init=lambda: tiny_model(), **data).train().metrics
    model = tiny_model("textcnn")
    options = {"optimizers": (torch.optim.SGD(model.parameters(), 0.1), None)}
    trainer = toy_trainer(tmp_path, model, toy_dataset(16), options, method="coteaching")
    before = trainer.method.peer.classifier.weight.clone()
    trainer.train()
    assert not torch.equal(before, trainer.method.peer.classifier.weight)


def test_trusted_rows_always_pass_the_gate(tmp_path):
    model, dataset = tiny_model(), toy_dataset(16, (1.0,)).add_column("trusted", [True] * 4 + [False] * 12)
    model.classifier.bias.data = torch.tensor([-50.0, 50.0])
    trainer = toy_trainer(tmp_path, model, dataset, warmup_epochs=0, method_kwargs={"guard": False})
    assert trainer.train().metrics["kept_share"] == 0.25


@pytest.mark.parametrize(
    ("arguments", "label", "message"),
    [
        ({"smoothing": 0.5}, 0, "below 1/2"),
        ({"smoothing": 0.1, "label_smoothing_factor": 0.1}, 0, "in place of"),
        ({"method": "nope"}, 0, "no method"),
        ({"method": "netab", "method_kwargs": {"gait": 1}}, 0, "no option 'gait'"),
        ({"class_weights": [1.0]}, 0, "a weight for each"),
        ({}, -1, "Row 3 has the label -1"),
        ({}, 2, "Row 3 has the label 2"),
    ],
)
def test_bad_settings_and_labels_are_refused(tmp_path, arguments, label, message):
    dataset = toy_dataset(8).map(lambda row, place: {"label": label if place == 3 else 0}, with_indices=True)
    with pytest.raises(InputError, match=message):
        toy_trainer(tmp_path, tiny_model(), dataset, **arguments).train()


def test_sharded_training_is_refused_for_methods_that_cannot_do_it(tmp_path):
    class Sharded(NoisyLabelTrainer):
        def create_accelerator_and_postprocess(self):
            super().create_accelerator_and_postprocess()
            self.is_deepspeed_enabled = True

    with pytest.raises(InputError, match="FSDP or DeepSpeed"):
        Sharded(tiny_model(), NoisyLabelArguments(str(tmp_path)))


def test_other_model_inputs_reach_the_model(tmp_path):
    dataset = toy_dataset(8).map(lambda row: {"input_ids": row["input_ids"][:4]}).select_columns(["input_ids", "label"])
    shifted = dataset.add_column("position_ids", [[9, 8, 7, 6]] * 8)
    plain, moved = (trained_weights(tmp_path, tiny_model("bert"), rows, method="ce") for rows in (dataset, shifted))
    assert not torch.equal(plain["classifier.weight"], moved["classifier.weight"])


def test_coteaching_drops_its_share_of_small_classes():
    method, random = CoTeaching(tiny_model(classes=5), ramp=0.01), torch.Generator().manual_seed(0)
    steps = [
        (torch.rand(8, 2, generator=random), torch.randint(5, (8,), generator=random), n / 500) for n in range(5, 500)
    ]
    assert torch.cat([method.select(*step) for step in steps]).mean() == pytest.approx(0.8, abs=0.02)


def test_the_probe_leaves_a_frozen_head_alone(tmp_path):
    model = tiny_model("bert")
    before = model.classifier.requires_grad_(False).weight.clone()
    assert torch.equal(trained_weights(tmp_path, model, toy_dataset(64))["classifier.weight"], before)


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.6, 0.3, 0.1)])
def test_the_probe_finds_the_noise_and_stays_confident(tmp_path, shares):
    """The encoder first learns the task from other rows, as a pretrained one has, and then loses its head."""
    model, arguments = tiny_model("bert", len(shares)), {"per_device_train_batch_size": 32}
    toy_trainer(tmp_path, model, toy_dataset(1500, shares, seed=5), method="ce", **arguments).train()
    model.classifier.reset_parameters()
    noisy = add_label_noise(toy_dataset(1500, shares).cast_column("label", ClassLabel(num_classes=len(shares))), 0.3)
    trainer, test = toy_trainer(tmp_path, model, noisy, learning_rate=1e-4, **arguments), toy_dataset(200, shares, 1)
    trainer.train()
    confidence, predicted = torch.tensor(trainer.predict(test).predictions).softmax(1).max(1)
    assert trainer.method_name == "probe"
    # A rare class has too few rows to pin its own rate down, so this is the rate over all rows.
    assert trainer.method.matrix.diagonal() @ torch.tensor(shares) == pytest.approx(0.7, abs=0.07)
    assert (predicted.numpy() == test["label"]).mean() > 0.97
    assert confidence.mean() > 0.85  # plain training would settle at 0.7


@pytest.mark.parametrize("context", [None, "fork"])
def test_a_loaders_workers_change_nothing(tmp_path, context):
    def weights(**workers):
        pad = DataCollatorWithPadding(tiny_tokenizer())
        # Only a fork can take a lambda along.
        options = {"data_collator": (lambda rows: pad(rows)) if context else pad}
        return trained_weights(tmp_path, tiny_model(), toy_dataset(32), trainer_options=options, max_steps=3, **workers)

    torch.testing.assert_close(weights(dataloader_num_workers=1, dataloader_multiprocessing_context=context), weights())
