"""NetAb written the slow, obvious way, as an oracle."""

import torch
from torch.nn import functional as F


def encode(layer, vectors):
    """One text's (tokens, width) vectors through `Conv1d`, ReLU and max."""
    if len(vectors) == 0:
        return torch.zeros_like(layer.bias)
    pooled = []
    for taps, bias in zip(
        layer.weight.split(layer.window_sizes), layer.bias.chunk(len(layer.window_sizes)), strict=True
    ):
        padded = F.pad(vectors.T, ((len(taps) - 1) // 2, len(taps) // 2))
        pooled.append(F.conv1d(padded, taps.permute(1, 2, 0), bias).relu().max(1).values)
    return torch.cat(pooled)


def clean_probabilities(model, texts):
    body = model.netab
    sentences = [encode(body.encoder, body.embeddings(torch.tensor(ids, dtype=torch.long))) for ids in texts]
    return model.classifier(torch.stack(sentences)).softmax(1)


def noisy_probabilities(model, texts):
    """Equations 1 and 4 to 6."""
    branch, classes = model.netab.transition, model.config.num_labels
    rows = []
    for ids, clean in zip(texts, clean_probabilities(model, texts), strict=True):
        u = encode(branch.encoder, model.netab.embeddings(torch.tensor(ids)))
        parts = zip(branch.weight.chunk(classes), branch.bias.chunk(classes), branch.mixing, strict=True)
        rows.append(clean @ torch.stack([(torch.tanh(w @ u + b) @ f).softmax(0) for w, b, f in parts]))
    return torch.stack(rows)
