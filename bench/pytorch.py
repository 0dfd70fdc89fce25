"""Measures what capturing every op of GPT-2 costs, beside two other ways to get statistics."""

import contextlib
import importlib
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tenspect.torch
from whole_process import verdict

torch: Any = importlib.import_module("torch")
transformers: Any = importlib.import_module("transformers")
debugging: Any = importlib.import_module("transformers.debug_utils")
dispatch: Any = importlib.import_module("torch.utils._python_dispatch")

ROUNDS = 5
TOKENS = 128
Watcher = Callable[[], contextlib.AbstractContextManager[Any]]


class TorchStatistics(dispatch.TorchDispatchMode):  # type: ignore[misc]
    def __torch_dispatch__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        for x in result if isinstance(result, (tuple, list)) else [result]:
            if isinstance(x, torch.Tensor) and x.is_floating_point() and not func.is_view:
                counts = [x.isnan(), x.isposinf(), x.isneginf(), x == 0, x < 0]
                numbers = [*x.aminmax(), x.mean(), x.std(correction=0), x.abs().mean(), x.norm()]
                for each in *numbers, *(marks.sum() for marks in counts):
                    each.item()
        return result


@contextlib.contextmanager
def with_underflow_overflow(model: Any) -> Iterator[None]:
    debugging.DebugUnderflowOverflow(model)
    yield
    for module in model.modules():
        module._forward_hooks.clear()


def measure(
    title: str, work: Callable[[], None], repeats: int, watchers: dict[str, Watcher], limit: float
) -> None:
    """A round opens a run, works `repeats` times and closes it. The first watcher is judged."""
    watchers = {"plain": contextlib.nullcontext, **watchers}
    times: dict[str, list[float]] = {name: [] for name in watchers}
    work()
    for _ in range(ROUNDS):
        for name, watcher in watchers.items():
            start = time.perf_counter()
            with watcher():
                for _ in range(repeats):
                    work()
            times[name].append((time.perf_counter() - start) / repeats)
    plain = statistics.median(times.pop("plain"))
    print(f"{title}: {plain * 1e3:.3g} ms")
    for place, (name, taken) in enumerate(times.items()):
        ratio = statistics.median(taken) / plain
        print(f"  {name:28}{ratio:6.2f}x {'' if place else verdict(f'{limit:g}', ratio <= limit)}")


def measure_model(run: Path, is_tiny: bool) -> None:
    sizes = {"n_embd": 128, "n_head": 4} if is_tiny else {}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes)).eval()
    tokens = torch.randint(model.config.vocab_size, (1, TOKENS))
    title = "GPT-2 of width 128" if is_tiny else "GPT-2"
    ours: dict[str, Watcher] = {
        "every op": lambda: tenspect.torch.capture(model, run, overwrite=True),
        "modules": lambda: tenspect.torch.capture(model, run, level="modules", overwrite=True),
    }
    peers: dict[str, Watcher] = {
        "DebugUnderflowOverflow": lambda: with_underflow_overflow(model),
        "statistics in torch ops": TorchStatistics,
    }

    def forward() -> None:
        with torch.no_grad():
            model(tokens)

    def train() -> None:
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    measure(f"{title}, forward", forward, 5, {**ours, **peers}, 2 if is_tiny else 1.25)
    optimizer = torch.optim.AdamW(model.train().parameters())
    measure(f"{title}, training", train, 3, ours, 2 if is_tiny else 1.35)


def main() -> None:
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    with tempfile.TemporaryDirectory() as folder:
        for is_tiny in True, False:
            measure_model(Path(folder) / "run", is_tiny)


if __name__ == "__main__":
    main()
