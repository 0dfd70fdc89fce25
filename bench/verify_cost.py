"""Measures what verifying SmolLM2 costs, in processor time against the plain run."""

import importlib
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tenspect.torch
from whole_process import verdict

torch: Any = importlib.import_module("torch")
transformers: Any = importlib.import_module("transformers")

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENS = 128
ROUNDS = 2


def least_time(work: Callable[[], None]) -> float:
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def measure(title: str, model: Any, work: Callable[[], None], limit: float) -> None:
    work()
    plain = least_time(work)
    print(f"{title}: {plain:.3g} s")
    for verify, target in ("all", limit), ("new", 1.4), ("off", None):
        with tempfile.TemporaryDirectory() as folder:
            with tenspect.torch.capture(model, Path(folder, "run"), verify=verify):
                if verify == "new":
                    work()
                ratio = least_time(work) / plain
        print(
            f"  {verify:6}{ratio:6.2f}x {verdict(f'{target:g}', ratio <= target) if target else ''}"
        )


def measure_dtype(dtype: str) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=getattr(torch, dtype))
    tokens = torch.randint(model.config.vocab_size, (1, TOKENS))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5)

    def forward() -> None:
        with torch.no_grad():
            model(tokens)

    def train() -> None:
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    measure(f"{dtype}, forward", model, forward, 4)
    measure(f"{dtype}, training", model.train(), train, 6)


def main() -> None:
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # A processor with no instructions for bfloat16 is so slow in it that any ratio is met.
    for dtype in sys.argv[1:] or ["float32"]:
        measure_dtype(dtype)


if __name__ == "__main__":
    main()
