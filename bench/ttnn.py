"""Times `tenspect export ttnn-json` against the backend of ttnn-visualizer.

Usage: ttnn.py TENSPECT PYTHON VISUALIZER

VISUALIZER is a folder into which PYTHON has installed the visualizer.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ttnn_report import write_report

OPERATIONS = 5000
ROUNDS = 3
MOST_MIB = 128
ROUTES = [
    "operations",
    "tensors",
    "operation-buffers",
    "buffer-pages",
    "operations/2500",
    "operation-buffers/2500",
    "devices",
]
DRIVER = Path(__file__).parent.parent / "tests/ttnn/visualizer.py"


def measure(report: Path, route: str, output: Path, rounds: int) -> tuple[float, float]:
    """The least seconds, and the most MiB, of the whole process."""
    command = [sys.argv[1], "export", "ttnn-json", str(report), "--route", route, "-o", str(output)]
    seconds, mebibytes = [], []
    for _ in range(rounds):
        start = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
        seconds.append(time.perf_counter() - start)
        mebibytes.append(usage.ru_maxrss / 1024)
        if status != 0:
            sys.exit(f"{route} failed")
    return min(seconds), max(mebibytes)


def time_visualizer(report: Path, answers: Path) -> list[float]:
    """Each route's lesser seconds of two, in a server that is already running."""
    printed = subprocess.check_output(
        [sys.argv[2], DRIVER, "answer", report, answers, *ROUTES, *ROUTES],
        env={**os.environ, "PYTHONPATH": sys.argv[3]},
    )
    seconds = [float(word) for word in printed.split()]
    return [min(seconds[number :: len(ROUTES)]) for number in range(len(ROUTES))]


def mark(met: bool) -> str:
    return "met   " if met else "MISSED"


def compare(folder: Path) -> None:
    small, large, answers = folder / "small", folder / "large", folder / "answers"
    write_report(small, OPERATIONS)
    write_report(large, 10 * OPERATIONS)
    peer = time_visualizer(small, answers)
    print(f"{OPERATIONS} operations and a million buffer rows; then ten times that")
    print(
        f"  {'':22} visualizer      ours  target 5x      growth, target 13x  target {MOST_MIB} MiB"
    )
    for number, (route, theirs) in enumerate(zip(ROUTES, peer)):
        ours, _ = measure(small, route, folder / f"{number}.json", ROUNDS)
        piped, _ = measure(small, route, Path(os.devnull), ROUNDS)
        tenfold, memory = measure(large, route, Path(os.devnull), 1)
        print(
            f"  {route:22} {theirs:8.3f} s {ours:7.3f} s  {theirs / ours:5.1f}x "
            f"{mark(theirs >= 5 * ours)}  {tenfold / piped:5.1f}x {mark(tenfold < 13 * piped)}"
            f"       {memory:4.0f} MiB {mark(memory < MOST_MIB)}"
        )
    # Last, since a child's peak memory starts from this process's.
    for number, route in enumerate(ROUTES):
        both = [json.loads((side / f"{number}.json").read_bytes()) for side in (folder, answers)]
        if both[0] != both[1]:
            sys.exit(f"the answers to {route} differ")
    print("All answers are equal.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch))
