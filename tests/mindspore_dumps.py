"""Writes small dumps in each of MindSpore's layouts."""

import struct
from pathlib import Path

import numpy as np

RAW_DTYPES = {"float32": 1, "float16": 2, "int32": 7}


def put(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def array(values):
    return values if isinstance(values, np.ndarray) else np.array(values, "f4")


def npy(values, descr=None):
    """With a header as MindSpore spells it."""
    values = array(values)
    shape = "".join(f"{size}," for size in values.shape)
    header = (
        f"{{'descr': '{descr or values.dtype.str}', 'fortran_order': False, 'shape': ({shape}), }}"
    )
    header += " " * (-(len(header) + 11) % 64) + "\n"
    return (
        b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + values.tobytes()
    )


def unified(folder, node, values, place="output.0", time="", task="0.0", kind=None):
    """The names of 1.3 to 2.2, which hold only the leaf."""
    leaf = node.rsplit("/", 1)[-1]
    kind = kind or (leaf.split("-op")[0] if "-op" in leaf else "Parameter")
    return put(f"{folder}/{kind}.{leaf}.{task}.{time}.{place}.DefaultFormat.npy", npy(values))


def scoped_name(node, place="output.0", time=1):
    """Today's names, which hold the whole name and the dtype."""
    kind = node.rsplit("/", 1)[-1].split("-op")[0] if "-op" in node else "Parameter"
    flat = node.replace("/", "_").replace(".", "_")
    return f"{kind}.{flat}.0.0.{time}.{place}.DefaultFormat.Float32.npy"


def scoped(folder, node, values, place="output.0", time=1):
    return put(f"{folder}/{scoped_name(node, place, time)}", npy(values))


def legacy(folder, node, values, place="output_0", dtype="Float32", layout="DefaultFormat"):
    values = array(values)
    shape = "_".join(map(str, values.shape)) or "0"
    name = f"{node.replace('/', '--')}_{place}_shape_{shape}_{dtype}_{layout}.bin"
    return put(f"{folder}/{name}", values.tobytes())


def order(rank, nodes, graph=0):
    lines = ["NodeExecutionOrder-FullNameWithScope", *nodes, ""]
    put(f"{rank}/execution_order/ms_execution_order_graph_{graph}.csv", "\r\n".join(lines))


def history(rank, steps, graph=0):
    text = "".join(f"{step}\r\n" for step in steps)
    put(f"{rank}/execution_order/ms_global_execution_order_graph_{graph}.csv", text)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def raw(folder, node, inputs, outputs, task="2.7", layout=2, time=1634900000000000, named=True):
    """An asynchronous Ascend file. Outputs come first in the header, and last in the data."""

    def describe(values, size_field):
        shape = field(1, b"".join(map(varint, values.shape)))
        kind = field(1, RAW_DTYPES[values.dtype.name]) + field(2, layout)
        return kind + field(3, shape) + field(size_field, values.nbytes)

    inputs, outputs = [array(each) for each in inputs], [array(each) for each in outputs]
    header = field(1, b"2.0") + field(2, time)
    header += b"".join(field(3, describe(each, 6)) for each in outputs)
    header += b"".join(field(4, describe(each, 5)) for each in inputs)
    header += field(6, node.encode()) if named else b""
    data = b"".join(each.tobytes() for each in inputs + outputs)
    kind = node.rsplit("/", 1)[-1].split("-op")[0]
    path = f"{folder}/{kind}.{node.replace('/', '_')}.{task}.{time}"
    return put(path, struct.pack("<Q", len(header)) + header + data)


def marker(folder, task):
    put(f"{folder}/Opdebug.Node_OpDebug.{task}.1634900000000000", bytes(64))
