"""A set too large to hold: the model's state of each token in its context, made a chunk at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .embed import MiniLM
from .sources import PASSAGE_TOKENS, QUERIES

K = 10


class Tokens:
    """384 dimensions are the last layer as f32. 768 are layers 3 and 6, rounded to i8 with one scale."""

    def __init__(self, kit: Path, base: np.ndarray, asking: np.ndarray, dim: int) -> None:
        self.model, self.base, self.layers = MiniLM(kit), base, (3, 6) if dim == 768 else (6,)
        self.scale = 127 / next(self.floats(base)).abs().max() if dim == 768 else None
        each = torch.arange(QUERIES)
        self.queries = torch.cat(list(self.rounded(asking)))[each * PASSAGE_TOKENS + each % PASSAGE_TOKENS]
        self.distances = torch.full((QUERIES, K), torch.inf, device="cuda")
        self.ids = torch.zeros((QUERIES, K), dtype=torch.long, device="cuda")

    def chunks(self, rows: int) -> Iterator[Tensor]:
        """Once they have all been taken, `ids` and `distances` are each query's true neighbours among them."""
        self.distances.fill_(torch.inf)
        done = 0
        for chunk in self.rounded(self.base[: -(-rows // PASSAGE_TOKENS)]):
            self.note(chunk[: rows - done].float(), done)
            yield chunk[: rows - done]
            done += len(chunk)

    def floats(self, tokens: np.ndarray) -> Iterator[Tensor]:
        for states, _ in self.model.states(tokens):
            parts = [F.normalize(states[layer][:, 1:-1].flatten(0, 1).float()) for layer in self.layers]
            yield F.normalize(torch.cat(parts, dim=1))

    def rounded(self, tokens: np.ndarray) -> Iterator[Tensor]:
        for rows in self.floats(tokens):
            yield rows if self.scale is None else (rows * self.scale).round().clamp(-127, 127).char()

    def note(self, rows: Tensor, first: int) -> None:
        """TF32 is exact for bytes. For floats it only makes a shortlist, which is measured in f32."""
        queries = self.queries.float()
        torch.backends.cuda.matmul.allow_tf32 = True
        scores = torch.addmm(rows.square().sum(dim=1), queries, rows.T, alpha=-2)
        least = scores.amin(dim=1) + queries.square().sum(dim=1)
        hopeful = (least < self.distances[:, -1] * 1.01 + 0.01).nonzero()[:, 0]
        near = scores[hopeful].topk(min(32, len(rows)), largest=False).indices
        exact = (rows[near] - queries[hopeful, None]).square().sum(dim=2)
        self.distances[hopeful], order = torch.cat([self.distances[hopeful], exact], 1).topk(K, largest=False)
        self.ids[hopeful] = torch.cat([self.ids[hopeful], near + first], 1).gather(1, order)
