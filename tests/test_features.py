"""Features, and the cache that they go through."""

import os
import signal
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import torch

from hf_noisysent import audit_labels, load_model, train
from hf_noisysent.features.cache import FeatureCache
from hf_noisysent.features.reading import FeatureReader, Texts
from hf_noisysent.features.table import DiskTable
from hf_noisysent.models.encoder.family import EncoderFamily

from toys import run_python, toy_frame


@pytest.fixture
def cache_file(tmp_path, monkeypatch):
    monkeypatch.setenv("NOISYSENT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "features.sqlite"


@pytest.fixture
def rows_read(cache_file, monkeypatch):
    """A function that gives the number of rows that encoders have read since it was last called."""
    counts, real = [], EncoderFamily.features

    def counted(self, model, inputs):
        counts.append(len(inputs["input_ids"]))
        return real(self, model, inputs)

    monkeypatch.setattr(EncoderFamily, "features", counted)
    return lambda: sum(counts.pop() for _ in range(len(counts)))


def test_only_new_texts_models_prompts_and_limits_are_read(encoder, rows_read, tmp_path, monkeypatch):
    frame = toy_frame(120).drop_duplicates("text")
    first = audit_labels(frame[5:], model=encoder)
    assert rows_read() == len(frame) - 5
    pd.testing.assert_frame_equal(audit_labels(frame[5:], model=encoder).table, first.table)
    assert rows_read() == 0
    audit_labels(frame, model=encoder)
    assert rows_read() == 5
    for number, settings in enumerate([{"max_steps": 1, "seed": 3}, {"method_kwargs": {"fine_tune": False}}]):
        train(frame, tmp_path / str(number), model=encoder, **settings)
        assert rows_read() == 0
    for settings in ({"prompt": "none"}, {"prompt": "{mask} : {text}"}, {"max_tokens": 12}):
        audit_labels(frame, model=encoder, **settings)
        assert rows_read() > 50
    monkeypatch.setenv("NOISYSENT_CACHE_GB", "0")
    audit_labels(frame, model=encoder)
    assert rows_read() == len(frame)


def test_features_are_the_models_own_and_follow_its_weights(encoder, cache_file):
    model, tokenizer = load_model(encoder, ["a", "b"])
    texts = ["great food", "so very awful today", "dull"]
    for _ in range(2):
        expected = torch.cat([model.bert(**tokenizer(text, return_tensors="pt")).pooler_output for text in texts])
        for _ in ("read", "cached"):
            table = FeatureReader(model).read(Texts.of(texts, tokenizer), np.array([2, 0, 1]))[0]
            np.testing.assert_allclose(table[:], expected.detach()[[2, 0, 1]], atol=1e-3)
        model.bert.encoder.layer[0].output.dense.weight.data[3] += 1
    assert b"great" not in cache_file.read_bytes()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (cache_file, cache_file.parent)] == [0o600, 0o700]


def test_the_cache_drops_its_oldest_entries_at_its_limit(cache_file, monkeypatch):
    monkeypatch.setenv("NOISYSENT_CACHE_GB", "0.001")
    keys = [b"%d" % number for number in range(600)]
    for start in range(0, 600, 100):
        cache = FeatureCache(b"model")
        cache.put(dict.fromkeys(keys[start : start + 100], bytes(8000)))
    assert cache_file.stat().st_size < 1_030_000
    assert cache.get([keys[0], keys[-50], keys[-1]]) == [None, bytes(8000), bytes(8000)]
    assert FeatureCache(b"other").get(keys[-1:]) == [None]


def test_a_reading_larger_than_the_cache_finds_its_first_rows_again(cache_file, monkeypatch):
    monkeypatch.setenv("NOISYSENT_CACHE_GB", "0.001")
    for expected in (0, 106, 106):
        cache = FeatureCache(b"model")
        for key in (b"%d" % number for number in range(150)):
            if cache.get([key]) == [None]:
                cache.put({key: bytes(8000)})
        assert cache.found == expected


def test_windows_and_blocks_keep_the_rows_in_order(encoder, cache_file, monkeypatch):
    model, tokenizer = load_model(encoder, ["a", "b"])
    texts, rows = Texts.of(toy_frame(90)["text"], tokenizer), np.random.default_rng(0).permutation(90)
    monkeypatch.setattr("hf_noisysent.features.reading.WINDOW_ROWS", 40)
    monkeypatch.setattr("hf_noisysent.features.reading.BLOCK_ROWS", 7)
    with torch.no_grad():
        expected = EncoderFamily().features(model.eval(), texts.inputs(rows))
    np.testing.assert_allclose(np.stack([t[:] for t in FeatureReader(model).read(texts, rows)], 1), expected, atol=5e-3)


KILLED_IN_A_WRITE = """
import os, signal
from hf_noisysent.features.cache import FeatureCache

class Doomed(dict):
    def items(self):
        yield from ((b"%d" % number, bytes(9000)) for number in range(1000))
        os.kill(os.getpid(), signal.SIGKILL)

FeatureCache(b"").put(Doomed(one=1))
"""


def test_the_cache_survives_a_kill_and_several_writers(cache_file):
    def write(number):
        FeatureCache(b"").put({b"%d.%d" % (number, row): b"value" for row in range(50)})

    with ThreadPoolExecutor(3) as pool:
        killed = pool.submit(run_python, "-c", KILLED_IN_A_WRITE, env=os.environ, status=-signal.SIGKILL)
        list(pool.map(write, range(20)))
        killed.result()
    assert FeatureCache(b"").get([b"0.0", b"19.49", b"5"]) == [b"value", b"value", None]
    with closing(sqlite3.connect(cache_file)) as database:
        assert database.execute("SELECT count(*) FROM features").fetchone() == (1000,)


def test_a_damaged_cache_is_passed_over(encoder, cache_file):
    expected = audit_labels(toy_frame(60), model=encoder).table
    cache_file.write_bytes(b"not a database" * 100)
    pd.testing.assert_frame_equal(audit_labels(toy_frame(60), model=encoder).table, expected)


def test_a_disk_table_is_an_array():
    random = np.random.default_rng(0)
    values, table = random.normal(size=(50, 3)).astype(np.float16), DiskTable(50, 3)
    for rows in np.split(random.permutation(50), 5):
        table[rows] = values[rows]
    for rows in (slice(None), slice(3, 40, 7), np.array([4, 5, 5, 0, 49]), np.array([], int)):
        np.testing.assert_array_equal(table[rows], values[rows])
