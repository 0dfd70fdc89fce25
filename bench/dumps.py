"""Times the tenspect command on MindSpore dumps: large tensors, and very many small ones.

Usage: dumps.py TENSPECT
"""

import io
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

ROUNDS = 5
STEPS = 32
ELEMENTS = 8 << 20

CONDITIONS = {
    "max_gt": "{max_gt: 99}",
    "too_large": "{condition: too_large, abs_mean_gt: 99, max_gt: 99, min_gt: 99, mean_gt: 99}",
    "range": "{range_start_inclusive: -1, range_percentage_lt: 1, max_min_gt: 99}",
    "change_too_large": "{condition: change_too_large}",
    "not_changed": "{condition: not_changed}",
}


def verdict(target: str, met: bool) -> str:
    return f"  target {target}  {'met' if met else 'MISSED'}"


def take_turns(*jobs: Callable[[], object]) -> list[float]:
    """Each one's median seconds. A busy machine slows them all."""

    def seconds_of(job: Callable[[], object]) -> float:
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    rounds = [[seconds_of(job) for job in jobs] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds)]


def command(*words: str | Path) -> Callable[[], object]:
    return lambda: subprocess.run([sys.argv[1], *words], stdout=subprocess.DEVNULL, check=True)


def tensor_path(dump: Path, step: int, op: int) -> Path:
    folder = dump / f"rank_0/Net/0/{step}"
    if op == 0:
        folder.mkdir(parents=True)
    return folder / f"Add.Default_net_Add-op{op}.0.0.{op + 1}.output.0.DefaultFormat.npy"


def bytes_read_by(job: Callable[[], object]) -> int:
    """The kernel adds what a finished child has read to its parent's count."""

    def count() -> int:
        return int(Path("/proc/self/io").read_text().split()[1])

    before = count()
    job()
    return count() - before


def large_tensors(dump: Path) -> None:
    values = np.random.default_rng(1).standard_normal(ELEMENTS, np.float32)
    paths = [tensor_path(dump, step, 0) for step in range(STEPS)]
    for step, path in enumerate(paths):
        values[-1] = step
        np.save(path, values)
    size = STEPS * values.nbytes

    def read_plainly() -> None:
        piece = bytearray(256 << 10)
        for path in paths:
            with path.open("rb", buffering=0) as file:
                while file.readinto(piece):
                    pass

    print(f"{STEPS} steps of a 32 MiB f32 tensor in the page cache, on one thread")
    for name, watch in {**CONDITIONS, "all five": f"[{', '.join(CONDITIONS.values())}]"}.items():
        stage = f"analyses=[{{plugin: watchpoints, watch: {watch}}}]"
        check = command("check", dump, "--jobs", "1", "--set", stage)
        plain, ours = take_turns(read_plainly, check)
        readings = bytes_read_by(check) / size
        print(
            f"  {name:18} {size / ours / 1e9:5.1f} GB/s  {plain / ours:.2f} of a plain read"
            + (verdict("0.3", plain / ours >= 0.3) if name in CONDITIONS else "")
            + f"  read {readings:.3f} times{verdict('1', readings < 1.01)}"
        )


def write_small(dump: Path, steps: int, ops: int) -> Path:
    content = io.BytesIO()
    np.save(content, np.arange(16, dtype=np.float32))
    for step in range(steps):
        for op in range(ops):
            tensor_path(dump, step, op).write_bytes(content.getvalue())
    order = dump / "rank_0/execution_order/ms_execution_order_graph_0.csv"
    order.parent.mkdir()
    order.write_text("".join(f"Default/net/Add-op{op}\n" for op in range(ops)))
    return dump


def small_files(folder: Path) -> None:
    tenth = write_small(folder / "tenth", 1, 10_000)
    flat = write_small(folder / "flat", 1, 100_000)
    deep = write_small(folder / "deep", 100, 1_000)
    single = write_small(folder / "single", 1, 1_000)
    watch = ["--watch", "max_gt=99"]
    small, large, steps = take_turns(
        command("check", tenth, *watch),
        command("check", flat, *watch),
        command("check", deep, *watch, "--watch", "change_too_large"),
    )
    print("check --watch on 100,000 files of 16 elements")
    print(f"  in one iteration   {large:.2f} s{verdict('5 s', large < 5)}")
    print(f"  in 100, for change {steps:.2f} s{verdict('5 s', steps < 5)}")
    print(f"  against 10,000     {large / small:.1f} times{verdict('13', large / small < 13)}")

    lookup = ["Default/net/Add-op7", "--set", "source.nodes=Default/net/Add-op7"]
    alone, among = take_turns(
        command("show", single, *lookup, "--set", "source.iteration=0"),
        command("show", deep, *lookup, "--set", "source.iteration=50"),
    )
    print(
        f"One lookup among 100 iterations: {among * 1e3:.1f} ms, {among / alone:.2f} times that "
        f"in a dump of one{verdict('1.5', among / alone < 1.5)}"
    )


if __name__ == "__main__":
    for part in (large_tensors, small_files):
        with tempfile.TemporaryDirectory() as scratch:
            part(Path(scratch))
