"""Measures what capture costs, and how checking and pairing grow.

Usage: capturing.py TENSPECT PROGRAM
"""

import os
import shutil
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import tenspect
from whole_process import PRINT_PEAK, seconds_of, verdict

ROUNDS = 5
MILLION = 10**6


def report(what: str, figure: float, unit: str, limit: float, *, least: bool = False) -> None:
    met = figure >= limit if least else figure < limit
    print(f"{what:52}{figure:8.3g} {unit:4}{verdict(f'{limit:g}', met)}")


def timed(program: str, run: Path | None, *arguments: object, keep: str = "flagged") -> float:
    environment = {**os.environ, "TENSPECT_RUN": str(run or ""), "TENSPECT_KEEP": keep}
    if run is not None:
        shutil.rmtree(run, ignore_errors=True)
    return float(subprocess.check_output([program, *map(str, arguments)], env=environment))


def python_op() -> float:
    code = 'with tenspect.op("conv", inputs={"x": x}) as op: op.output("y", x)'
    names = {"tenspect": tenspect, "x": np.ones((4, 4), "f4")}
    count = 10000 if tenspect.capturing() else MILLION
    return min(timeit.repeat(code, globals=names, number=count, repeat=ROUNDS)) / count


def measure_capture(program: str, folder: Path) -> None:
    run = folder / "run"
    report(
        "a call in C, capture off",
        min(timed(program, None, "off") for _ in range(ROUNDS)) * 1e9,
        "ns",
        2,
    )
    report("an op in Python, capture off", python_op() * 1e6, "us", 0.5)
    small = min(timed(program, run, "small", MILLION // 4) for _ in range(ROUNDS))
    report("an op in C with two small tensors, capture on", small * 1e6, "us", 3)
    with tenspect.capture(folder / "python", keep="flagged"):
        print(f"{'the same in Python':52}{python_op() * 1e6:8.3g} us")
    plain, kept = [], []
    for _ in range(ROUNDS):
        shutil.rmtree(run)
        plain.append(timed(program, None, "plain", folder / "plain"))
        (folder / "plain").unlink()
        kept.append(timed(program, run, "large", keep="all"))
    report(
        "--keep all, against a plain write of 1 GiB", min(plain) / min(kept), "x", 0.7, least=True
    )


def measure_check(command: str, program: str, run: Path) -> None:
    times = []
    for ops in MILLION, 10 * MILLION:
        timed(program, run, "small", ops)
        times.append(min(seconds_of([command, "check", run]) for _ in range(2)))
        peak = int(
            subprocess.check_output([sys.executable, "-c", PRINT_PEAK, command, "check", run])
        )
        report(f"check of {ops:,} ops: memory", peak / 1024, "MiB", 512)
    report("check of a million ops", times[0], "s", 3)
    report("and of ten times as many", times[1] / times[0], "x", 12)
    shutil.rmtree(run)


def measure_pairing(command: str, folder: Path) -> None:
    times = []
    for count in 10000, 100000:
        random = np.random.default_rng(1)
        rows = random.standard_normal((count, 64), "f4")
        for side, order, dtype in ("a", range(count), "f4"), ("b", random.permutation(count), "f2"):
            with tenspect.capture(folder / side, overwrite=True):
                for i in order:
                    with tenspect.op(f"{side}{i}") as op:
                        op.output(side, rows[i].astype(dtype))
        times.append(seconds_of([command, "diff", "--require-paired", folder / "a", folder / "b"]))
    report("diff of 100,000 tensors, all renamed and shuffled", times[1], "s", 10)
    report("against a tenth as many", times[1] / times[0], "x", 20)


def main() -> None:
    command, program = sys.argv[1:]
    with tempfile.TemporaryDirectory() as name:
        measure_capture(program, Path(name))
        measure_check(command, program, Path(name) / "run")
        measure_pairing(command, Path(name))


if __name__ == "__main__":
    main()
