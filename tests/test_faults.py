"""Runs that are cut short."""

import os
import signal

import pytest
import torch
from transformers import EarlyStoppingCallback, TrainerCallback

from hf_noisysent import InputError

from toys import run_python, tiny_model, toy_dataset, toy_trainer, trained_weights

SAVING = {"save_strategy": "steps", "save_steps": 2, "save_total_limit": 1}


def run(folder, resume=None, **arguments):
    return trained_weights(folder, tiny_model(dropout=0.3), toy_dataset(24), resume, **arguments)


def assert_resumes(folder):
    torch.testing.assert_close(run(folder, True, **SAVING), run(folder / "unbroken"), atol=0, rtol=0)


KILLED_IN_A_SAVE = """
import os, signal, sys, torch
from test_faults import SAVING, run

def save(value, path, real=torch.save):
    real(value, path)
    if "checkpoint-6" in str(path):
        os.truncate(path, 100)
        os.kill(os.getpid(), signal.SIGKILL)

torch.save = save
run(sys.argv[1], **SAVING)
"""


def test_kill_during_a_save(tmp_path):
    run_python("-c", KILLED_IN_A_SAVE, tmp_path, cwd=os.path.dirname(__file__), status=-signal.SIGKILL)
    assert (tmp_path / "checkpoint-6/optimizer.pt").stat().st_size == 100
    with pytest.raises(InputError, match="no whole checkpoint"):
        run(tmp_path, tmp_path / "checkpoint-6")
    assert_resumes(tmp_path)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["optimizer.pt", "rng_state.pth"])
def test_a_full_disk(tmp_path, name):
    class FillDisk(TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            if state.global_step == 6:
                (tmp_path / "checkpoint-6").mkdir()
                (tmp_path / "checkpoint-6" / name).symlink_to("/dev/full")

    (tmp_path / "checkpoint-8").mkdir()  # left by an earlier failure
    with pytest.raises(OSError, match="earlier checkpoint"):
        run(tmp_path, trainer_options={"callbacks": [FillDisk()]}, **SAVING)
    (tmp_path / "checkpoint-6" / name).unlink()
    assert_resumes(tmp_path)


def test_ctrl_c_leaves_a_checkpoint(tmp_path):
    class Interrupt(TrainerCallback):
        def on_step_begin(self, args, state, control, **_):
            if state.global_step == 4:
                signal.raise_signal(signal.SIGINT)

    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, trainer_options={"callbacks": [Interrupt()]})
    assert signal.getsignal(signal.SIGINT) is handler
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint-5"]
    assert_resumes(tmp_path)


def test_a_resumed_run_keeps_its_method_warmup_and_patience(tmp_path):
    class Patient(EarlyStoppingCallback):
        def __init__(self):
            super().__init__(50)

    def trainer(**arguments):
        options = {"callbacks": [Patient()], "eval_dataset": toy_dataset(4), "compute_metrics": lambda _: {"score": 1}}
        choosing = {"eval_strategy": "epoch", "save_strategy": "epoch", "metric_for_best_model": "score"}
        return toy_trainer(tmp_path, tiny_model(), toy_dataset(24), options, **choosing, **arguments)

    trainer(num_train_epochs=3).train()
    longer = trainer(num_train_epochs=12)
    longer.train(True)
    assert longer.warmup_steps == 3
    assert longer.pop_callback(Patient).early_stopping_patience_counter == 10
    with pytest.raises(InputError, match="made with the method netab"):
        trainer(method="ce").train(True)
