"""LangChain's FAISS store gives the same documents over `warpwalk.faiss` as over FAISS."""

import asyncio
import sys

import faiss
import pytest
from langchain_community.docstore.in_memory import InMemoryDocstore
from langchain_community.vectorstores import FAISS
from langchain_community.vectorstores.utils import DistanceStrategy
from langchain_core.embeddings import DeterministicFakeEmbedding

import warpwalk.faiss as ours

DIM = 16
EMBEDDINGS = DeterministicFakeEmbedding(size=DIM)
TEXTS = [f"text {number}" for number in range(120)]
METADATA = [{"shelf": number % 3} for number in range(120)]


def answers(store):
    """The texts that each kind of search finds, and their scores."""
    scored, texts = [], []
    for query in ("text 3", "text 50", "text 119", "none of them"):
        scored += store.similarity_search_with_score(query, k=5)
        scored += store.similarity_search_with_score(query, k=500)
        scored += store.similarity_search_with_score(query, filter={"shelf": 1})
        scored += store.similarity_search_with_score(query, k=20, score_threshold=12)
        texts += store.max_marginal_relevance_search(query, filter={"shelf": 2})
        texts += asyncio.run(store.as_retriever().ainvoke(query))
    texts += [document for document, _ in scored]
    return [document.page_content for document in texts], [float(score) for _, score in scored]


def assert_agree(found, wanted):
    assert found[0] == wanted[0]
    assert found[1] == pytest.approx(wanted[1], rel=1e-4, abs=1e-4)


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        (faiss.METRIC_L2, {}),
        (faiss.METRIC_L2, {"normalize_L2": True}),
        (faiss.METRIC_INNER_PRODUCT, {"distance_strategy": DistanceStrategy.MAX_INNER_PRODUCT}),
    ],
)
def test_a_store_adds_searches_deletes_and_merges(device, metric, options):
    def story(new_index):
        store, other = (FAISS(EMBEDDINGS, new_index(), InMemoryDocstore(), {}, **options) for _ in range(2))
        yield answers(store)
        store.add_texts(TEXTS[:80], METADATA[:80], ids=TEXTS[:80])
        yield answers(store)
        store.delete(TEXTS[3:70:4])
        assert store.similarity_search("text 3", k=1)[0].page_content != "text 3"
        assert store.similarity_search("text 50", k=1)[0].page_content == "text 50"
        yield answers(store)
        store.add_texts(TEXTS[80:100], METADATA[80:100], ids=TEXTS[80:100])
        other.add_texts(TEXTS[100:], METADATA[100:], ids=TEXTS[100:])
        store.merge_from(other)
        store.delete(["text 0", "text 90", "text 110"])
        yield answers(store)
        data = store.serialize_to_bytes()
        yield answers(
            FAISS.deserialize_from_bytes(data, EMBEDDINGS, allow_dangerous_deserialization=True, **options)
        )

    stories = (
        story(lambda: ours.Index(DIM, metric, device=device)),
        story(lambda: faiss.IndexFlat(DIM, metric)),
    )
    for found, wanted in zip(*stories, strict=True):
        assert_agree(found, wanted)


@pytest.mark.parametrize(("writer", "reader"), [(ours, faiss), (faiss, ours), (ours, ours)])
def test_a_saved_store_opens_under_either_module(tmp_path, monkeypatch, writer, reader):
    monkeypatch.setitem(sys.modules, "faiss", writer)
    store = FAISS.from_texts(TEXTS, EMBEDDINGS, METADATA, ids=TEXTS)
    store.delete(TEXTS[:10])
    store.save_local(tmp_path)
    monkeypatch.setitem(sys.modules, "faiss", reader)
    loaded = FAISS.load_local(tmp_path, EMBEDDINGS, allow_dangerous_deserialization=True)
    assert isinstance(store.index, writer.Index) and isinstance(loaded.index, reader.Index)
    for each in (store, loaded):
        each.delete(TEXTS[20:30])
    assert_agree(answers(loaded), answers(store))
