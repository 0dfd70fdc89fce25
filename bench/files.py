"""Times `tenspect ls` on 1 GiB in each container against the same tensors as .npy files.

Usage: files.py TENSPECT, in a Python that has PyTorch and safetensors.
"""

import importlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from whole_process import Command, report_memory, seconds_of, verdict

GIB = 1 << 30
ROUNDS = 9
SLOWEST_RATIO = 1.3
# Its checksums are verified, on one thread.
SLOWEST_NPZ_RATIO = 3.0
SMALL_FILES = 100_000

# A process's count takes in those of the children that it has waited for.
PRINT_BYTES_READ = """
import subprocess, sys
def bytes_read():
    return int(open("/proc/self/io").readline().split()[1])
before = bytes_read()
subprocess.check_call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(bytes_read() - before)
"""


def write_all(folder: Path, count: int) -> list[Path]:
    """Writes the same `count` tensors in each form. The first path is the .npy folder."""
    torch = importlib.import_module("torch")
    safetensors = importlib.import_module("safetensors.torch")
    tensors = {f"layer.{i}": torch.randn(GIB // 4 // count // 1024, 1024) for i in range(count)}
    paths = [folder / name for name in ("npy", "a.safetensors", "a.pt", "a.npz", "a.pkl")]
    paths[0].mkdir()
    for name, tensor in tensors.items():
        np.save(paths[0] / f"{name}.npy", tensor.numpy())
    safetensors.save_file(tensors, paths[1])
    torch.save(tensors, paths[2])
    np.savez(paths[3], **{name: tensor.numpy() for name, tensor in tensors.items()})
    with paths[4].open("wb") as file:
        pickle.dump(tensors, file)
    # Writing back in the background would compete with what is timed.
    os.sync()
    return paths


def report_reading(name: str, command: Command, tensor_bytes: int) -> None:
    """show goes through the tensor twice: for its range, and then for its histogram."""
    launcher = [sys.executable, "-S", "-c", PRINT_BYTES_READ]
    passes = int(subprocess.check_output([*launcher, *command])) / tensor_bytes
    print(f"  {name:42} {passes:5.2f} times its bytes" + verdict("2.1", passes < 2.1))


def report_containers(tenspect: str, count: int) -> None:
    print(f"1 GiB of f32 in {count} tensor{'s' * (count > 1)}")
    with tempfile.TemporaryDirectory(prefix="tenspect-bench-") as folder:
        paths = write_all(Path(folder), count)
        rounds = [[seconds_of([tenspect, "ls", path]) for path in paths] for _ in range(ROUNDS)]
        plain, *others = (min(column) for column in zip(*rounds, strict=True))
        for path, own in zip(paths[1:], others, strict=True):
            ratio = own / plain
            line = f"  {'ls, ' + path.suffix:42} {own:5.3f} s against {plain:5.3f} s {ratio:5.2f}x"
            slowest = SLOWEST_NPZ_RATIO if path.suffix == ".npz" else SLOWEST_RATIO
            print(line + verdict(f"{slowest}x", ratio <= slowest))
            report_memory(f"ls, {path.suffix}", [tenspect, "ls", path])
            if count > 1:
                show: Command = [tenspect, "show", path, f"layer.{count // 2}"]
                report_reading(f"show of one, {path.suffix}", show, GIB // count)


def report_small_files(tenspect: str) -> None:
    """Ten times the files should take ten times as long."""
    print("Folders of small .pt files")
    seconds = []
    with tempfile.TemporaryDirectory(prefix="tenspect-bench-") as folder:
        torch = importlib.import_module("torch")
        torch.save(torch.ones(256), Path(folder, "0.pt"))
        content = Path(folder, "0.pt").read_bytes()
        for count in SMALL_FILES // 10, SMALL_FILES:
            for number in range(count):
                Path(folder, f"{number}.pt").write_bytes(content)
            os.sync()
            seconds.append(min(seconds_of([tenspect, "check", folder]) for _ in range(3)) / count)
    growth = seconds[1] / seconds[0]
    line = f"  {f'check, {SMALL_FILES:,} files':42} {1e6 * seconds[1]:5.0f} us each, {growth:4.2f}x"
    print(f"{line} that among {SMALL_FILES // 10:,}" + verdict("1.5x", growth < 1.5))


def main() -> None:
    # Leave by way of the clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    for count in 1, 256:
        report_containers(sys.argv[1], count)
    report_small_files(sys.argv[1])


if __name__ == "__main__":
    main()
