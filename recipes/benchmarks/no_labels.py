"""What a pretrained encoder answers with no labels at all. Each function gives a score for every text and class."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForMaskedLM, AutoTokenizer

from hf_noisysent.models.encoder.prompt import OPINION_PROMPT

CENTRING_TEXTS, TEXT_TOKENS = 400, 246


@torch.no_grad()
def blank_scores(encoder: str, words: Sequence[str], texts: pd.Series, training_texts: pd.Series) -> np.ndarray:
    """The logits of `words` in the prompt's blank, less their mean over some training texts."""
    tokenizer, model = (kind.from_pretrained(encoder) for kind in (AutoTokenizer, AutoModelForMaskedLM))
    word_ids = tokenizer(" " + " ".join(words), add_special_tokens=False)["input_ids"]
    assert len(word_ids) == len(words)

    def logits(texts: pd.Series) -> np.ndarray:
        tokens = tokenizer(texts.tolist(), add_special_tokens=False, truncation=True, max_length=TEXT_TOKENS)
        cut = tokenizer.batch_decode(tokens["input_ids"], clean_up_tokenization_spaces=False)
        order, values = np.argsort([len(ids) for ids in tokens["input_ids"]]), []
        for batch in np.array_split(order, len(order) // 16):
            sentences = [OPINION_PROMPT.format(mask=tokenizer.mask_token, text=cut[row]) for row in batch]
            inputs = tokenizer(sentences, padding=True, return_tensors="pt")
            blanks = model.base_model(**inputs)[0][inputs["input_ids"] == tokenizer.mask_token_id]
            values.append(model.lm_head(blanks)[:, word_ids])
        return torch.cat(values).numpy()[np.argsort(order)]

    return logits(texts) - logits(training_texts.sample(CENTRING_TEXTS, random_state=0)).mean(0)


def name_similarities(encoder: str, names: Sequence[str], texts: pd.Series) -> np.ndarray:
    """For a sentence encoder, which has no blank to fill: the cosine between each text and each class's name."""
    model = SentenceTransformer(encoder)
    rows, classes = model.encode(texts.tolist()), model.encode([name.replace("_", " ") for name in names])
    return model.similarity(rows, classes).numpy()
