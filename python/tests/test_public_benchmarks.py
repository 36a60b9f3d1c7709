"""The adapter in benches/public, found and called as VIBE and ann-benchmarks find and call an algorithm."""

import importlib
import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from oracle import nearest, recall

INSTALL = Path(__file__).parents[2] / "benches/public/install.py"
IMAGE_KEYS = {"vibe": "singularity_image", "ann_benchmarks": "docker_tag"}


@pytest.fixture
def config(package, tmp_path, monkeypatch):
    base = tmp_path / package / "algorithms/base"
    base.mkdir(parents=True)
    (base / "module.py").write_text("class BaseANN: ...")
    subprocess.run([sys.executable, INSTALL, tmp_path], check=True)
    monkeypatch.syspath_prepend(tmp_path)
    yield yaml.safe_load((base.parent / "warpwalk/config.yml").read_text())
    for name in [name for name in sys.modules if name.split(".")[0] == package]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("package", "kind", "distance", "metric"),
    [
        ("vibe", "float", "ip", "ip"),
        ("vibe", "float", "cosine", "cosine"),
        ("vibe", "float", "normalized", "ip"),
        ("vibe", "int8", "euclidean", "l2"),
        ("vibe", "uint8", "euclidean", "l2"),
        ("vibe", "binary", "hamming", "l2"),
        ("ann_benchmarks", "bit", "hamming", "l2"),
        ("ann_benchmarks", "float", "euclidean", "l2"),
        ("ann_benchmarks", "float", "angular", "cosine"),
    ],
)
def test_every_setting_runs_and_finds_the_neighbours(device, rows, config, package, kind, distance, metric):
    points = rows[:520]
    if distance == "normalized":
        points = points / np.linalg.norm(points, axis=1, keepdims=True)
    if distance == "hamming":
        points = points @ np.random.default_rng(0).normal(size=(points.shape[1], 4001)) > 0
    elif kind != "float":
        points = (15 * points + 128 * (kind == "uint8")).astype(kind)
    truth = nearest(points[:500], points[500:], 10, metric)
    train, test = np.split(np.packbits(points, axis=1) if kind == "binary" else points, [500])

    on_gpu = device == "cuda"
    (entry,) = (e for e in config[kind][distance] if e.get("gpu", e.get("disabled", False)) == on_gpu)
    assert entry[IMAGE_KEYS[package]].endswith("warpwalk")
    constructor = getattr(importlib.import_module(f"{entry['module']}.module"), entry["constructor"])
    names = []
    for group in entry["run_groups"].values():
        (built_with,) = itertools.product(*group["args"])
        arguments = [distance if each == "@metric" else each for each in (*entry["base_args"], *built_with)]
        algorithm = constructor(*json.loads(json.dumps(arguments)))
        algorithm.fit(train)
        assert algorithm.index.info().backend.startswith(device)
        for query_arguments in itertools.product(*group["query_args"]):
            algorithm.set_query_arguments(*query_arguments)
            algorithm.batch_query(test, 10)
            batch = np.array(algorithm.get_batch_results())
            single = np.array([algorithm.query(query, 10) for query in test])
            assert train[batch].shape == train[single].shape == (20, 10, train.shape[1])
            names.append(str(algorithm))
        assert recall(batch, truth) > 0.98 and recall(single, truth) > 0.98

        # A harness takes every id for a row, so padding must not reach it.
        algorithm.batch_query(test, 600)
        for ids in (algorithm.query(test[0], 600), algorithm.get_batch_results()[0]):
            assert sorted(ids) == list(range(500))
    assert len(set(names)) == len(names) > 2
