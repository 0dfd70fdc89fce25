"""Writes tensor files with the real libraries, and in expected.json what each of them holds."""

import argparse
import array
import collections
import dataclasses
import io
import json
import pickle
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import safetensors.torch
import torch

DTYPES = dict(
    zip(
        "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64 "
        "float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz complex64 complex128".split(),
        "bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 "
        "f8e4m3fn f8e4m3fnuz f8e5m2 f8e5m2fnuz c64 c128".split(),
    )
)
expected = {}
torch.manual_seed(1)
rng = np.random.default_rng(1)


def describe(tensor):
    if isinstance(tensor, torch.Tensor):
        dtype = str(tensor.dtype).removeprefix("torch.")
        tensor = tensor.detach().resolve_conj().resolve_neg()
        values = (tensor.double() if tensor.is_floating_point() else tensor).numpy()
    else:
        dtype, values = tensor.dtype.name, np.asarray(tensor)
    if "complex" in dtype:
        flat = np.ascontiguousarray(values, "c16").view("f8")
    else:
        flat = values.astype("f8") if "float" in dtype else values + np.uint8(0)
    return {"dtype": DTYPES[dtype], "shape": list(values.shape), "values": flat.ravel().tolist()}


def expect(path, tensors):
    expected[path] = {name: describe(tensor) for name, tensor in tensors.items()}
    return path


def flatten(tree, prefix=""):
    if isinstance(tree, (torch.Tensor, np.ndarray, np.generic)):
        return {prefix[:-1]: tree}
    children = tree.items() if isinstance(tree, dict) else enumerate(tree)
    found = {}
    for key, child in children if isinstance(tree, (dict, list, tuple)) else ():
        found |= (
            {} if child is None or type(child) in (int, str) else flatten(child, f"{prefix}{key}/")
        )
    return found


def torch_types():
    base = torch.randn(3, 4, dtype=torch.complex128) * 20
    return {
        name: (base if "complex" in name else base.real.abs() if name[0] == "u" else base.real).to(
            getattr(torch, name), copy=True
        )
        for name in DTYPES
    }


def numpy_types():
    base = rng.normal(size=(2, 3)) * 20
    return {
        name: (abs(base) if name[0] == "u" else base + 1j if "complex" in name else base).astype(
            getattr(ml_dtypes, name, name)
        )
        for name in DTYPES
    }


def torch_views():
    base, complex_base = torch.randn(4, 6), torch.randn(2, 3, dtype=torch.complex64)
    return {
        "whole": base,
        "tied": base,
        "offset": base[2:],
        "strided": base.t()[1::2, 1:],
        "expanded": base[1, :3].expand(5, 3),
        "windows": base.flatten().unfold(0, 5, 3),
        "scalar": base[3, 5],
        "empty": base[:0],
        "channels_last": torch.randn(2, 3, 4, 2).to(memory_format=torch.channels_last),
        "conjugate": complex_base.conj().t(),
        "negated": complex_base.clone().conj().imag,
        "fp8_view": base.to(torch.float8_e4m3fn)[1:, ::2],
        "parameter": torch.nn.Parameter(base[0].clone()),
        "nested": {"list": [base[0], None, (base[1], "text", 2**70)], 7: {"é ü": base[2]}},
    }


def numpy_layouts():
    base = rng.normal(size=(2, 3, 4)).astype("f4")
    return {
        "fortran": np.asfortranarray(base),
        "permuted": base.transpose(1, 2, 0),
        "strided": base[:, ::2, ::-1],
        "big": base.astype(">f8"),
        "scalar": np.float32(2.5),
        "empty": base[:0],
    }


@dataclasses.dataclass
class Batch:
    inputs: torch.Tensor
    size: int


Pair = collections.namedtuple("Pair", "first second")


def write_torch():
    tree = {"types": torch_types(), "views": torch_views()}
    torch.save(tree, expect("zip.pt", flatten(tree)))
    torch.save(tree, expect("protocol5.bin", flatten(tree)), pickle_protocol=5)
    torch.save(tree, expect("legacy.pth", flatten(tree)), _use_new_zipfile_serialization=False)
    lone = torch.randn(2, 3)
    torch.save(lone, expect("lone.pt", {"lone": lone}))

    model = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.Sequential(torch.nn.BatchNorm1d(3)))
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(4, 2)).square().sum().backward()
    optimizer.step()
    state = model.state_dict()
    torch.save(model, expect("module.pt", state))
    checkpoint = {
        "model": state,
        "optimizer": optimizer.state_dict(),
        "args": argparse.Namespace(a=1),
    }
    tensors = flatten({"model": state, "optimizer": {"state": checkpoint["optimizer"]["state"]}})
    torch.save(checkpoint, expect("checkpoint.ckpt", tensors))
    scripted = {name.replace(".", "/"): tensor for name, tensor in state.items()}
    torch.jit.script(model).save(expect("scripted.pt", scripted))

    tagged, sparse = lone.clone(), lone.to_sparse()
    tagged.scale = torch.tensor(2.0)
    objects = {"batch": Batch(lone, 2), "pair": Pair(lone[0], lone[1]), "tagged": tagged}
    objects |= {"sparse": sparse, "storage": lone.storage()}
    tensors = {"batch/inputs": lone, "pair/0": lone[0], "pair/1": lone[1], "tagged": tagged}
    tensors |= {"tagged/scale": tagged.scale, "sparse/indices": sparse.indices()}
    tensors |= {"sparse/values": sparse.values(), "storage": lone.flatten()}
    torch.save(objects, expect("objects.pt", tensors))

    # A tensor from a GPU differs only in the tag that this gives its storage.
    torch.serialization.register_package(0, lambda _: "cuda:1", lambda *_: None)
    torch.save(lone, expect("gpu.pt", {"gpu": lone}))
    Path(expect("gpu.pkl", {"gpu": lone})).write_bytes(pickle.dumps(lone))
    assert b"cuda:1" in Path("gpu.pt").read_bytes() and b"cuda:1" in Path("gpu.pkl").read_bytes()
    torch.serialization._package_registry.pop(0)

    with zipfile.ZipFile("zip.pt") as old:
        with zipfile.ZipFile(
            expect("repacked.zip", flatten(tree)), "w", zipfile.ZIP_DEFLATED
        ) as new:
            for name in reversed(old.namelist()):
                new.writestr(name, old.read(name))
    with zipfile.ZipFile("lone.pt") as old:
        with zipfile.ZipFile(expect("big-endian.pt", {"big-endian": lone}), "w") as new:
            swapped = {"lone/byteorder": b"big", "lone/data/0": lone.numpy().byteswap().tobytes()}
            for name in old.namelist():
                new.writestr(name, swapped.get(name, old.read(name)))


def write_pickles():
    tree = {"torch": torch_types(), "views": torch_views(), "numpy": numpy_types()}
    tree |= {"layouts": numpy_layouts()}
    small = {"t": torch.randn(2, 2).t(), "n": np.arange(3)}
    for protocol in range(2, 6):
        for name, content in ("protocol", tree), ("small", small):
            path = expect(f"{name}{protocol}.pkl", flatten(content))
            Path(path).write_bytes(pickle.dumps(content, protocol))


class Pipe(io.BytesIO):
    """zipfile cannot go back in it, and so writes each member's size after the member."""

    def seek(self, *_):
        raise OSError


def write_numpy():
    typed = numpy_types()
    arrays = {name: array for name, array in typed.items() if "float8" not in name}
    arrays |= numpy_layouts() | {"e5m2": typed["float8_e5m2"], "layer/0": np.arange(4)}
    np.savez(expect("stored.npz", arrays), **arrays)
    np.savez_compressed(expect("deflated.npz", arrays), **arrays)
    pipe = Pipe()
    np.savez_compressed(pipe, **arrays)
    Path(expect("piped.npz", arrays)).write_bytes(pipe.getvalue())
    # Then every size and offset is past the limit, as in an archive of several GiB.
    limit, zipfile.ZIP64_LIMIT = zipfile.ZIP64_LIMIT, 1
    np.savez(expect("zip64.npz", arrays), **arrays)
    zipfile.ZIP64_LIMIT = limit
    assert b"PK\6\6" in Path("zip64.npz").read_bytes()

    tree = {"types": typed, "more": [np.ones(2)]}
    np.save(expect("dict.npy", flatten(tree)), tree)
    np.savez_compressed(
        expect("dict.npz", flatten({"x": tree["more"][0], "d": tree})), x=tree["more"][0], d=tree
    )
    ragged = [np.arange(2), np.arange(3.0)]
    np.save(expect("ragged.npy", flatten(ragged)), np.array(ragged, object))
    for name in "bfloat16", "float8_e5m2", "int16":
        np.save(expect(f"{name}.npy", {name: typed[name].T}), typed[name].T)


def write_safetensors():
    tensors = {name: tensor for name, tensor in torch_types().items() if name != "complex128"}
    tensors |= {"empty": torch.zeros(0, 3), "scalar": torch.tensor(1.5), 'q"uo\\te': torch.ones(1)}
    ordered = "bfloat16 bool complex64 empty float8_e4m3fn float8_e4m3fnuz float8_e5m2 "
    ordered += 'float8_e5m2fnuz float16 float32 float64 int8 int16 int32 int64 q"uo\\te scalar '
    ordered += "uint8 uint16 uint32 uint64"
    path = expect("all.safetensors", {name: tensors[name] for name in ordered.split()})
    safetensors.torch.save_file(tensors, path, metadata={"format": "pt", "note": "it's {[,"})

    layers = {f"layer.{number}": torch.randn(2) for number in (1, 2, 10, 11)}
    for stem, extension, save in (
        ("model", "safetensors", safetensors.torch.save_file),
        ("pytorch_model", "bin", torch.save),
    ):
        Path(extension).mkdir()
        places = {}
        for number in 1, 2:
            shard = dict(list(layers.items())[number - 1 :: 2])
            places |= dict.fromkeys(shard, f"{stem}-0000{number}-of-00002.{extension}")
            save(shard, f"{extension}/{stem}-0000{number}-of-00002.{extension}")
        index = Path(expect(f"{extension}/{stem}.{extension}.index.json", layers))
        index.write_text(
            json.dumps({"metadata": {"total_size": 32}, "weight_map": places}, indent=2)
        )
    Path("whole").mkdir()
    safetensors.torch.save_file(layers, expect("whole/model.safetensors", layers))


def write_seeds():
    """A fuzzer gets further from many small files than from a few large ones."""
    Path("seeds").mkdir()
    lone = torch.ones(2)
    objects = torch_views() | numpy_layouts() | {"module": torch.nn.ReLU(), "batch": Batch(lone, 1)}
    objects |= {"sparse": lone.to_sparse(), "meta": lone.to("meta"), "set": {1, frozenset([2.5])}}
    objects |= {"ragged": np.array([np.ones(1), {(1, None): lone}], object)}
    objects |= {"floats": {"loss": np.nan, "best": np.inf, "rows": [[1.5, 2], [3, np.inf]]}}
    objects |= {"masked": np.ma.masked_invalid([1, np.nan]), "array": array.array("f", [1, 2])}
    objects |= {"records": np.zeros(2, [("a", "f4", 2), ("b", "U1")]), "half": lone.chalf().conj()}
    for number, (name, value) in enumerate(objects.items()):
        Path(f"seeds/{name}.pkl").write_bytes(pickle.dumps(value, 2 + number % 4))
        torch.save(value, f"seeds/{name}.pth", _use_new_zipfile_serialization=False)
        torch.save(value, f"seeds/{name}.pt")
    for name, layout in numpy_layouts().items():
        np.save(f"seeds/{name}.npy", layout)
        np.savez_compressed(f"seeds/{name}.npz", layout)


for write in write_torch, write_pickles, write_numpy, write_safetensors, write_seeds:
    write()
Path("expected.json").write_text(json.dumps(expected))
