"""Replays MindSpore's recorded results. Prints each case's id, and then what is wrong with it.

Usage: dbg_services_cases.py FILE.json
"""

import dataclasses
import json
import math
import sys
import tempfile
from pathlib import Path

import numpy as np
from mindspore_dumps import npy, put
from tenspect import dbg_services


def set_actual(value):
    return lambda calls: calls[-1]["expect"][0]["parameters"][0].update(actual_value=value)


def set_code(code):
    return lambda calls: calls[-1]["expect"][0].update(error_code=code)


def latest_wins(calls):
    calls[1]["expect"][0]["data_hex"] = np.float32(2).tobytes().hex()
    calls[3]["expect"][0].update(max_value=2.0, min_value=2.0, avg_value=2.0)


# Where MindSpore is wrong, how its result becomes the right one.
CORRECTIONS = {
    "cond15_mean_out_of_position": set_actual(8.5 / 6),
    "cond18_epsilon_ignored": set_actual(2 / 6 / (13.5 / 6 + 1000)),
    "no_history_hit": set_code(0),
    "no_history_no_hit": lambda calls: calls[-1]["expect"].clear(),
    "no_history_replaces_nan_bit": set_code(1),
    "two_timestamps": lambda calls: calls[-1]["expect"][1]["parameters"][0].update(
        actual_value=2.0
    ),
    "read_Twice": latest_wins,
    "stats_Big20000": lambda calls: calls[-1]["expect"][0].update(avg_value=2.0),
}


def write_dump(root, dump):
    for tensor in dump["tensors"]:
        if "runs" in tensor:
            values = np.repeat(*zip(*tensor["runs"])).astype(tensor["dtype"])
        else:
            values = np.frombuffer(bytes.fromhex(tensor["data_hex"]), tensor["dtype"])
        values = values.reshape(tensor["shape"])
        put(root / tensor["path"], npy(values) if dump["layout"] == "unified" else values.tobytes())
    for other in dump.get("other_files", []):
        put(root / other["path"], other["text"] if "text" in other else bytes.fromhex(other["hex"]))


def agrees(actual, expected):
    if isinstance(expected, dict):
        assert dataclasses.is_dataclass(actual)
        members = {
            key: actual.data_ptr.hex() if key == "data_hex" else getattr(actual, key)
            for key in expected
        }
        return all(agrees(members[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(agrees, actual, expected))
    if isinstance(expected, float):
        return isinstance(actual, float) and math.isclose(actual, expected, rel_tol=1e-6)
    return type(actual) is type(expected) and actual == expected


def first_failure(root, calls):
    service = dbg_services.DbgServices(dump_file_path=str(root))
    for call in calls:
        arguments = dict(call["args"])
        for key, kind in [("info", "TensorInfo"), ("parameter_list", "Parameter")]:
            if key in arguments:
                arguments[key] = [getattr(dbg_services, kind)(**each) for each in arguments[key]]
        actual = getattr(service, call["call"])(**arguments)
        if "expect_count" in call:
            actual, call["expect"] = len(actual), call["expect_count"]
        if not agrees(actual, call["expect"]):
            return f"{call['call']} gave {actual}, not {call['expect']}"
    return None


recorded = json.loads(Path(sys.argv[1]).read_text())
with tempfile.TemporaryDirectory() as scratch:
    for name, dump in recorded["dumps"].items():
        write_dump(Path(scratch, name), dump)
    for case in recorded["cases"]:
        if case.get("upstream_quirk"):
            CORRECTIONS[case["id"]](case["calls"])
        print(case["id"], first_failure(Path(scratch, case["dump"]), case["calls"]) or "")
