"""Searches Python's language reference by meaning: python search.py "how do I leave a loop early?" """

import sys
from pydoc_data.topics import topics

import numpy as np
import onnxruntime
import warpwalk
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer, Truncation

MODEL = "Xenova/all-MiniLM-L6-v2"
BATCH = 32
QUESTIONS = ["how do I leave a loop early?", "make a small function that has no name"]


class Embedder:
    def __init__(self) -> None:
        self.model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
        self.tokenizer = Tokenizer.from_pretrained(MODEL).compile()

    def embed(self, texts: list[str]) -> NDArray[np.float32]:
        return np.concatenate([self._batch(texts[at : at + BATCH]) for at in range(0, len(texts), BATCH)])

    def _batch(self, texts: list[str]) -> NDArray[np.float32]:
        encoded = self.tokenizer.encode_batch(texts, padding=Padding(), truncation=Truncation(256))
        ids = np.array([text.ids for text in encoded], np.int64)
        mask = np.array([text.attention_mask for text in encoded], np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        tokens = self.model.run(["last_hidden_state"], inputs)[0]
        return np.mean(tokens, axis=1, where=mask[..., np.newaxis] == 1)


def paragraphs() -> list[str]:
    """The prose of the reference, shortest first, so that a batch needs little padding."""
    blocks = (block for topic in topics.values() for block in topic.split("\n\n") if block[:1].isalpha())
    texts = {" ".join(block.split()) for block in blocks}
    return sorted((text for text in texts if len(text) >= 100), key=lambda text: (len(text), text))


def main() -> None:
    embedder, texts, questions = Embedder(), paragraphs(), sys.argv[1:] or QUESTIONS
    index = warpwalk.Index.build(embedder.embed(texts), metric="cosine")
    print(index)
    found = index.search(embedder.embed(questions), k=3)
    for question, ids, distances, mask in zip(questions, found.ids, found.distances, found.mask):
        print(f"\n{question}")
        for row, distance in zip(ids[mask], distances[mask]):
            print(f"  {distance:.2f}  {texts[row][:100]}")


if __name__ == "__main__":
    main()
