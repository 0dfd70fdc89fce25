"""Checks the names, order and every value that tenspect finds in a file against expected.json."""

import json
import subprocess
import sys


def tenspect(*arguments):
    result = json.loads(subprocess.check_output(["tenspect", *arguments, "--json"]))
    assert result["findings"] == [], result["findings"]
    return result["tensors"]


path = sys.argv[1]
with open("expected.json") as file:
    expected = json.load(file)[path]
listed = [row["name"] for row in tenspect("ls", path)]
assert listed == list(expected), (listed, list(expected))
for name, wanted in expected.items():
    (found,) = tenspect("show", path, name)
    assert {key: found[key] for key in wanted} == wanted, (name, found, wanted)
