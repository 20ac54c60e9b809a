"""What every registered method must do."""

import os
import socket

import pytest
import torch
from transformers import AutoModelForSequenceClassification

from hf_noisysent.methods import METHODS

import contract
from contract import CASES, contract_weights
from toys import run_python, tiny_model, toy_dataset, toy_trainer, trained_weights

each_case = pytest.mark.parametrize(("method", "kind"), CASES)


def assert_same(first, second):
    torch.testing.assert_close(first, second, atol=1e-5, rtol=0)


def launch_two_ranks(*arguments, **options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", 2]
    address = ["--main_process_ip", "127.0.0.1", "--main_process_port", port]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    return run_python(*launcher, *address, *arguments, env=env, **options)


@each_case
def test_accumulation_changes_nothing(tmp_path, method, kind):
    whole = contract_weights(tmp_path, method, kind, per_device_train_batch_size=8)
    split = contract_weights(tmp_path, method, kind, per_device_train_batch_size=2, gradient_accumulation_steps=4)
    assert_same(whole, split)
    assert (whole["classifier.weight"] - tiny_model(kind, 3).classifier.weight).abs().max() > 0.01


def test_two_ranks_equal_one_process(tmp_path):
    launch_two_ranks(contract.__file__, tmp_path)
    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1))
    assert_same(first, second)
    for case in CASES:
        assert_same({case: first[case]}, {case: contract_weights(tmp_path, *case, per_device_train_batch_size=8)})
    assert_same(first["lopsided"], contract.lopsided_weights(tmp_path, 4))
    assert_same(first["unbroken"], first["resumed"])


@each_case
def test_resume_equals_an_unbroken_run(tmp_path, method, kind):
    """Three steps an epoch: resumes inside the warm-up, at its end, mid-epoch, and between epochs."""

    def run(folder, resume=None, **saving):
        options = {"eval_dataset": toy_dataset(4)}
        arguments = {"method": method, "warmup_epochs": 1, "eval_strategy": "epoch", **saving}
        model = tiny_model(kind, dropout=0.3)
        return trained_weights(folder, model, toy_dataset(21), resume, trainer_options=options, **arguments)

    unbroken = run(tmp_path, save_strategy="steps", save_steps=1)
    for step in (2, 3, 4, 6):
        torch.testing.assert_close(run(tmp_path / "again", tmp_path / f"checkpoint-{step}"), unbroken, atol=0, rtol=0)


@each_case
def test_the_export_is_a_plain_model(tmp_path, method, kind):
    trainer = toy_trainer(tmp_path, tiny_model(kind), toy_dataset(16), method=method, bf16=True)
    trainer.train()
    trainer.save_model()
    loaded, report = AutoModelForSequenceClassification.from_pretrained(tmp_path, output_loading_info=True)
    assert not any(report.values())
    assert [path.name for path in tmp_path.glob("*.safetensors")] == ["model.safetensors"]
    torch.testing.assert_close(loaded.state_dict(), trainer.model.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("method", METHODS)
def test_lora_with_activation_checkpointing_trains_and_resumes(tmp_path, method):
    from peft import LoraConfig, get_peft_model

    def run(folder, resume=None, **arguments):
        model = get_peft_model(tiny_model("bert", dropout=0.1), LoraConfig(task_type="SEQ_CLS", r=2))
        return trained_weights(folder, model, toy_dataset(16), resume, method=method, **arguments)

    weights = run(tmp_path, activation_checkpointing=True, save_strategy="steps", save_steps=3)
    assert all(value.any() for name, value in weights.items() if "lora_B" in name)
    assert_same(weights, run(tmp_path / "again", tmp_path / "checkpoint-3"))


@each_case
def test_fp16_with_loss_scaling_matches_full_precision(tmp_path, method, kind):
    """A processor gets no scaler from accelerate, so the one that a GPU would get is put in."""
    arguments = {"method": method, "optim": "sgd", "max_steps": 3, "activation_checkpointing": True}
    expected = trained_weights(tmp_path, tiny_model(kind), toy_dataset(16), **arguments)
    trainer = toy_trainer(tmp_path, tiny_model(kind), toy_dataset(16), **arguments)
    trainer.accelerator.scaler = torch.amp.GradScaler("cpu", init_scale=256)
    trainer.accelerator.native_amp = True
    trainer.accelerator.state._mixed_precision = "fp16"
    trainer.train()
    start, reached = tiny_model(kind).state_dict(), trainer.model.state_dict()
    moves = [torch.cat([(end[name] - start[name]).flatten() for name in start]) for end in (expected, reached)]
    assert (moves[0] - moves[1]).norm() < 0.2 * moves[0].norm()
