"""Writes fixtures/ with the libraries that people save their vectors with.

Needs: pip install gensim h5py ml_dtypes numpy pandas polars pyarrow safetensors
"""

import os
from pathlib import Path
from typing import Any

import h5py
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from gensim.models import KeyedVectors
from safetensors.numpy import save_file

# Every file holds these. Each value is exact in f16 and bf16.
ROWS = np.array([[1.5, 2, 3], [4, -5.25, 6], [7, 8, 9.5], [0, 100, 28]])
IDS = np.array([7, 2**53 + 1, 2**64 - 1, 0], dtype=np.uint64)
BYTES = np.array([[1, 2, 3], [4, 5, 6], [7, 8, 9], [0, 200, 28]], dtype=np.uint8)
WORDS = ["plain", "with, a comma", "two\nlines; one cell", "1984"]


def numpy_files() -> None:
    np.save("plain.npy", ROWS)
    np.save("fortran-big-endian.npy", np.asfortranarray(ROWS.astype(">f2")))
    np.save("ids.npy", IDS)
    np.savez("plain.npz", ROWS)
    np.savez("positional.npz", ROWS, IDS)
    np.savez_compressed("ids.npz", ids=IDS, vectors=ROWS.T.copy().T, words=WORDS, scores=ROWS[:, 0])
    np.savez("two.npz", title=ROWS, body=-ROWS, doc_id=IDS, pickle=np.array([{}, []], dtype=object))
    np.savetxt("savetxt.txt", ROWS)
    np.savetxt("savetxt.csv", ROWS, delimiter=",", header="x,y,z")
    np.savetxt("stacked.csv", np.column_stack([[5, 3, 9, 1], ROWS]), delimiter=",")


def safetensors_files() -> None:
    save_file({"embeddings": ROWS.astype(ml_dtypes.bfloat16), "ids": IDS}, "bf16.safetensors")
    tensors = {"title": ROWS.astype(np.float16), "body": -ROWS, "doc_id": IDS, "bias": ROWS[0]}
    save_file(tensors, "two.safetensors", metadata={"format": "np"})


def hdf5_files() -> None:
    with h5py.File("chunked.h5", "w") as file:
        file.create_dataset("model/rows", data=ROWS.astype(">f4"), chunks=(3, 2), compression="gzip", shuffle=True)
        file["ids"], file["words"] = IDS, WORDS
    with h5py.File("latest.h5", "w", libver="latest") as file:
        file.create_dataset("rows", data=ROWS.astype("f2"), chunks=(1, 3), maxshape=(None, 3), fletcher32=True)

    # It holds no chunk, so every value is the fill value.
    with h5py.File("huge.h5", "w", libver="latest") as file:
        for name, shape in {"big": (20_000, 8192), "wide": (20_000, 8193), "tall": (2**31, 1)}.items():
            file.create_dataset(name, shape, "f4", chunks=(1000, 1), compression="gzip")

    # As ann-benchmarks lays a set out. The lengths differ widely, so the metric matters.
    random = np.random.default_rng(0)
    train = (random.normal(size=(60, 4)) * random.lognormal(size=(60, 1))).astype("f4")
    test = random.normal(size=(5, 4)).astype("f4")
    distances = 1 - test @ train.T / np.outer(np.linalg.norm(test, axis=1), np.linalg.norm(train, axis=1))
    with h5py.File("tiny-4-angular.hdf5", "w") as file:
        file.attrs.update(type="dense", distance="angular", dimension=4, point_type="float")
        file["train"], file["test"] = train, test
        file["neighbors"], file["distances"] = distances.argsort()[:, :10], np.sort(distances)[:, :10]


def hdf5_layouts() -> None:
    def short_float(exponent: int, order: int) -> h5py.h5t.TypeID:
        kind = h5py.h5t.IEEE_F32LE.copy()
        kind.set_fields(15, 15 - exponent, exponent, 0, 15 - exponent)
        kind.set_precision(16)
        kind.set_size(2)
        kind.set_ebias(2 ** (exponent - 1) - 1)
        kind.set_order(order)
        return kind

    def padded(plain: h5py.h5t.TypeID, precision: int, offset: int) -> h5py.h5t.TypeID:
        kind = plain.copy()
        kind.set_precision(precision)
        kind.set_offset(offset)
        return kind

    with h5py.File("layouts.h5", "w", libver="latest") as file:
        for name, kind, values in [
            ("bf16", short_float(8, h5py.h5t.ORDER_LE), ROWS),
            ("bf16-big-endian", short_float(8, h5py.h5t.ORDER_BE), ROWS),
            ("odd", short_float(6, h5py.h5t.ORDER_LE), ROWS),
            ("shifted", padded(h5py.h5t.STD_I16BE, 12, 3), (4 * ROWS).astype("i2")),
            ("narrow", padded(h5py.h5t.STD_I32LE, 12, 0), (4 * ROWS).astype("i4")),
            ("ids", padded(h5py.h5t.STD_U16LE, 12, 4), np.array([5, 3, 4095, 1])),
        ]:
            dataset = h5py.h5d.create(file.id, name.encode(), kind, h5py.h5s.create_simple(values.shape))
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, values)


def parquet_files() -> None:
    def write(name: str, columns: dict[str, Any], **options: Any) -> None:
        pq.write_table(pa.table(columns), f"{name}.parquet", store_schema=False, **options)

    lists = ROWS.tolist()
    pd.DataFrame({"id": IDS, "text": WORDS, "embedding": list(ROWS)}).to_parquet("pandas.parquet")
    pl.DataFrame({"id": IDS, "embedding": ROWS.astype("f4")}).write_parquet("polars.parquet")
    large = pa.array(lists, pa.large_list(pa.float32()))
    write("groups", {"ID": IDS.astype(str), "v": large}, compression="gzip", row_group_size=3, data_page_version="2.0")
    write("f16", {"v": pa.FixedSizeListArray.from_arrays(ROWS.astype("f2").ravel(), 3)}, compression="lz4")
    write("bytes", {"v": list(BYTES)})
    write("two", {"doc_id": IDS, "title": lists, "body": (-ROWS).tolist()})
    write("bad", {
        "null": [*lists[:2], None, lists[3]],
        "hole": [*lists[:3], [1.0, None, 2.0]],
        "ragged": [lists[0], [1.0], *lists[2:]],
        "good": lists,
        "id": [1, 2, -3, 4],
    }, row_group_size=2)
    write("checksum", {"v": lists}, compression="none", write_page_checksum=True, write_statistics=False)
    write("map", {"v": pa.array([{"d0": 1.0, "d1": 2.0}], pa.map_(pa.string(), pa.float32()))})

    def zeros(rows: int, dim: int) -> pa.Array:
        return pa.FixedSizeListArray.from_arrays(np.zeros(rows * dim), dim)

    # The rows of the first do not fit in the tests' memory. Those of the second do, but its one page does not.
    small = {"compression": "zstd", "data_page_size": 2**30}
    write("huge", {"big": zeros(6500, 8192), "wide": zeros(6500, 8193)}, **small)
    write("page", {"v": zeros(3000, 8192)}, use_dictionary=False, **small)


def range_indexes() -> None:
    def frame(ids: range) -> pd.DataFrame:
        return pd.DataFrame({"v": list(ROWS)}, index=pd.RangeIndex(ids, name="id"))

    plain = pd.DataFrame({"v": list(ROWS)})
    for name, made in {
        "set": plain.assign(id=[1, 2, 3, 4]).set_index("id"),
        "kept": frame(range(1, 5)).assign(id=[1, 2, 3, 4]),
        "falling": frame(range(30, -1, -10)).rename_axis("doc"),
        "negative": frame(range(1, -3, -1)),
        "default": plain,
        "sliced": pd.concat([plain, plain], ignore_index=True)[4:],
    }.items():
        table = pa.Table.from_pandas(made)
        assert table.schema.pandas_metadata["index_columns"][0]["kind"] == "range"
        made.to_parquet(f"range-{name}.parquet")
    pq.write_table(pa.Table.from_pandas(frame(range(1, 5))).slice(1), "range-stale.parquet")


def text_files() -> None:
    wide = pd.DataFrame(ROWS)
    wide.to_csv("pandas-index.csv")
    wide.to_csv("pandas-no-index.csv", index=False)
    named = wide.add_prefix("d").assign(id=IDS, text=WORDS)
    named.to_csv("german.csv", sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n")
    named.to_csv("utf16.tsv", sep="\t", encoding="utf-16", index=False)
    frame = pd.DataFrame({"id": IDS, "text": WORDS, "stars": [5, 1, 2, 2], "embedding": ROWS.tolist()})
    frame.to_csv("lists.csv")
    frame.to_json("pandas.jsonl", orient="records", lines=True)
    frame.assign(embedding=list(ROWS)).to_csv("arrays.csv", index=False)
    frame.assign(embedding=[list(row) for row in ROWS.astype("f4")]).to_csv("scalars.csv", index=False)

    words = KeyedVectors(3)
    words.add_vectors(['"', ". . .", "[", '"s'], ROWS)
    words.save_word2vec_format("word2vec.vec")
    words.save_word2vec_format("glove.txt", write_header=False)


def attribute_files() -> None:
    """The rows of `CSV` in cli/attributes.rs."""
    rows = np.array([[1, 2, 3], [4, 5, 6], [7, 8, 9], [0, 100, 28]], np.float32)
    ids, times, scores = [10, 11, 12, 13], [5, 150, 200, 250], [0.5, 1, -2.5, 8]
    columns = {
        "id": ids,
        "vector": pa.array(rows.tolist(), pa.list_(pa.float32())),
        "tenant": pa.array(["acme", "007", "acme", "a,b"]).dictionary_encode(),
        "time": pa.array(times, pa.uint8()),
        "score": pa.array(scores, pa.float32()),
        "tags": [["new", "on sale"], None, ["new"], ["old", None, "new"]],
        "gaps": [1, 2, None, 4],
    }
    pq.write_table(pa.table(columns), "attributes.parquet", row_group_size=3, store_schema=False)
    np.savez("attributes.npz", ids=ids, vectors=rows, time=times, score=scores)


if __name__ == "__main__":
    os.chdir(Path(__file__).parent / "fixtures")
    for make in (numpy_files, safetensors_files, hdf5_files, hdf5_layouts, parquet_files, range_indexes, text_files):
        make()
    attribute_files()
