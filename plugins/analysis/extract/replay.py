"""Calls the PyTorch operator in call.json on its recorded inputs. It needs only PyTorch.

The status is 1 if a result has NaN, or Inf where no argument has, or if the calls disagree.
"""

from __future__ import annotations

import argparse
import importlib
import json
import math
import sys
from pathlib import Path
from typing import Any

torch: Any = importlib.import_module("torch")
HERE = Path(__file__).parent


def constant(kind: str, name: str) -> Any:
    value = vars(torch).get(name)
    if type(value).__name__ != kind:
        raise ValueError(f"this PyTorch has no {kind} {name!r}")
    return value


def make_tensor(given: Any, device: str) -> Any:
    dtype, shape = constant("dtype", given["dtype"]), given["shape"]
    count, size = math.prod(shape), dtype.itemsize
    strides = given["strides"] or [math.prod(shape[i + 1 :]) for i in range(len(shape))]
    reach = 1 + sum((n - 1) * step for n, step in zip(shape, strides)) if count else 0
    # As bytes, which works for every dtype, and for elements that share their memory.
    memory = torch.zeros(reach, size, dtype=torch.uint8)
    if count and "file" in given:
        data = bytearray((HERE / given["file"]).read_bytes()[-count * size :])
        places = torch.arange(reach).as_strided(shape, strides).flatten()
        memory[places] = torch.frombuffer(data, dtype=torch.uint8).view(count, size)
    return memory.flatten().to(device).view(dtype).as_strided(shape, strides)


def build(value: Any, own_device: str, device: str) -> Any:
    """What was on the op's own device goes to `device`."""
    if isinstance(value, list):
        return [build(each, own_device, device) for each in value]
    if not isinstance(value, dict):
        return value
    [(kind, inside)] = value.items()
    if kind in ("tensor", "empty"):
        place = inside.get("device", own_device)
        return make_tensor(inside, device if place == own_device else place)
    if kind == "device":
        return torch.device(device if own_device.startswith(inside) else inside)
    if kind == "float":
        return float(inside)
    if kind == "complex":
        return complex(*build(inside, own_device, device))
    return None if kind == "opaque" else constant(kind, inside)


def find_operator(name: str) -> Any:
    space, packet, overload = name.split(".")
    found = getattr(getattr(getattr(torch.ops, space), packet), overload)
    # TorchScript's own operators, and from_file, could write files.
    if not torch._C._dispatch_has_kernel(found.name()) or "filename" in str(found._schema):
        raise ValueError(f"{name} is no computation")
    return found


def leaves(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return [leaf for each in value for leaf in leaves(each)]
    if isinstance(value, (int, float, complex)):
        return [torch.tensor(complex(value), dtype=torch.complex128)]
    return [value.detach().cpu()] if isinstance(value, torch.Tensor) else []


def count_nonfinite(tensor: Any) -> tuple[int, int]:
    wide = tensor.float() if tensor.dtype.itemsize == 1 else tensor
    return int(wide.isnan().sum()), int(wide.isinf().sum())


def call_once(call: Any, device: str) -> tuple[list[Any], bool]:
    """Its results with the arguments that it writes, and whether any argument had an Inf."""
    operator = find_operator(call["operator"])
    args = build(call["args"], call["device"], device)
    kwargs = {key: build(each, call["device"], device) for key, each in call["kwargs"].items()}
    had_inf = any(count_nonfinite(each)[1] for each in leaves([args, list(kwargs.values())]))
    torch.manual_seed(0)
    result = operator(*args, **kwargs)
    schema = operator._schema
    named = dict(zip((each.name for each in schema.arguments), args), **kwargs)
    written = [named.get(each.name) for each in schema.arguments if each.is_write]
    is_returned = any(each.alias_info for each in schema.returns)
    return leaves([result, [] if is_returned else written]), had_inf


def bits(tensors: list[Any]) -> list[Any]:
    flat = (each.resolve_conj().flatten() for each in tensors)
    return [each.clone(memory_format=torch.contiguous_format).view(torch.uint8) for each in flat]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="call it N times")
    parser.add_argument("--device", help="in place of the recorded one")
    options = parser.parse_args()
    call = json.loads((HERE / "call.json").read_text(encoding="utf-8"))
    device = options.device or call["device"]
    results, had_inf = call_once(call, device)
    is_faulty = False
    for number, result in enumerate(results):
        nan, inf = count_nonfinite(result)
        is_faulty |= nan > 0 or (inf > 0 and not had_inf)
        print(f"result {number}: {result.dtype} {list(result.shape)}, {nan} NaN, {inf} Inf")
    first, others = bits(results), 0
    for _ in range(options.repeat - 1):
        others += not all(map(torch.equal, first, bits(call_once(call, device)[0])))
    if options.repeat > 1:
        print(f"{others} of {options.repeat - 1} further calls gave other bits")
    return int(is_faulty or others > 0)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError, AttributeError, RuntimeError, AssertionError) as error:
        print(f"cannot replay {HERE / 'call.json'}: {error}", file=sys.stderr)
        sys.exit(2)
