"""Each download route, with its real client, against the loopback server."""

import gzip
import hashlib
import io
import json
import zipfile

import datasets
import pandas as pd
import pytest

from hf_noisysent import InputError, load_corpus, load_labelled_file
from hf_noisysent.data.corpora.downloads import CorpusFile, Url
from hf_noisysent.models.netab.vectors import load_vectors

from toys import run_python


@pytest.fixture(autouse=True)
def empty_caches(tmp_path, monkeypatch):
    monkeypatch.delenv("NOISYSENT_DATA_DIR", raising=False)
    monkeypatch.setattr(datasets.config, "DOWNLOADED_DATASETS_PATH", tmp_path / "downloads")
    monkeypatch.setattr(datasets.config, "EXTRACTED_DATASETS_PATH", tmp_path / "extracted")


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def unplug(server):
    server.shutdown()
    server.server_close()


def test_a_partial_download_is_never_used(hub):
    file = CorpusFile("a/b.txt", Url(f"{hub.url}/files/b.txt"), hashlib.sha256(b"whole").hexdigest())
    with pytest.raises(InputError, match=rf"failed.*Get b.txt from {hub.url}.*FOLDER/a/b.txt.*NOISYSENT_DATA_DIR"):
        file.obtain()
    hub.blobs["b.txt"] = b"who"
    with pytest.raises(InputError, match="checksum"):
        file.obtain()
    hub.blobs["b.txt"] = b"whole"
    assert file.obtain().read_bytes() == b"whole"


def test_a_member_of_an_archive_online_and_then_offline(hub):
    hub.blobs["all.zip"] = zipped({"b.csv": "inside"})
    file = CorpusFile("b.csv", Url(f"{hub.url}/files/all.zip", "b.csv"))
    assert file.obtain().read_text() == "inside"
    unplug(hub)
    assert file.obtain().read_text() == "inside"


def test_a_zip_of_several_vector_files_is_refused(tmp_path):
    path = tmp_path / "glove.zip"
    files = {"v/": "", "README.txt": "Our vectors", "__MACOSX/v/._2d.txt": "", "v/2d.txt": "good 1 2\nbad 2 0\n"}
    path.write_bytes(zipped(files))
    assert load_vectors(str(path), []).table.shape == (4, 2)
    path.write_bytes(zipped(files | {"v/3d.txt": "good 1 2 3\n"}))
    with pytest.raises(InputError, match=r"holds v/2d.txt, v/3d.txt. Unpack"):
        load_vectors(str(path), [])


def packed_by(method):
    """An archive whose directory names another method than the one that packed it."""
    content = bytearray(zipped({"a.txt": "good 1 2\nbad 2 0\n"}))
    content[content.index(b"PK\x01\x02") + 10] = method
    return bytes(content)


UNPACKABLE = {
    "deflate64.zip": (packed_by(9), "rare method"),
    "zstandard.zip": (packed_by(93), "rare method"),
    "damaged.zip": (packed_by(zipfile.ZIP_DEFLATED), "damaged.zip"),
    "cut.zip": (zipped({"a.txt": "good 1 2"})[:-30], "cut.zip"),
    "cut.txt.gz": (gzip.compress(b"good 1 2\n" * 99)[:-12], "cut.txt.gz"),
    "damaged.txt.xz": (b"\xfd7zXZ\0" + bytes(40), "damaged.txt.xz"),
}


@pytest.mark.parametrize("read", [load_labelled_file, lambda path: load_vectors(path, [])], ids=["rows", "vectors"])
@pytest.mark.parametrize("name", UNPACKABLE)
def test_a_file_that_cannot_be_unpacked_is_refused(read, name, tmp_path):
    content, problem = UNPACKABLE[name]
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=problem):
        read(str(tmp_path / name))


def test_a_cut_local_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("NOISYSENT_DATA_DIR", str(tmp_path))
    (tmp_path / "kfs").mkdir()
    (tmp_path / "kfs/data.csv").write_text("Sentence,Sentiment\nUp,positive\n")
    with pytest.raises(InputError, match="partial"):
        load_corpus("kfs")


def test_kaggle(hub, tmp_path, monkeypatch):
    from kagglesdk import kaggle_env

    monkeypatch.setenv("KAGGLEHUB_CACHE", str(tmp_path / "kaggle"))
    monkeypatch.setitem(kaggle_env._env_to_endpoint, kaggle_env.KaggleEnv.PROD, hub.url)
    with pytest.raises(InputError, match=r"Get file.csv from https://www.kaggle.com/datasets/charunisa"):
        load_corpus("csa")
    labels = ["bad"] * 50 + ["neutral"] * 30 + ["good"] * 20
    tweets = [f"{label} tweet {row // 2}\\nQ&amp;A https://t.co/{row}" for row, label in enumerate(labels)]
    hub.blobs["file.csv"] = pd.DataFrame({"tweets": tweets, "labels": labels}).to_csv().encode()
    corpus = load_corpus("csa")
    assert corpus["train"][0] == {"text": "bad tweet 0\nQ&A https://t.co/0", "label": 0}
    sides = [{text.partition("\n")[0] for text in split["text"]} for split in corpus.values()]
    assert sum(map(len, sides)) == len(set.union(*sides)) == 50
    unplug(hub)
    subset = load_corpus("csa", subset=40)["train"]
    assert pd.Series(list(subset["label"])).value_counts().to_dict() == pytest.approx({0: 20, 1: 12, 2: 8}, abs=1)
    assert set(subset["text"]) <= set(corpus["train"]["text"])


HUB_ROUTES = """
import json
import hf_noisysent as ns
from hf_noisysent.models.netab.vectors import load_vectors

print(json.dumps({
    name: {split: [len(rows), rows[0]] for split, rows in ns.load_corpus(name).items()} for name in ("as", "rtr", "tse")
} | {"glove": len(load_vectors("glove.840B", ["good good"]).table)}))
"""


def test_hub_files_and_data_sets(hub):
    def rows(count, column="text"):
        return pd.DataFrame(
            {column: [f"row {row}" for row in range(count)], "label": [1, 0] * (count // 2) + [1] * (count % 2)}
        )

    auditor = {f"data/{split}-00000-of-00001.parquet": rows(20, "sentence").to_parquet() for split in ("train", "test")}
    sizes = {"train": 8530, "validation": 1066, "test": 1066}
    hub.repos |= {
        "datasets/FinanceInc/auditor_sentiment": auditor,
        "datasets/cornell-movie-review-data/rotten_tomatoes": {
            f"{s}.parquet": rows(n).to_parquet() for s, n in sizes.items()
        },
        "datasets/mteb/tweet_sentiment_extraction": {
            f"{split}.jsonl": rows(n).to_json(orient="records", lines=True).encode()
            for split, n in (("train", 27481), ("test", 3534))
        },
        "stanfordnlp/glove": {"glove.840B.300d.zip": zipped({"glove.840B.300d.txt": "good 1 2\n. . . 3 4\nbad 2 0\n"})},
    }
    online = json.loads(run_python("-c", HUB_ROUTES, env=hub.env).stdout)
    assert online["as"]["test"] == [20, {"text": "row 0", "label": 1}]
    assert {split: entry[0] for split, entry in online["rtr"].items()} == sizes
    assert online["tse"]["test"][0] == 3534
    assert online["glove"] == 4
    assert json.loads(run_python("-c", HUB_ROUTES, env=hub.env | {"HF_HUB_OFFLINE": "1"}).stdout) == online
