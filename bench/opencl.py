"""Measures what the OpenCL layer adds to a launch, as medians of interleaved runs.

Usage: opencl.py TENSPECT PROGRAM
"""

import statistics
import subprocess
import sys
import tempfile

from whole_process import verdict

ROUNDS = 7
LAUNCHES = 10000
LIMIT = 10


def microseconds(command: list[str]) -> float:
    return float(subprocess.check_output(command, stderr=subprocess.DEVNULL)) * 1e6


def main() -> None:
    tenspect, program = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        record = [tenspect, "record", "--overwrite", "-o", folder, "--opencl"]
        for batch, title in (1, "waiting for each"), (1000, "waiting for each 1,000"):
            plain = [program, str(LAUNCHES), str(batch)]
            commands = [plain, [*record, "times", "--", *plain], [*record, "values", "--", *plain]]
            rounds = [[microseconds(command) for command in commands] for _ in range(ROUNDS)]
            alone, times, values = map(statistics.median, zip(*rounds))
            met = verdict(str(LIMIT), times - alone < LIMIT)
            print(f"{'a launch, ' + title:40}{alone:8.1f} us")
            print(f"{'  added by --opencl times':40}{times - alone:8.1f} us  {met}")
            print(f"{'  added by --opencl values':40}{values - alone:8.1f} us")


if __name__ == "__main__":
    main()
