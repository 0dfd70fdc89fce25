import csv
import io
import json
import subprocess

import ml_dtypes
import numpy as np
import pytest
import safetensors.torch
import tenspect
import torch

NAMES = ["../../up", "/abs", "=cmd|' /C calc'!A0", 'a"b,c', "two\nlines", "-1", "é" * 300, ""]
NAMES += ["__metadata__", "x", "x.npy/y", "x"]
DTYPES = "bool int8 uint16 int32 uint64 float16 bfloat16 float32 float64 complex64".split()
DTYPES += "float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz".split()


def export(*arguments):
    return subprocess.run(["tenspect", "export", *arguments], capture_output=True)


@pytest.fixture
def named(tmp_path):
    with tenspect.capture(tmp_path / "run"):
        for i, name in enumerate(NAMES):
            with tenspect.op(name) as op:
                op.output(name, np.array([i, np.nan if i == 0 else 0.1]))
    return tmp_path / "run"


@pytest.fixture
def typed(tmp_path):
    tensors = {name: torch.arange(15).reshape(3, 5).to(getattr(torch, name)).T for name in DTYPES}
    with tenspect.capture(tmp_path / "run"):
        tenspect.step(2)
        tenspect.op("op", inputs=tensors).end()
    return tmp_path / "run", tensors


def test_npy_names_stay_below_the_folder(named, tmp_path):
    out = tmp_path / "a" / "b" / "out"
    assert export("npy", named, "-o", out).returncode == 0
    files = list(tmp_path.rglob("*.npy"))
    assert all(out in file.parents for file in files)
    assert sorted(np.load(file)[0] for file in files) == list(range(len(NAMES)))
    assert len(tenspect.open(out).tensors) == len(NAMES)


def test_npy_has_every_dtype(typed, tmp_path):
    run, tensors = typed
    assert export("npy", run, "-o", tmp_path / "out").returncode == 0
    for slot, (name, tensor) in enumerate(tensors.items()):
        loaded = np.load(tmp_path / f"out/step2/op/input{slot}.{name}.npy")
        loaded = loaded.view(getattr(ml_dtypes, name)) if loaded.dtype.kind == "V" else loaded
        assert loaded.dtype.name == name
        np.testing.assert_array_equal(loaded.astype("c16"), tensor.to(torch.complex128).numpy())


def test_safetensors_has_every_dtype(typed, tmp_path):
    run, tensors = typed
    assert export("safetensors", run, "-o", tmp_path / "out").returncode == 0
    loaded = safetensors.torch.load_file(tmp_path / "out")
    for slot, (name, tensor) in enumerate(tensors.items()):
        got = loaded[f"step2/op/input{slot}.{name}"]
        assert got.dtype == tensor.dtype
        assert torch.equal(got.to(torch.complex128), tensor.to(torch.complex128))


def test_safetensors_keeps_names(named, tmp_path):
    assert export("safetensors", named, "-o", tmp_path / "out").returncode == 0
    loaded = safetensors.torch.load_file(tmp_path / "out")
    assert len(loaded) == len(NAMES)
    assert [loaded[name][0] for name in NAMES[:8]] == list(range(8))


def test_csv_keeps_names_as_text(named):
    rows = list(csv.DictReader(io.StringIO(export("csv", named).stdout.decode(), newline="")))
    assert [row["name"] for row in rows] == [
        "'" + name if name.startswith(("=", "-")) else name for name in NAMES
    ]
    assert (rows[0]["nan"], rows[1]["min"], rows[1]["shape"]) == ("1", "0.1", "[2]")


def test_jsonl_is_strict_json(named, tmp_path):
    assert export("jsonl", named, "-o", tmp_path / "out").returncode == 0
    lines = (tmp_path / "out").read_bytes().splitlines()
    events = [json.loads(line, parse_constant=pytest.fail) for line in lines]
    assert [event["name"] for event in events if event["event"] == "op"] == NAMES
    assert [event["op"] for event in events if event["event"] == "finding"] == NAMES[:1]


def test_no_values_is_an_error_that_says_what_to_do(tmp_path):
    with tenspect.capture(tmp_path / "run", keep="summary"):
        tenspect.op("op", inputs=[np.ones(3)]).end()
    done = export("safetensors", tmp_path / "run", "-o", tmp_path / "out")
    assert done.returncode == 2 and b"--keep all" in done.stderr
    assert not (tmp_path / "out").exists()
    assert b"did you mean 'npy'" in export("npz", tmp_path / "run").stderr
