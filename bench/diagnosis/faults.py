"""Plants faults in real networks, and counts how often `tenspect diff` names the op and the pattern."""

from __future__ import annotations

import argparse
import collections
import pathlib
import random
import tempfile
from collections.abc import Callable
from typing import Any

import tenspect
from networks import GROUPS, NETWORKS, Subject, torch

Outputs = list[tuple[str, Any]]

DTYPES = ("bf16", "f16")
TARGETED = ("scaled", "zero_region", "sparse")
PATTERNS = (*TARGETED, "offset", "transposed", "overflow", "flushed_subnormals", "unexplained")
JUDGES = ("ours", "pattern", "baseline", "its pattern", "sketches", "allclose", "PCC")
MOST_HEALTHY_ERROR = 0.1
ALLCLOSE_TOLERANCE = 0.05
LEAST_PCC = 0.99


def spoil(pattern: str, output: Any, dice: random.Random) -> Any:
    wide = output.float().contiguous().clone()
    spread = wide.std()
    if pattern == "scaled":
        wide *= 1.02
    elif pattern == "offset":
        wide += 0.05 * spread
    elif pattern == "sparse":
        wide.view(-1)[dice.randrange(wide.numel())] += dice.choice((-3, 3)) * spread
    elif pattern == "zero_region":
        matrix = dice.choice(wide.view(-1, *wide.shape[-2:]))
        row, column = (dice.randrange(max(extent - 7, 1)) for extent in matrix.shape)
        matrix[row : row + 8, column : column + 8] = 0
    elif pattern == "transposed":
        wide = wide.mT.reshape(wide.shape)
    elif pattern == "overflow":
        wide[wide.abs() >= 0.9 * wide.abs().max()] *= float("inf")
    elif pattern == "flushed_subnormals":
        wide[wide.abs() < subnormal_bound(output)] = 0
    else:
        noise = torch.randn(
            wide.shape, generator=torch.Generator().manual_seed(dice.getrandbits(32))
        )
        wide += 0.3 * wide.square().mean().sqrt() * noise
    return wide.to(output.dtype)


def subnormal_bound(output: Any) -> float:
    """Activations are never subnormal, so that fault's op is recorded scaled down to this."""
    return float(2 ** output.float().abs().mean().log2().ceil())


def outputs_of(
    subject: Subject, dtype: str, given: Any, change: Callable[[int, Any], Any]
) -> Outputs:
    outputs: Outputs = []

    def hook(number: int, name: str, output: Any) -> Any:
        output = change(number, output)
        outputs.append((f"{number}:{name}", output.clone()))
        return output

    subject.run(dtype, given, hook)
    return outputs


def jitter(number: int, output: Any) -> Any:
    """Makes the baseline round differently, as another implementation would."""
    noise = torch.randn(output.shape, generator=torch.Generator().manual_seed(number))
    return (output.float() * (1 + noise * torch.finfo(output.dtype).eps / 5)).to(output.dtype)


def store(folder: pathlib.Path, outputs: Outputs, keep: str = "all") -> pathlib.Path:
    with tenspect.capture(folder, keep=keep, overwrite=True, pipeline={"analyses": []}):
        for name, output in outputs:
            with tenspect.op(name) as op:
                op.output("y", output)
    return folder


def first_failing(reference: Outputs, actual: Outputs, passes: Callable[[Any, Any], Any]) -> Any:
    pairs = zip(reference, actual)
    return next((name for (name, r), (_, a) in pairs if not passes(r, a.float())), None)


def peers_blame(reference: Outputs, actual: Outputs) -> dict[str, Any]:
    def close(r: Any, a: Any) -> Any:
        return torch.allclose(a, r, ALLCLOSE_TOLERANCE, ALLCLOSE_TOLERANCE)

    def correlated(r: Any, a: Any) -> Any:
        return torch.corrcoef(torch.stack([r.flatten(), a.flatten()]))[0, 1] >= LEAST_PCC

    return {
        "allclose": first_failing(reference, actual, close),
        "PCC": first_failing(reference, actual, correlated),
    }


class Trial:
    """One input of one network in one dtype."""

    def __init__(self, subject: Subject, dtype: str, seed: int, folder: pathlib.Path) -> None:
        self.subject, self.dtype, self.folder = subject, dtype, folder
        self.given = subject.input(seed)
        self.reference = outputs_of(subject, "f32", self.given, lambda _, output: output)
        self.healthy = outputs_of(subject, dtype, self.given, lambda _, output: output)
        self.baseline = outputs_of(subject, dtype, self.given, jitter)
        self.store_trusted("", self.reference, self.baseline)

    def store_trusted(self, suffix: str, reference: Outputs, baseline: Outputs) -> None:
        store(self.folder / f"ref{suffix}", reference)
        store(self.folder / f"summary{suffix}", reference, "summary")
        store(self.folder / f"baseline{suffix}", baseline)

    def judge(self, actual: Outputs, suffix: str = "") -> dict[str, tenspect.Result]:
        new, ref = store(self.folder / "new", actual), self.folder / f"ref{suffix}"
        return {
            "ours": tenspect.diff(ref, new),
            "baseline": tenspect.diff(ref, new, baseline=self.folder / f"baseline{suffix}"),
            "sketches": tenspect.diff(self.folder / f"summary{suffix}", new),
        }

    def healthy_error(self) -> float:
        pairs = zip(self.reference, self.healthy)
        return max(float((a.float() - r).norm() / r.norm()) for (_, r), (_, a) in pairs)

    def alarms(self) -> dict[str, bool]:
        alarms = {name: not result.clean for name, result in self.judge(self.healthy).items()}
        return alarms | {
            k: v is not None for k, v in peers_blame(self.reference, self.healthy).items()
        }

    def plant(self, pattern: str, dice: random.Random) -> tuple[int, Outputs]:
        while True:
            place, seed = dice.randrange(len(self.healthy)), dice.getrandbits(32)
            output = self.healthy[place][1]
            if output.ndim >= 2 and min(output.shape[-2:]) >= 4:
                if not torch.equal(spoil(pattern, output, random.Random(seed)), output):
                    break

        def change(number: int, output: Any) -> Any:
            return spoil(pattern, output, random.Random(seed)) if number == place else output

        return place, outputs_of(self.subject, self.dtype, self.given, change)

    def hits(self, pattern: str, dice: random.Random) -> dict[str, bool]:
        place, actual = self.plant(pattern, dice)
        name, output = self.healthy[place]
        reference, suffix = self.reference, ""
        if pattern == "flushed_subnormals":
            factor = torch.finfo(output.dtype).smallest_normal / subnormal_bound(output)
            reference, baseline, actual = (
                [(n, (t.double() * factor).to(t.dtype) if n == name else t) for n, t in outputs]
                for outputs in (reference, self.baseline, actual)
            )
            self.store_trusted(suffix := "-small", reference, baseline)

        roots = {judge: result.root for judge, result in self.judge(actual, suffix).items()}
        hits = {judge: root is not None and root.op == name for judge, root in roots.items()}
        for column, judge in ("pattern", "ours"), ("its pattern", "baseline"):
            root = roots[judge]
            hits[column] = hits[judge] and root is not None and root.details["pattern"] == pattern
        return hits | {judge: op == name for judge, op in peers_blame(reference, actual).items()}


def print_row(label: str, tally: collections.Counter[str]) -> None:
    bases = {"pattern": tally["ours"], "its pattern": tally["baseline"]}
    cells = (f"{tally[j] / max(bases.get(j, tally['runs']), 1):>12.0%}" for j in JUDGES)
    print(f"{label:26}{tally['runs']:5}{''.join(cells)}")


def report(faults: dict[tuple[str, str], collections.Counter[str]], clean: Any) -> None:
    print(f"\n{'exact op':26} runs{''.join(f'{judge:>12}' for judge in JUDGES)}")
    for pattern in PATTERNS:
        for dtype in DTYPES:
            print_row(f"{pattern} {dtype}", faults[pattern, dtype])
    targeted = sum((faults[p, d] for p in TARGETED for d in DTYPES), collections.Counter[str]())
    print_row("the first three", targeted)
    print("targets for those: the exact op in 95%, and the pattern in 90% of these")
    alarms = ", ".join(f"{judge} {clean[judge]}" for judge in JUDGES if "pattern" not in judge)
    print(f"\nfalse alarms in {clean['runs']} clean runs (target 0): {alarms}")
    print(f"{clean['drifting']} more drifted past 10%, and {clean['unflagged']} of those passed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--group", choices=GROUPS, default=GROUPS[0], help="which networks")
    parser.add_argument("--inputs", type=int, default=9, help="clean runs for a network and dtype")
    parser.add_argument("--faulty", type=int, default=5, help="how many of those also get faults")
    parser.add_argument("--verbose", action="store_true", help="list each miss")
    arguments = parser.parse_args()

    faults: dict[tuple[str, str], collections.Counter[str]] = collections.defaultdict(
        collections.Counter
    )
    clean = collections.Counter[str]()
    for network in (each for each in NETWORKS if each.group == arguments.group):
        subject, worst = Subject(network), dict.fromkeys(DTYPES, 0.0)
        for dtype, seed in ((d, s) for d in DTYPES for s in range(arguments.inputs)):
            with tempfile.TemporaryDirectory() as folder:
                trial = Trial(subject, dtype, seed, pathlib.Path(folder))
                error, alarms = trial.healthy_error(), trial.alarms()
                worst[dtype] = max(worst[dtype], error)
                if not error < MOST_HEALTHY_ERROR:
                    clean.update(drifting=1, unflagged=not alarms["ours"])
                    continue
                clean.update(alarms, runs=1)
                misses = [("clean", {judge: not raised for judge, raised in alarms.items()})]
                dice = random.Random(f"{network.name} {dtype} {seed}")
                for pattern in PATTERNS if seed < arguments.faulty else ():
                    misses.append((pattern, trial.hits(pattern, dice)))
                    faults[pattern, dtype].update(misses[-1][1], runs=1)
                for pattern, hits in misses if arguments.verbose else ():
                    if missed := [judge for judge in JUDGES[:4] if not hits.get(judge, True)]:
                        print(f"  {dtype}, input {seed}, {pattern}: {', '.join(missed)}")
        errors = ", ".join(f"{dtype} {error:.1%}" for dtype, error in worst.items())
        print(f"{network.name}: {len(trial.healthy)} ops; healthy error up to {errors}")
    report(faults, clean)


if __name__ == "__main__":
    main()
