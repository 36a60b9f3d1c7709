"""The GPU's part of making sets: embedding passages, and finding the true neighbours."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .sets import HAMMING_MARK
from .sources import QUERIES

TRUE_NEIGHBOURS = 100
WIDTH, HEADS, LAYERS = 384, 12, 6


class MiniLM:
    """all-MiniLM-L6-v2, from the weights that `fetch` packed."""

    def __init__(self, kit: Path) -> None:
        stored = dict(np.load(kit / "minilm.npz"))
        self.weights = {
            name: torch.tensor(values * stored.get(name + ":scale", 1)).half().cuda()
            for name, values in stored.items()
            if ":" not in name
        }

    def states(self, tokens: np.ndarray) -> Iterator[tuple[list[Tensor], Tensor]]:
        """For some passages at a time, their tokens' states before and after each layer, and inside the last."""
        words, places, types = (
            self.weights[f"embeddings.{name}_embeddings.weight"]
            for name in ("word", "position", "token_type")
        )
        offset = places[: tokens.shape[1]] + types[0]
        for ids in torch.tensor(tokens).cuda().split(4096):
            states = [self.norm(words[ids.long()] + offset, "embeddings")]
            for layer in range(LAYERS):
                state, hidden = self.layer(states[-1], f"encoder.layer.{layer}.")
                states.append(state)
            yield states, hidden

    def embed(self, tokens: np.ndarray) -> list[Tensor]:
        """Mean-pooled states of unit length: after layers 4 and 6, and inside the last."""
        pooled = [
            [F.normalize(x.mean(dim=1, dtype=torch.float32)) for x in (states[4], states[6], hidden)]
            for states, hidden in self.states(tokens)
        ]
        return [torch.cat(parts) for parts in zip(*pooled, strict=True)]

    def layer(self, x: Tensor, at: str) -> tuple[Tensor, Tensor]:
        query, key, value = (
            self.linear(x, f"{at}attention.self.{name}").unflatten(2, (HEADS, WIDTH // HEADS)).transpose(1, 2)
            for name in ("query", "key", "value")
        )
        seen = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        x = self.norm(x + self.linear(seen, at + "attention.output.dense"), at + "attention.output")
        hidden = F.gelu(self.linear(x, at + "intermediate.dense"))
        return self.norm(x + self.linear(hidden, at + "output.dense"), at + "output"), hidden

    def linear(self, x: Tensor, name: str) -> Tensor:
        return F.linear(x, self.weights[name + ".weight"], self.weights[name + ".bias"])

    def norm(self, x: Tensor, name: str) -> Tensor:
        weight, bias = self.weights[name + ".LayerNorm.weight"], self.weights[name + ".LayerNorm.bias"]
        return F.layer_norm(x, (WIDTH,), weight, bias, 1e-12)


def write(path: Path, rows: Tensor) -> None:
    values = np.packbits(rows.cpu().numpy(), axis=1) if rows.dtype == torch.bool else rows.cpu().numpy()
    with path.open("wb") as file:
        np.array(values.shape, "<u4").tofile(file)
        values.tofile(file)


def write_set(folder: Path, vectors: Tensor) -> None:
    """Writes the folder whole or not at all, so that a later run may trust it. Booleans are packed."""
    partial = folder.with_suffix(".partial")
    partial.mkdir(parents=True, exist_ok=True)
    suffix = "fbin" if vectors.is_floating_point() else "u8bin"
    if vectors.dtype == torch.bool:
        (partial / HAMMING_MARK).touch()
    base, queries = vectors[:-QUERIES], vectors[-QUERIES:]
    write(partial / f"base.{suffix}", base)
    write(partial / f"query.{suffix}", queries)
    base = base.float()
    norms = base.square().sum(dim=1)
    nearest = [
        torch.addmm(norms, some.float(), base.T, alpha=-2).topk(TRUE_NEIGHBOURS, largest=False).indices
        for some in queries.split(250)
    ]
    write(partial / "truth.ibin", torch.cat(nearest).int())
    partial.rename(folder)


def write_sift(folder: Path, rows: np.ndarray) -> None:
    write_set(folder, torch.tensor(rows).cuda())


def write_text(kit: Path, folders: list[Path], tokens: np.ndarray) -> None:
    model = MiniLM(kit)
    middle, last, hidden = model.embed(tokens)
    # Five words from the middle of each query's passage, between the same first and last token.
    short = model.embed(tokens[-QUERIES:, [0, *range(5, 10), -1]])[1]
    sets = {
        "text384": lambda: last,
        "text768": lambda: torch.cat([middle, last], dim=1) * 0.5**0.5,
        "text1536": lambda: hidden,
        "short384": lambda: torch.cat([last[:-QUERIES], short]),
        "bits384": lambda: last > last.mean(dim=0),
        "bits1536": lambda: hidden > hidden.mean(dim=0),
    }
    for folder in folders:
        write_set(folder, sets[folder.name]())
