"""Counts verify's false alarms, and the planted faults that it blames on their own op."""

from __future__ import annotations

import argparse
import collections
import contextlib
import copy
import json
import pathlib
import tempfile
from typing import Any

import tenspect.torch
from architectures import HELD_OUT, TUNING, inputs_for, load, train_once
from devices import FAULTS, Faulty, Honest, Plain
from networks import torch

DTYPES = (torch.bfloat16, torch.float16, torch.float32)
SPOILED_SHARE = 0.08
# The CPU's kernels for these add up in 16 bits, which is a defect of theirs.
DEFECTIVE_IN_16_BITS = ("aten.native_layer_norm_backward.", "aten.embedding_dense_backward.")

Call = tuple[str, int]


def judge(model: Any, given: Any, device: Any) -> tuple[dict[Call, bool], list[str]]:
    """Whether each call has failed, by its type and count; and what could not be verified."""
    torch.manual_seed(1)
    with tempfile.TemporaryDirectory() as folder:
        events = pathlib.Path(folder, "events.jsonl")
        pipeline = {"analyses": ["verify", {"plugin": "jsonl", "output": str(events)}]}
        with device, tenspect.torch.capture(model, pipeline=pipeline, verify="all") as live:
            # A planted fault may end in an index that is out of range.
            with contextlib.suppress(*[IndexError] * isinstance(device, Faulty)):
                train_once(model, given)
        failed: dict[int, bool] = {}
        calls: collections.Counter[str] = collections.Counter()
        verdicts = {}
        for event in map(json.loads, events.read_text().splitlines()):
            if event["event"] == "measurement" and event["name"] == "error":
                failed[event["op_id"]] = failed.get(event["op_id"]) or event["values"]["failed"]
            elif event["event"] == "op":
                calls[event["type"]] += 1
                if event["op_id"] in failed:
                    verdicts[event["type"], calls[event["type"]]] = failed[event["op_id"]]
    assert live is not None and live.result is not None
    return verdicts, [each.message for each in live.result if each.kind == "incomplete"]


def measure(kind: str, source: Any, counts: collections.Counter[Any]) -> None:
    original = load(kind, source)
    given = inputs_for(original, source)
    for dtype in DTYPES:
        faulty = Faulty(SPOILED_SHARE, f"{kind} {dtype}")
        for device in Plain(), Honest(), faulty:
            title = type(device).__name__
            torch.backends.mkldnn.matmul.fp32_precision = "tf32" if title == "Honest" else "ieee"
            verdicts, gaps = judge(copy.deepcopy(original).to(dtype), given, device)
            planted = faulty.planted if device is faulty else {}
            remarks = collections.Counter(gaps)
            for call, fault in planted.items():
                counts[fault, dtype, "planted"] += 1
                counts[fault, dtype, "found"] += verdicts.get(call, False)
                remarks[f"missed {fault} in {call[0]}"] += not verdicts.get(call, False)
            for call, failed in verdicts.items():
                is_defect = dtype != torch.float32 and call[0].startswith(DEFECTIVE_IN_16_BITS)
                if call not in planted:
                    counts[title, "ops"] += 1
                    counts[title, "defects" if is_defect else "alarms"] += failed
                    remarks[f"false alarm in {call[0]}"] += failed and not is_defect
            counts[title, "gaps"] += len(gaps)
            for remark, count in (+remarks).items():
                print(f"{kind}, {dtype}, {title.lower()}: {remark} ({count})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(HELD_OUT), help="such as gpt2")
    torch.set_num_threads(1)
    counts: collections.Counter[Any] = collections.Counter()
    for kind in parser.parse_args().kinds:
        measure(kind, (TUNING | HELD_OUT)[kind], counts)

    for title in "Plain", "Honest", "Faulty":
        alarms, ops, gaps, defects = (
            counts[title, x] for x in ("alarms", "ops", "gaps", "defects")
        )
        print(
            f"{title}: {alarms} false alarms (target 0) in {ops} sound ops; {gaps} gaps;", end=" "
        )
        print(f"{defects} alarms at known defects")
    print(f"{'the exact op (target 99%)':28}" + "".join(f"{str(each)[6:]:>14}" for each in DTYPES))
    for fault in FAULTS:
        cells = (f"{counts[fault, d, 'found']} of {counts[fault, d, 'planted']}" for d in DTYPES)
        print(f"{fault:28}" + "".join(f"{cell:>14}" for cell in cells))


if __name__ == "__main__":
    main()
