"""NetAb as one would write it in plain PyTorch: what the speed of ours is measured against.

`Conv1d` over 40 padded tokens, fp32, a trainable embedding, fused Adam, three forward passes.
"""

from collections import Counter

import torch
from torch import Tensor, nn
from torch.nn import functional as F

TOKENS, WIDTH, WORDS = 40, 300, 20_000


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.windows = nn.ModuleList(nn.Conv1d(WIDTH, 100, size) for size in (3, 4, 5))

    def forward(self, vectors: Tensor) -> Tensor:
        return torch.cat([window(vectors).relu().max(2).values for window in self.windows], 1)


class DirectNetAb(nn.Module):
    def __init__(self, texts: list[str]) -> None:
        super().__init__()
        common = Counter(word for text in texts for word in text.lower().split()).most_common(WORDS - 2)
        self.ids = {word: place for place, (word, _) in enumerate(common, 2)}
        self.embedding, self.a, self.ab = nn.Embedding(WORDS, WIDTH), Encoder(), Encoder()
        self.head, self.transition = nn.Linear(300, 2), nn.Linear(300, 64)
        self.mixing = nn.Parameter(torch.randn(2, 32, 2))
        self.optimizer = torch.optim.Adam(self.parameters(), fused=True)

    def encode(self, texts: list[str], limit: int = TOKENS) -> Tensor:
        rows = [[self.ids.get(word, 1) for word in text.lower().split()[:limit]] for text in texts]
        width = max(TOKENS, *map(len, rows))
        return torch.tensor([row + [0] * (width - len(row)) for row in rows])

    def vectors(self, ids: Tensor) -> Tensor:
        return F.dropout(self.embedding(ids), 0.5, self.training).transpose(1, 2)

    def forward(self, ids: Tensor) -> Tensor:
        return self.head(self.a(self.vectors(ids)))

    def step(self, loss: Tensor) -> None:
        self.optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters(), 5)
        self.optimizer.step()

    def alternating_batch(self, ids: Tensor, labels: Tensor) -> None:
        vectors = self.vectors(ids)
        hidden = self.transition(self.ab(vectors)).tanh().view(-1, 2, 32)
        matrices = torch.einsum("nih,ihj->nij", hidden, self.mixing).softmax(2)
        noisy = torch.einsum("ni,nij->nj", self.head(self.a(vectors)).softmax(1), matrices)
        self.step(F.nll_loss(noisy.log(), labels))
        with torch.no_grad():
            kept = self(ids).argmax(1) == labels
        if kept.any():
            self.step(F.cross_entropy(self(ids[kept]), labels[kept]))

    @torch.no_grad()
    def predict(self, texts: list[str]) -> Tensor:
        """Long texts are read as far as ours reads them, in batches of similar length."""
        self.eval()
        order, labels = torch.tensor([len(text) for text in texts]).argsort(), torch.zeros(len(texts), dtype=torch.long)
        for rows in order.split(64):
            labels[rows] = self(self.encode([texts[row] for row in rows.tolist()], 1024)).argmax(1)
        return labels
