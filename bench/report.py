"""Measures the report of a long run: the time to write it, its size, and the time to use it.

Usage: report.py TENSPECT PROGRAM
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tenspect
from capturing import MILLION, report, timed
from whole_process import Command, seconds_of

ROUNDS = 3
STEPS = 100
OPS_IN_STEP = 1000
BROWSER = Path(__file__).parents[1] / "tests/report/browser.py"


def capture(run: Path, *, is_faulty: bool) -> None:
    """No two tensors have the same statistics, and the last half step carries a NaN."""
    random = np.random.default_rng(1)
    with tenspect.capture(run, keep="all"):
        for step in range(STEPS):
            tenspect.step(step)
            x, *weights = random.standard_normal((OPS_IN_STEP + 1, 8, 16), np.float32)
            for place, weight in enumerate(weights):
                name = f"model.layers.{place // 20}/block.{place % 20}/add"
                with tenspect.op(name, inputs={"x": x, "w": weight}, attrs={"axis": 1}) as op:
                    x = x / 2 + weight
                    if is_faulty and (step, place) == (STEPS - 1, OPS_IN_STEP // 2):
                        x[3, 5] = np.nan
                    op.output("y", x)
                tenspect.memory(device="gpu0", allocated=4096 * place)


def measure_writing(title: str, command: Command, page: Path) -> None:
    print(title)
    seconds = statistics.median(seconds_of([*command, "-o", page]) for _ in range(ROUNDS))
    report("  writing the page", seconds, "s", 5)
    report("  its size", page.stat().st_size / MILLION, "MB", 20)


def measure_use(page: Path) -> None:
    if not shutil.which("chromedriver"):
        print("  Opening it needs Chromium; ./dev bench has it.")
        return
    timing: Command = [sys.executable, "-B", BROWSER, page]
    rounds = [json.loads(subprocess.check_output(timing)) for _ in range(ROUNDS)]
    seconds = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
    report("  from opening it to the painted first screen", seconds.pop("open"), "s", 2)
    slowest = max(seconds, key=lambda name: seconds[name])
    report(f"  the slowest click or key ({slowest})", seconds[slowest], "s", 2)


def main(command: str, program: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        good, bad, long, page = (Path(name, part) for part in ("good", "bad", "long", "page.html"))
        capture(good, is_faulty=False)
        capture(bad, is_faulty=True)
        measure_writing("100,000 ops", [command, "report", bad], page)
        measure_use(page)
        measure_writing("with a reference", [command, "report", bad, "--reference", good], page)
        measure_use(page)
        diff: Command = [command, "diff", good, bad, "--tap"]
        print(f"  diff alone takes {seconds_of(diff):.3g} s")

        timed(program, long, "small", MILLION)
        print(f"a million ops: {seconds_of([command, 'report', long, '-o', page]):.3g} s")
        report("  its size", page.stat().st_size / MILLION, "MB", 20)


if __name__ == "__main__":
    main(*sys.argv[1:])
