"""The default method beside plain training, on topics, Chinese and a small file. Needs `pip install ".[benchmarks]"`.

python recipes/benchmarks/other_data.py CORPORA_FOLDER SOURCES_FOLDER OUTPUT_FOLDER [STUDY ...]

The sources are those of languages.py. Each study writes to a folder of its name, and a second start resumes it.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd
from languages import MULTILINGUAL_MINILM, reviews
from peers import MINILM

from hf_noisysent import compare

CHINESE_ROWS, CHINESE_CHARACTERS = 1000, 60
SMALL = {"data": "rtr", "subset": 200, "noise_rates": [0.2], "eval_strategy": "no"}
FLIPPED = {"methods": ["probe"], "noise_rates": [0.3]}


def single_topic_sentences(path: Path) -> pd.DataFrame:
    topics = [
        (sentence.findtext("text"), {opinion.get("category") for opinion in sentence.iter("Opinion")})
        for sentence in ElementTree.parse(path).iter("sentence")
    ]
    return pd.DataFrame([{"text": text, "label": own.pop()} for text, own in topics if len(own) == 1])


def as_files(train: pd.DataFrame, test: pd.DataFrame, folder: Path, name: str) -> dict[str, Any]:
    paths = {"data": folder / f"{name}.csv", "test_data": folder / f"{name}_test.csv"}
    for rows, path in zip((train, test), paths.values(), strict=True):
        rows.to_csv(path, index=False)
    return paths


def topics(corpora: Path, _: Path, scratch: Path) -> dict[str, Any]:
    names = ("ABSA16_Restaurants_Train_SB1_v2.xml", "EN_REST_SB1_TEST.xml.gold")
    train, test = (single_topic_sentences(corpora / "semeval2016" / name) for name in names)
    return as_files(train, test, scratch, "aspects") | FLIPPED | {"model": MINILM}


def chinese(_: Path, sources: Path, scratch: Path) -> dict[str, Any]:
    rows = reviews(sources, "Chinese").drop_duplicates("text")
    rows = rows[rows["text"].str.len().between(1, CHINESE_CHARACTERS)].sample(2 * CHINESE_ROWS, random_state=0)
    files = as_files(rows[:CHINESE_ROWS], rows[CHINESE_ROWS:], scratch, "chinese")
    return files | FLIPPED | {"model": MULTILINGUAL_MINILM, "num_train_epochs": 3}


def small(*_: Path) -> dict[str, Any]:
    return SMALL | {"methods": ["probe"], "model": MINILM}


def small_roberta(*_: Path) -> dict[str, Any]:
    return SMALL | {"systems": {"ce": {"method": "ce", "prompt": "none"}, "probe": {"method": "probe"}}, "seeds": 1}


STUDIES = {study.__name__: study for study in (topics, chinese, small, small_roberta)}

if __name__ == "__main__":
    corpora, sources, output = map(Path, sys.argv[1:4])
    for name in sys.argv[4:] or STUDIES:
        with tempfile.TemporaryDirectory() as scratch:
            compare(output_dir=output / name, **STUDIES[name](corpora, sources, Path(scratch)))
