"""Time and memory on 1.6 million tweets and on a tenth of them. Run it on an idle machine.

python recipes/benchmarks/scale.py
"""

import tempfile
from pathlib import Path

import numpy as np
from measuring import isolated, seconds, show

from hf_noisysent import load_corpus, load_labelled_file
from hf_noisysent.data.labelled import column_values
from hf_noisysent.models.vectors import DEFAULT_VECTORS, load_vectors
from hf_noisysent.workflows.fitting import tokenized


def write_tweets(path: Path, rows: int) -> None:
    """Repeats the tweets at hand where there are fewer."""
    tweets = load_corpus("sent140")["train"].to_pandas().sample(frac=1, random_state=0)
    tweets.iloc[np.arange(rows) % len(tweets)].to_csv(path, index=False)


def load_and_tokenise(path: Path, vectors: str) -> float:
    def work() -> None:
        rows = load_labelled_file(path)
        tokenizer = load_vectors(vectors, column_values(rows, "text").array).tokenizer
        tokenizer.model_max_length = 1024
        tokenized(rows, tokenizer)

    return seconds(work)


if __name__ == "__main__":
    table = []
    with tempfile.TemporaryDirectory() as folder:
        for size in (160_000, 1_600_000):
            isolated(write_tweets, Path(folder, "tweets.csv"), size)
            for name, vectors in (("words", "random"), ("word pieces (default)", DEFAULT_VECTORS)):
                time, memory = isolated(load_and_tokenise, Path(folder, "tweets.csv"), vectors)
                table.append([f"{size:,}", name, f"{time:.1f}", f"{memory:.2f}"])
    show("Loading a CSV file of tweets and tokenising it", ["rows", "tokenizer", "seconds", "peak GB"], table)
