"""Giving the heap's gaps back to the system."""

import platform

import pytest

from toys import run_python, tiny_model, toy_dataset, toy_trainer

LEAVE_GAPS = """
import psutil
from hf_noisysent.models.hardware import release_free_memory

blocks = [b"x" * (50_000 + size) for size in range(4000)]
kept = blocks[::20]
del blocks
before = psutil.Process().memory_info().rss
release_free_memory()
assert before - psutil.Process().memory_info().rss > 100e6
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is asked")
def test_gaps_in_the_heap_are_given_back():
    run_python("-c", LEAVE_GAPS)


@pytest.mark.parametrize(("operations_per_token", "releases"), [(6e6, 0), (6e11, 3)])
def test_memory_is_given_back_only_before_long_steps(operations_per_token, releases, tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr("hf_noisysent.training.trainer.release_free_memory", lambda: calls.append(1))
    trainer = toy_trainer(tmp_path, tiny_model("bert"), toy_dataset(60), method="ce", max_steps=3, use_cpu=True)
    trainer.operations_per_token = int(operations_per_token)
    trainer.train()
    assert len(calls) == releases
