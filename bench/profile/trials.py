"""How often `profile --against` and `leak` are right, on real runs that each have a process."""

from __future__ import annotations

import collections
import importlib
import itertools
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
from typing import Any

import training

ROUNDS, SEEDS = 6, 3
USUAL_PASSES, MORE_PASSES = 20, (25, 30, 40)
TENSPECT = os.path.abspath(sys.argv[1])
KERNELS = os.path.join(os.path.dirname(os.path.abspath(__file__)), "kernels.yaml")


def tenspect(*arguments: str) -> Any:
    return json.loads(subprocess.check_output([TENSPECT, *arguments, "--json"]))


def train(run: str, passes: int, habit: str = "plain") -> None:
    def child() -> None:
        random.seed(os.path.basename(run))
        training.passes = passes
        training.train(run, habit)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0


def launch(run: str, passes: int) -> None:
    option = f"program.launches.slowed.options=-DPASSES={passes}"
    tenspect("run", KERNELS, "--set", option, "-o", run)


def share(hits: list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)}"


def compare(title: str, runs: dict[int, list[str]]) -> None:
    def findings(pairs: Any) -> list[Any]:
        return [tenspect("profile", now, "--against", before) for before, now in pairs]

    def has(report: Any, severity: str) -> bool:
        return any((f["kind"], f["severity"]) == ("slower", severity) for f in report["findings"])

    alike = findings(itertools.permutations(runs[USUAL_PASSES], 2))
    print(f"{title}: identical runs")
    print(f"  an op is blamed in {share([has(each, 'error') for each in alike])} pairs")
    print(f"  the whole is said to be slower in {share([has(each, 'warning') for each in alike])}")
    for passes in MORE_PASSES:
        verdicts = [
            next(row["change"] for row in report["changes"] if row["op"].endswith("slowed"))
            for report in findings(itertools.product(runs[USUAL_PASSES], runs[passes]))
        ]
        print(f"  with {passes / USUAL_PASSES} times the work in one op:", end=" ")
        print(f"slower in {share([each == 'slower' for each in verdicts])},", end=" ")
        print(f"unclear in {verdicts.count('unclear')}")


def measure_changes(folder: str) -> None:
    workloads: dict[str, Any] = {"PyTorch training": train, "OpenCL kernels": launch}
    runs: dict[str, Any] = {title: collections.defaultdict(list) for title in workloads}
    for number, passes in enumerate([USUAL_PASSES, *MORE_PASSES, USUAL_PASSES] * ROUNDS):
        for title, record in workloads.items():
            runs[title][passes].append(os.path.join(folder, f"{title} {number}"))
            record(runs[title][passes][-1], passes)
    for title in workloads:
        compare(title, runs[title])


def measure_leaks(folder: str) -> None:
    for title, habits in ("healthy", training.HEALTHY), ("leaking", training.LEAKING):
        found = collections.defaultdict(list)
        for habit, seed in itertools.product(habits, range(SEEDS)):
            run = os.path.join(folder, f"{habit} {seed}")
            train(run, 1, habit)
            found[habit].append(tenspect("profile", run)["verdict"] == "failed")
        print(f"{title} trainings: a leak is found in {share(sum(found.values(), []))}")
        print("  " + ", ".join(f"{habit} {sum(hits)}" for habit, hits in found.items()))


if __name__ == "__main__":
    training.torch.set_num_threads(1)
    # Once, and not in each child.
    importlib.import_module("torch._dynamo")
    with tempfile.TemporaryDirectory() as scratch:
        measure_changes(scratch)
        measure_leaks(scratch)
