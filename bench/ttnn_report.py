"""Writes a TT-NN memory report of a chain of operations, in the schema of ttnn-visualizer 0.24.0.

Usage: ttnn_report.py FOLDER OPERATIONS
"""

import json
import sqlite3
import sys
from pathlib import Path

LIVE_BUFFERS = 200
PAGES = 64
RECORD = (
    "tensor_id int UNIQUE, golden_tensor_id int, matches bool, desired_pcc bool, actual_pcc float"
)
TABLES = {
    "devices": "device_id, num_y_cores, num_x_cores, num_y_compute_cores, num_x_compute_cores, "
    "worker_l1_size, l1_num_banks, l1_bank_size, address_at_first_l1_bank, "
    "address_at_first_l1_cb_buffer, num_banks_per_storage_core, num_compute_cores, "
    "num_storage_cores, total_l1_memory, total_l1_for_tensors, total_l1_for_interleaved_buffers, "
    "total_l1_for_sharded_buffers, cb_limit",
    "operations": "operation_id int UNIQUE, name text, duration float",
    "operation_arguments": "operation_id, name text, value text",
    "stack_traces": "operation_id, stack_trace text",
    "tensors": "tensor_id int UNIQUE, shape text, dtype text, layout text, memory_config text, "
    "device_id, address, buffer_type",
    "device_tensors": "tensor_id, device_id, address",
    "input_tensors": "operation_id, input_index, tensor_id",
    "output_tensors": "operation_id, output_index, tensor_id",
    "buffers": "operation_id, device_id, address, max_size_per_bank, buffer_type",
    "buffer_pages": "operation_id, device_id, address, core_y, core_x, bank_id, page_index, "
    "page_address, page_size, buffer_type",
    "local_tensor_comparison_records": RECORD,
    "global_tensor_comparison_records": RECORD,
    "captured_graph": "operation_id, captured_graph text",
}
SHARDED = (
    "MemoryConfig(memory_layout=TensorMemoryLayout::HEIGHT_SHARDED,buffer_type=BufferType::L1,"
    "shard_spec=ShardSpec(grid={[(x=0,y=0) - (x=7,y=7)]},shape={32, 64},"
    "orientation=ShardOrientation::ROW_MAJOR,halo=0))"
)
INTERLEAVED = (
    "MemoryConfig(memory_layout=TensorMemoryLayout::INTERLEAVED,buffer_type=BufferType::DRAM,"
    "shard_spec=std::nullopt)"
)
STACK = "".join(f'  File "/src/model.py", line {n}, in forward\n    y = f(x)\n' for n in range(8))
NODE = {"node_type": "buffer", "params": {"size": "4096", "type": "L1"}, "connections": [1, 2]}
GRAPH = json.dumps([{"counter": n, **NODE} for n in range(12)])

# Operation n reads tensor n - 1 and a weight, and makes tensor n in one of two places in L1.
L1_ADDRESS = "1400000 + n % 2 * 4096"
WEIGHT = f"1000000 + n % {LIVE_BUFFERS - 2}"
TENSOR = "'Shape([1, 1, 2048, 64])', 'DataType.BFLOAT16', 'Layout.TILE'"
ROWS = [
    ("devices", "0, 8, 8, 8, 8, 1499136, 64, 1370848, 0, 103712, 1, 64, 0, 0, 0, 0, 0, 1395424"),
    ("operations", "n, 'ttnn.op' || (n % 20), n * 1e-6 FROM ops"),
    ("operation_arguments", "n, k, :sharded FROM ops CROSS JOIN slots WHERE k < 3"),
    ("stack_traces", "n, :stack FROM ops"),
    ("captured_graph", "n, :graph FROM ops"),
    ("tensors", f"n, {TENSOR}, :sharded, 0, {L1_ADDRESS}, 1 FROM ops"),
    (
        "tensors",
        f"1000000 + k, {TENSOR}, :interleaved, 0, 32 + k * 8192, 0 FROM slots "
        f"WHERE k < {LIVE_BUFFERS - 2}",
    ),
    ("device_tensors", "tensor_id, device_id, address FROM tensors"),
    (
        "input_tensors",
        f"n, k, iif(k, n - 1, {WEIGHT}) FROM ops CROSS JOIN slots WHERE k < min(n, 2)",
    ),
    ("output_tensors", "n, 0, n FROM ops"),
    (
        "buffers",
        "n, 0, iif(k < 2, 1400000 + k * 4096, 32 + (k - 2) * 8192), 4096, k < 2 "
        "FROM ops CROSS JOIN slots",
    ),
    (
        "buffer_pages",
        f"n, 0, {L1_ADDRESS}, k / 8, k % 8, k, k, {L1_ADDRESS}, 4096, 1 "
        f"FROM ops CROSS JOIN slots WHERE k < {PAGES}",
    ),
    ("local_tensor_comparison_records", "n, n, 1, 0.99, 1 - n * 1e-9 FROM ops WHERE n % 2"),
    ("global_tensor_comparison_records", "n, n, 1, 0.99, 1 - n * 1e-8 FROM ops WHERE n % 3"),
]


def write_report(folder: Path, operations: int) -> None:
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"report_name": folder.name}))
    database = sqlite3.connect(folder / "db.sqlite")
    database.executescript(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
        "CREATE TEMP TABLE ops (n INTEGER PRIMARY KEY);"
        "CREATE TEMP TABLE slots (k INTEGER PRIMARY KEY)"
    )
    database.executemany("INSERT INTO ops VALUES (?)", zip(range(1, operations + 1)))
    database.executemany("INSERT INTO slots VALUES (?)", zip(range(LIVE_BUFFERS)))
    for table, columns in TABLES.items():
        typed = [each if " " in each else f"{each} int" for each in columns.split(", ")]
        database.execute(f"CREATE TABLE {table} ({', '.join(typed)})")
    texts = {"sharded": SHARDED, "interleaved": INTERLEAVED, "stack": STACK, "graph": GRAPH}
    for table, rows in ROWS:
        database.execute(f"INSERT INTO {table} SELECT {rows}", texts)
    database.commit()
    database.close()


if __name__ == "__main__":
    write_report(Path(sys.argv[1]), int(sys.argv[2]))
