"""Writes fixtures/ with the libraries that people save their vectors with.

Needs: pip install h5py ml_dtypes numpy pandas polars pyarrow safetensors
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

    # As ann-benchmarks lays a set out. The lengths differ widely, so the metric matters.
    random = np.random.default_rng(0)
    train = (random.normal(size=(60, 4)) * random.lognormal(size=(60, 1))).astype("f4")
    test = random.normal(size=(5, 4)).astype("f4")
    distances = 1 - test @ train.T / np.outer(np.linalg.norm(test, axis=1), np.linalg.norm(train, axis=1))
    with h5py.File("tiny-4-angular.hdf5", "w") as file:
        file.attrs.update(type="dense", distance="angular", dimension=4, point_type="float")
        file["train"], file["test"] = train, test
        file["neighbors"], file["distances"] = distances.argsort()[:, :10], np.sort(distances)[:, :10]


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


if __name__ == "__main__":
    os.chdir(Path(__file__).parent / "fixtures")
    for make in (numpy_files, safetensors_files, hdf5_files, parquet_files, text_files):
        make()
