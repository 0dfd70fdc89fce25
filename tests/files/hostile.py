"""Writes damaged and hostile files, and prints each one's name and what its refusal must say."""

import io
import json
import os
import pickle
import struct
import zipfile

import numpy as np


def write(name, content, message):
    with open(name, "wb") as file:
        file.write(content)
    print(name, message)


def archive(members, method=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return buffer.getvalue()


def patched(content, marker, distance, replacement):
    at = content.rindex(marker) + distance
    return content[:at] + replacement + content[at + len(replacement) :]


def opcodes(value):
    return pickle.dumps(value, 2)[2:-1]


def torch_file(offset=0, shape=(4,), strides=(1,), count=4, kind="Float", key="0"):
    storage = b"(" + opcodes("storage") + b"ctorch\n%sStorage\n" % kind.encode()
    storage += opcodes(key) + opcodes("cpu") + opcodes(count) + b"tQ"
    arguments = b"".join(opcodes(part) for part in (offset, shape, strides, False, None))
    program = b"\x80\x02ctorch._utils\n_rebuild_tensor_v2\n(" + storage + arguments + b"tR."
    return archive({"a/data.pkl": program, "a/data/0": bytes(16), "a/version": "3"})


def safetensors(header, data=bytes(8)):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(shape=(2,), offsets=(0, 8)):
    return {"dtype": "F32", "shape": shape, "data_offsets": offsets}


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


OUTSIDE = "reach outside its 16 bytes"
write("offset.pt", torch_file(offset=1), OUTSIDE)
write("before.pt", torch_file(offset=-1), OUTSIDE)
write("backwards.pt", torch_file(strides=(-1,)), OUTSIDE)
write("wrapping.pt", torch_file(shape=(5,), strides=(2**62,)), OUTSIDE)
write("product.pt", torch_file(shape=(2**32, 2**32), strides=(0, 0)), "impossibly large")
write("negative.pt", torch_file(shape=(-4,)), "negative")
write("expanded.pt", torch_file(shape=(2**20, 2**20), strides=(0, 0)), "max_expanded")
write("dimensions.pt", torch_file(shape=(1,) * 65, strides=(1,) * 65), "at most 64")
write("ranks.pt", torch_file(strides=(1, 1)), "strides do not go with its shape")
write("count.pt", torch_file(count=5), "more than the 16 bytes")
write("kind.pt", torch_file(kind="Acme"), "torch.AcmeStorage")
write("key.pt", torch_file(key="../1"), "missing from the archive")
write("twice.pt", torch_file() * 2, "several archives")
write("other.pt", archive({"a/data.pkl": pickle.dumps(np.ones(1))}), "did not write it")
write("lfs.pt", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS")
write("empty.pt", b"", "the file is empty")

write("length.pkl", b"\x80\x04\x8e" + struct.pack("<Q", 2**64 - 1) + b".", "truncated")
write("memo.pkl", b"\x80\x02Nr\xff\xff\xff\xff.", "limit of 256 MiB")
write("recall.pkl", b"\x80\x02h\x05.", "an object that it has not made")
write("operands.pkl", b"\x80\x02(R.", "lacks its operands")
write("opcode.pkl", b"\x80\x02\xff.", "byte 2 is 0xff")
write("text.pkl", pickle.dumps([1], 0), "protocol 2 to 5")
write("deep.pkl", b"\x80\x02N" + b"\x85" * 100_000 + b".", "limit of 500 deep")
write("band.pkl", pickle.dumps(np.ones(2), 5, buffer_callback=[].append), "out of band")
write("short.pkl", patched(pickle.dumps(np.ones(2), 3), b"K\x02\x85", 1, b"\x03"), "do not fit")
laughs = np.ones(1)
for _ in range(40):
    laughs = [laughs, laughs]
write("laughs.pkl", pickle.dumps(laughs), "over the limit of 1000000 tensors")
wide = [np.ones(1)] + [None] * 100_000
write("wide.pkl", pickle.dumps([wide] * 100_000), "unfold to over the limit")
for name, opcode, message in ("objects", b"]]", "256 MiB"), ("opcodes", b"N0", "50000000 opcodes"):
    members = {"a/data.pkl": b"\x80\x02" + opcode * 26_000_000, "a/version": "3"}
    write(f"{name}.pt", archive(members, zipfile.ZIP_DEFLATED), message)

write("header.safetensors", struct.pack("<Q", 2**63) + b"{}", "truncated")
write("huge.safetensors", struct.pack("<Q", 200_000_000) + b"{", "limit of 100 MB")
os.truncate("huge.safetensors", 300_000_000)
write("json.safetensors", safetensors(b'{"a": {"dtype": }}'), "not a JSON object")
write("deep.safetensors", safetensors(b'{"a":' + b"[" * 999 + b"]" * 999 + b"}"), "32 deep")
write("many.safetensors", safetensors(b'{"a":[' + b"{}," * 9_000_000 + b"0]}"), "10000 nested")
write("size.safetensors", safetensors({"a": entry(shape=[3])}), "do not fit")
write("product.safetensors", safetensors({"a": entry(shape=[2**62, 2**62])}), "do not fit")
write("range.safetensors", safetensors({"a": entry(offsets=[8, 0])}), "two data_offsets")
write("beyond.safetensors", safetensors({"a": entry(offsets=[8, 16])}), "truncated")
write("overlap.safetensors", safetensors({"a": entry(), "b": entry()}), "overlap")
twice = json.dumps({"a": entry(), "b": entry()}).replace('"b"', '"a"').encode()
write("twice.safetensors", safetensors(twice), "'a' twice")
for name, place in ("up", "../a"), ("absolute", "/a"), ("number", 1):
    index = json.dumps({"weight_map": {"a": place}}).encode()
    write(f"{name}.index.json", index, "not a file in the index's folder")

packed = archive({"a.npy": npy(np.arange(1000))}, zipfile.ZIP_DEFLATED)
write("claim.npz", patched(packed, b"PK\1\2", 24, b"\0\0\0\x7f"), "cannot hold")
write("room.npz", patched(packed, b"PK\1\2", 20, b"\0\0\0\x7f"), "more than the file has")
write("place.npz", patched(packed, b"PK\1\2", 42, b"\1"), "not where the zip directory says")
write("locked.npz", patched(packed, b"PK\1\2", 8, b"\1"), "encrypted")
write("method.npz", archive({"a.npy": npy(1)}, zipfile.ZIP_BZIP2), "zip method 12")
write("promise.npz", archive({"a.npy": npy(np.ones(9))[:-1]}), "promises 72 bytes")
write("header.npy", b"\x93NUMPY\2\0\0\0\0\x7f{", "limit of 1 MiB")
