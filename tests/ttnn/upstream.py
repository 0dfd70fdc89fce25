"""Turns the cases of ttnn-visualizer's own tests into reports, routes and answers.

Usage: upstream.py SAMPLES. For each it prints the folder, the route and the file of the answer.
"""

import json
import sqlite3
import sys
from pathlib import Path

from ttnn_report import TABLES

ROUTES = {
    "serialize_operations": "operations",
    "serialize_operation": "operations/1",
    "serialize_inputs_outputs": "inputs-outputs",
    "serialize_tensors": "tensors",
    "serialize_devices": "devices",
    "serialize_operation_buffers": "operation-buffers/1",
    "serialize_operations_buffers": "operation-buffers",
    "serialize_buffer_pages": "buffer-pages",
}
LINKS = {
    "tensor_consumers": "operation_id, input_index, tensor_id",
    "tensor_producers": "operation_id, output_index, tensor_id",
}


def write_case(folder, tables):
    """What the cases hand to the serializers ready-made goes into the tables that it comes from."""
    for links in tables.pop("producers_consumers", []):
        for side in "producers", "consumers":
            rows = [{"operation_id": each, "tensor_id": links["tensor_id"]} for each in links[side]]
            tables.setdefault(f"tensor_{side}", []).extend(rows)
    tables["device_tensors"] = [
        {"tensor_id": tensor["tensor_id"], "device_id": device, "address": address}
        for tensor in tables.get("tensors", [])
        for device, address in enumerate(tensor.pop("device_addresses"))
    ]
    folder.mkdir()
    with sqlite3.connect(folder / "db.sqlite") as database:
        for table, columns in (TABLES | LINKS).items():
            database.execute(f"CREATE TABLE {table} ({columns})")
            for row in tables.get(table, []):
                marks = ", ".join(f":{name}" for name in row)
                database.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", row)


samples = Path(sys.argv[1])
for case in json.loads((samples / "cases.json").read_text())["cases"]:
    write_case(Path(case["name"]), case["tables"])
    Path(f"{case['name']}.json").write_text(json.dumps(case["expected"]))
    print(case["name"], ROUTES[case["serializer"]], f"{case['name']}.json")
Path("edge").symlink_to(samples.resolve() / "synthetic-edge")
answers = json.loads((samples / "expected-synthetic-edge-0.24.0.json").read_text())
for number, (route, answer) in enumerate(answers.items()):
    Path(f"{number}.json").write_text(json.dumps(answer))
    print("edge", route, f"{number}.json")
