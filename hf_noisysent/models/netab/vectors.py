"""Word vectors for the CNN: from a text file, GloVe by name, an encoder's table, or random."""

import io
import logging
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, NamedTuple

import fsspec
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModel, AutoTokenizer, PreTrainedTokenizerFast

from ...archives import UNPACKING_ERRORS, open_member
from ...errors import InputError
from ...extras import require_extra
from ..hub import explain_missing_model
from .modeling_netab import VECTOR_SCALE
from .tokenizer import adapt_subword_tokenizer, build_word_tokenizer, frequent_words

logger = logging.getLogger(__name__)

DEFAULT_VECTORS = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_VECTORS = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MAX_OTHER_SCRIPTS = 0.1
SCRIPT_SAMPLE = 1000
GLOVE_REPOSITORY, GLOVE_FILE = "stanfordnlp/glove", "glove.840B.300d.zip"
GLOVE_NAMES = {"glove", "glove.840b", "glove.840b.300d", GLOVE_REPOSITORY}
VECTOR_FILE_SUFFIXES = {".txt", ".vec", ".gz", ".bz2", ".xz", ".zip", ".bin"}
# What else an archive may hold: folders, hidden files and notes.
NOT_VECTORS = re.compile(r"/$|(^|/)(\.|__MACOSX/|readme|licen[sc]e|meta\.json)", re.IGNORECASE)
COMMON_ENGLISH_WORDS = 30_000
LEADING_WORDS = 20_000


class WordVectors(NamedTuple):
    tokenizer: PreTrainedTokenizerFast
    table: torch.Tensor | None  # None: start from random vectors


def default_vectors(texts: Sequence[str]) -> str:
    """The English vocabulary lacks the other scripts, or can only spell their words out letter by letter."""
    signs = Counter("".join(texts[:: len(texts) // SCRIPT_SAMPLE + 1]))
    letters = Counter({sign: count for sign, count in signs.items() if sign.isalpha()})
    others = sum(count for letter, count in letters.items() if "LATIN" not in unicodedata.name(letter, ""))
    if others <= MAX_OTHER_SCRIPTS * letters.total():
        return DEFAULT_VECTORS
    logger.info(
        f"Vectors: {others / letters.total():.0%} of the texts' letters are not Latin, so the CNN takes the "
        f"vectors and tokenizer of {MULTILINGUAL_VECTORS}.",
        extra={"topic": "default vectors"},
    )
    return MULTILINGUAL_VECTORS


def load_vectors(source: str, texts: Sequence[str]) -> WordVectors:
    """The tokenizer and embedding table that `source` gives for a corpus of `texts`."""
    if source == "random":
        return WordVectors(build_word_tokenizer(frequent_words(texts, min_count=2)), None)
    if Path(source).is_file():
        return vectors_from_file(Path(source), texts)
    if source.lower() in GLOVE_NAMES:
        require_extra("vectors", "Reading GloVe's vectors")  # before a download of 2 GB
        with explain_missing_model(GLOVE_REPOSITORY):
            archive = hf_hub_download(GLOVE_REPOSITORY, GLOVE_FILE)
        return vectors_from_file(Path(archive), texts)
    if Path(source).suffix in VECTOR_FILE_SUFFIXES:
        raise InputError(f"There is no vector file {source}.")
    with explain_missing_model(source):
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        encoder = AutoModel.from_pretrained(source, trust_remote_code=False)
    if not tokenizer.is_fast:
        raise InputError(f"{source} has no fast tokenizer, so a CNN cannot borrow its vectors.")
    table = encoder.get_input_embeddings().weight.detach().float()
    return WordVectors(adapt_subword_tokenizer(tokenizer), rescale(table - table.mean(0)))


def vectors_from_file(path: Path, texts: Sequence[str]) -> WordVectors:
    """Keep the vectors of the corpus's words, of common English, and of the file's first words.

    Most files list frequent words first, which serves languages other than English.
    """
    require_extra("vectors", "Reading a file of word vectors")
    from wordfreq import top_n_list

    wanted = {*frequent_words(texts, min_count=1), *top_n_list("en", COMMON_ENGLISH_WORDS)}
    found: dict[str, np.ndarray] = {}
    width = 0
    for number, word, values in vector_lines(path):
        width = width or len(values.split())
        key = word.lower()
        is_wanted = key in wanted or (number <= LEADING_WORDS and key.isalpha())
        # A cased file gives "Paris" to "paris" only until the lower-case entry turns up.
        if is_wanted and (key not in found or word == key):
            fields = values.split()
            if len(fields) > width:  # GloVe.840B has entries with spaces, such as "at name@domain.com"
                continue
            try:
                found[key] = np.array(fields, dtype=np.float32).reshape(width)
            except ValueError:
                raise InputError(f"{path}, line {number}: expected a word and {width} numbers.") from None
    if not found or width < 2:
        raise InputError(f"{path} holds no word vectors in GloVe's or word2vec's text format.")
    known = rescale(torch.from_numpy(np.stack(list(found.values()))))
    if not known.isfinite().all():
        raise InputError(f"{path} holds vectors that are not finite, or only zeros.")
    new_words = [word for word in frequent_words(texts, min_count=2) if word not in found]
    fresh = torch.randn(len(new_words), width) * VECTOR_SCALE / 2
    table = torch.cat([torch.zeros(2, width), known, fresh])
    return WordVectors(build_word_tokenizer([*found, *new_words]), table)


def vector_lines(path: Path) -> Iterator[tuple[int, str, str]]:
    """Stream (line number, word, numbers), past word2vec's header and blank lines."""
    try:
        with open_bytes(path) as content, io.TextIOWrapper(content, "utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                word, *values = line.split(maxsplit=1) or [""]
                is_header = number == 1 and word.isdigit() and "".join(values).strip().isdigit()
                if values and not is_header:
                    yield number, word, values[0]
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Binary word2vec files are not read.") from None
    except UNPACKING_ERRORS as error:
        raise InputError(f"{path} cannot be read to its end: {error}") from error


def open_bytes(path: Path) -> AbstractContextManager[IO[bytes]]:
    if path.suffix.lower() != ".zip":
        return fsspec.open(str(path), compression="infer")
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not NOT_VECTORS.search(name)]
    if len(names) != 1:
        found = ", ".join(names) or "no vectors"
        raise InputError(f"{path} holds {found}. Unpack the one file that you want, and give that as --vectors.")
    return open_member(path, names[0])


def rescale(table: torch.Tensor) -> torch.Tensor:
    """One spread for every source, so that one learning rate suits them all."""
    return table * (VECTOR_SCALE / table.std())
