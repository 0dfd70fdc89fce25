"""Runs PyTorch's own samples of its operators through verify, forward and backward.

Every alarm must be a known defect of PyTorch, and no operator may be left without a reference.
"""

import argparse
import collections
import contextlib
import copy
import fnmatch
import importlib
import sys
import tempfile
import time
import warnings
from typing import Any

import tenspect.torch

torch: Any = importlib.import_module("torch")
op_db: Any = importlib.import_module("torch.testing._internal.common_methods_invocations").op_db
tree_leaves: Any = importlib.import_module("torch.utils._pytree").tree_leaves

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
DTYPES |= {"f64": torch.float64, "c64": torch.complex64, "i64": torch.int64}
KINDS = ("mismatch", "incomplete")
FAILURES = ("untraced alarms", "gaps", "changed by verify")

# By operator: the dtypes in which its CPU kernel is wrong, and how.
DEFECTS = {
    "linalg_matrix_exp": ("bf16 f16", "it gives Inf or NaN, even for a 2x2 matrix of ones"),
    "matrix_exp": ("bf16 f16", "as linalg_matrix_exp, whose name it has under inference_mode"),
    "soft_margin_loss": ("f16", "exp() overflows for a margin of -12, where the loss is 12"),
    "soft_margin_loss_backward": ("f16", "the same overflow makes NaN"),
    "logit": ("bf16 f16", "1 - eps is rounded to 1, so that the clamp lets Inf through"),
    "logit_backward": ("bf16 f16", "the same clamp"),
}
# By OpInfo's name. These make complex32, which Tenspect does not read.
KNOWN_GAPS = {"chalf", "complex", "polar"}
# Under any dispatch mode, autograd takes another formula for their gradients.
OTHER_FORMULA = {"masked_fill", "prod", "masked.prod"}
MOST_ELEMENTS = 1 << 17


def arguments_of(sample: Any) -> list[Any]:
    given = tree_leaves((sample.input, sample.args, sample.kwargs))
    return [each for each in given if torch.is_tensor(each)]


def size_of(sample: Any) -> int:
    return sum(each.numel() for each in arguments_of(sample))


def samples_of(info: Any, dtype: Any, most: int) -> list[Any]:
    """Spread over all of them, since the first ones are often empty or scalars."""
    has_backward = info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
    torch.manual_seed(0)
    samples = list(info.sample_inputs("cpu", dtype, requires_grad=has_backward))
    samples = [each for each in samples if size_of(each) <= MOST_ELEMENTS]
    return samples[:: -max(-(-len(samples) // most), 1)]


def copied(value: Any) -> Any:
    """Some operators change their inputs."""
    is_plain = torch.is_tensor(value) and value.layout is torch.strided and not value.is_conj()
    return copy.deepcopy(value.detach()).requires_grad_(value.requires_grad) if is_plain else value


def run(info: Any, sample: Any, mode: str) -> list[Any]:
    """Its results and gradients, and the next random number."""
    torch.default_generator.manual_seed(1)
    with (
        torch.inference_mode(mode != "training"),
        torch.autocast("cpu", enabled=mode == "autocast"),
    ):
        result = info(sample.input, *sample.args, **sample.kwargs)
    outputs = [each for each in tree_leaves(result) if getattr(each, "requires_grad", False)]
    inputs = [each for each in arguments_of(sample) if each.requires_grad]
    if outputs and inputs and mode == "training":
        gradients = [torch.randn_like(each) for each in outputs]
        result = result, torch.autograd.grad(outputs, inputs, gradients, allow_unused=True)
    return [each for each in tree_leaves(result) if torch.is_tensor(each)] + [torch.rand(1)]


def run_all(info: Any, samples: list[Any], mode: str) -> list[Any]:
    results = []
    for sample in samples:
        with contextlib.suppress(RuntimeError, TypeError, AssertionError):  # A few are refused.
            results.append(run(info, sample, mode))
    return results


def are_identical(first: Any, second: Any) -> bool:
    try:
        torch.testing.assert_close(first, second, rtol=0, atol=0, equal_nan=True)
    except AssertionError:
        return False
    return True


def sweep(
    info: Any,
    dtype: Any,
    options: argparse.Namespace,
    folder: str,
    counts: collections.Counter[str],
) -> list[Any]:
    samples = samples_of(info, dtype, options.samples)
    plain = run_all(info, [each.transform(copied) for each in samples], options.mode)
    with tenspect.torch.capture(None, folder, overwrite=True, verify="all") as live:
        results = run_all(info, samples, options.mode)
    assert live is not None and live.result is not None
    counts["samples"] += len(results)
    if not info.has_nondeterministic_output and not are_identical(plain, results):
        kind = "gradients by another formula" if info.name in OTHER_FORMULA else "changed by verify"
        counts[kind] += 1
        print(f"{kind}: {info.full_name}, {dtype}")
    rows = tenspect.check(folder).rows if live.result.checked else {}
    for row in rows.get("verification", []):
        counts["ops"] += row["ops"]
        counts["ops verified"] += row["verified"]
    for row in rows.get("unverified", []):
        counts[f"ops not verified ({row['reason']})"] += row["ops"]
    return [each for each in live.result.findings if each.op and each.kind in KINDS]


def classify(info: Any, finding: Any, dtype_name: str) -> str:
    if finding.kind == "incomplete":
        return "known gaps" if info.name in KNOWN_GAPS else "gaps"
    dtypes, _ = DEFECTS.get(finding.details["type"].split(".")[1], ("", ""))
    return "known defects" if dtype_name in dtypes.split() else "untraced alarms"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="globs of OpInfo's names")
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=["f32", "bf16", "f16"])
    parser.add_argument("--samples", type=int, default=4, help="for each operator and dtype")
    parser.add_argument("--mode", choices=["training", "inference", "autocast"], default="training")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    counts = collections.Counter(dict.fromkeys(FAILURES, 0))
    with tempfile.TemporaryDirectory() as folder:
        for info in op_db:
            if not any(fnmatch.fnmatch(info.name, each) for each in options.names):
                continue
            names = [each for each in options.dtypes if info.supports_dtype(DTYPES[each], "cpu")]
            counts["OpInfo entries"] += bool(names)
            for name in names:
                for finding in sweep(info, DTYPES[name], options, f"{folder}/run", counts):
                    kind = classify(info, finding, name)
                    counts[kind] += 1
                    lines = finding.message.splitlines()[: None if kind in FAILURES else 1]
                    print(f"{kind}: {info.full_name}, {name}, {finding.op}", *lines, sep="\n    ")

    print(f"\nPyTorch {torch.__version__}, {time.process_time():.0f} s of CPU time")
    for name, count in sorted(counts.items()):
        print(f"{count:8} {name}")
    return 1 if any(counts[each] for each in FAILURES) else 0


if __name__ == "__main__":
    sys.exit(main())
