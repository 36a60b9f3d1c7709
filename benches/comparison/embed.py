"""The GPU's part of making sets: embedding passages, and finding the true neighbours."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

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

    def embed(self, tokens: np.ndarray) -> tuple[Tensor, Tensor]:
        """Mean-pooled states of unit length, after layers 4 and 6."""
        words, places, types = (
            self.weights[f"embeddings.{name}_embeddings.weight"]
            for name in ("word", "position", "token_type")
        )
        offset = places[: tokens.shape[1]] + types[0]
        pooled: dict[int, list[Tensor]] = {3: [], 5: []}
        for ids in torch.tensor(tokens).cuda().split(4096):
            states = self.norm(words[ids.long()] + offset, "embeddings")
            for layer in range(LAYERS):
                states = self.layer(states, f"encoder.layer.{layer}.")
                if layer in pooled:
                    pooled[layer].append(F.normalize(states.mean(dim=1, dtype=torch.float32)))
        return torch.cat(pooled[3]), torch.cat(pooled[5])

    def layer(self, x: Tensor, at: str) -> Tensor:
        query, key, value = (
            self.linear(x, f"{at}attention.self.{name}").unflatten(2, (HEADS, WIDTH // HEADS)).transpose(1, 2)
            for name in ("query", "key", "value")
        )
        seen = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        x = self.norm(x + self.linear(seen, at + "attention.output.dense"), at + "attention.output")
        hidden = F.gelu(self.linear(x, at + "intermediate.dense"))
        return self.norm(x + self.linear(hidden, at + "output.dense"), at + "output")

    def linear(self, x: Tensor, name: str) -> Tensor:
        return F.linear(x, self.weights[name + ".weight"], self.weights[name + ".bias"])

    def norm(self, x: Tensor, name: str) -> Tensor:
        weight, bias = self.weights[name + ".LayerNorm.weight"], self.weights[name + ".LayerNorm.bias"]
        return F.layer_norm(x, (WIDTH,), weight, bias, 1e-12)


def write(path: Path, rows: Tensor) -> None:
    with path.open("wb") as file:
        np.array(rows.shape, "<u4").tofile(file)
        rows.cpu().numpy().tofile(file)


def write_set(folder: Path, vectors: Tensor) -> None:
    """Writes the folder whole or not at all, so that a later run may trust it."""
    partial = folder.with_suffix(".partial")
    partial.mkdir(parents=True, exist_ok=True)
    suffix = "u8bin" if vectors.dtype == torch.uint8 else "fbin"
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
    middle, last = model.embed(tokens)
    # Five words from the middle of each query's passage, between the same first and last token.
    short = model.embed(tokens[-QUERIES:, [0, *range(5, 10), -1]])[1]
    sets = {
        "text384": lambda: last,
        "text768": lambda: torch.cat([middle, last], dim=1) * 0.5**0.5,
        "short384": lambda: torch.cat([last[:-QUERIES], short]),
    }
    for folder in folders:
        write_set(folder, sets[folder.name]())
