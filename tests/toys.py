"""Small data, models and trainers that the tests share."""

import subprocess
import sys

import numpy as np
import pandas as pd
import torch
from datasets import Dataset
from transformers import (
    BertConfig,
    BertForMaskedLM,
    BertForSequenceClassification,
    BertTokenizer,
    ModernBertConfig,
    ModernBertForMaskedLM,
)

from hf_noisysent import NetAbConfig, NetAbForSequenceClassification, NoisyLabelArguments, NoisyLabelTrainer

CUES = {
    "negative": ["awful", "broken", "rude", "dull"],
    "positive": ["great", "lovely", "superb", "tasty"],
    "neutral": ["average", "plain", "usual", "middling"],
}
FILLERS = [
    "the",
    "a",
    "this",
    "that",
    "food",
    "screen",
    "film",
    "hotel",
    "was",
    "is",
    "and",
    "very",
    "quite",
    "really",
    "today",
    "again",
    "it",
    "so",
]
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *FILLERS, *(w for cues in CUES.values() for w in cues)]
WORDS += ["reviews", "were", "about", ":", '"', "."]


def toy_frame(rows, shares=(0.5, 0.5), seed=0):
    """Texts in which one word gives the class away."""
    random = np.random.default_rng(seed)
    labels = random.permutation(np.repeat(list(CUES)[: len(shares)], np.ceil(np.multiply(shares, rows)).astype(int)))
    texts = [
        " ".join(random.permutation([*random.choice(FILLERS, random.integers(3, 9)), random.choice(CUES[label])]))
        for label in labels[:rows]
    ]
    return pd.DataFrame({"text": texts, "label": labels[:rows]})


def tiny_tokenizer():
    return BertTokenizer(vocab={word: place for place, word in enumerate(WORDS)}, model_max_length=64)


def bert_config(**changes):
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    return BertConfig(vocab_size=len(WORDS), max_position_embeddings=64, initializer_range=0.2, **sizes | changes)


def save_tiny_encoder(folder):
    torch.manual_seed(0)
    BertForMaskedLM(bert_config(hidden_size=48)).save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return folder


def save_tiny_modernbert(folder, layers=2):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": layers, "num_attention_heads": 2, "intermediate_size": 32}
    tokens = {f"{name}_token_id": place for name, place in {"pad": 0, "bos": 2, "cls": 2, "eos": 3, "sep": 3}.items()}
    config = ModernBertConfig(vocab_size=len(WORDS), initializer_range=0.1, classifier_pooling="mean", **sizes | tokens)
    ModernBertForMaskedLM(config).save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return str(folder)


def tiny_model(kind="netab", classes=2, dropout=0.0):
    torch.manual_seed(0)
    if kind == "bert":
        rates = {"hidden_dropout_prob": dropout, "attention_probs_dropout_prob": dropout}
        return BertForSequenceClassification(bert_config(num_labels=classes, **rates))
    sizes = {"vocab_size": len(WORDS), "embedding_size": 12, "num_filters": 6, "transition_size": 4}
    config = NetAbConfig(num_labels=classes, dropout=dropout, noise_branch=kind == "netab", **sizes)
    return NetAbForSequenceClassification(config)


def toy_dataset(rows, shares=(0.5, 0.5), seed=0):
    frame = toy_frame(rows, shares, seed)
    labels = [list(CUES).index(label) for label in frame["label"]]
    return Dataset.from_dict({**tiny_tokenizer()(list(frame["text"])), "label": labels, "text": frame["text"]})


def toy_trainer(folder, model, dataset, trainer_options=None, **arguments):
    defaults = {"bf16": False, "disable_tqdm": True, "save_strategy": "no", "learning_rate": 0.01}
    args = NoisyLabelArguments(output_dir=str(folder), **defaults | arguments)
    options = {"processing_class": tiny_tokenizer()} | (trainer_options or {})
    return NoisyLabelTrainer(model, args, train_dataset=dataset, **options)


def trained_weights(folder, model, dataset, resume=None, **arguments):
    trainer = toy_trainer(folder, model, dataset, **arguments)
    trainer.train(resume)
    own = {f"method.{name}": value for name, value in trainer.method.state_dict().items()}
    return model.state_dict() | own


def run_python(*arguments, env=None, cwd=None, status=0):
    done = subprocess.run([sys.executable, *map(str, arguments)], env=env, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == status, done.stdout[-2000:] + done.stderr[-4000:]
    return done
