import json
import subprocess

import pytest
import torch

import tenspect.torch


def profile(run):
    return json.loads(subprocess.check_output(["tenspect", "profile", "--json", run]))


def train(run, kept):
    model = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.ReLU(), torch.nn.Linear(32, 64))
    optimizer = torch.optim.Adam(model.parameters())
    with tenspect.torch.capture(model, run):
        for _ in range(10):
            output = model(torch.ones(8, 16))
            optimizer.zero_grad()
            output.sum().backward()
            optimizer.step()
            if kept is not None:
                kept.append(output.detach())
    return profile(run)


def test_a_healthy_training_has_times_and_no_leak(tmp_path):
    report = train(tmp_path / "run", None)
    (row,) = [row for row in report["ops"] if row["op"] == "2/addmm"]
    assert (row["count"], row["bytes"]) == (10, 4 * (64 + 8 * 32 + 32 * 64 + 8 * 64))
    assert [each for each in report["findings"] if each["details"].get("kind") == "tensor"] == []


def test_kept_outputs_are_a_leak_of_their_size(tmp_path):
    leak = train(tmp_path / "run", [])["findings"][0]
    assert (leak["kind"], leak["op"]) == ("leak", "2/addmm")
    assert leak["details"]["bytes"] == pytest.approx(8 * 64 * 4)


def test_scanning_a_module_is_not_the_time_of_the_one_around_it(tmp_path):
    model = torch.nn.Sequential(*[torch.nn.Identity() for _ in range(4)])
    with tenspect.torch.capture(model, tmp_path / "run", level="modules"):
        for _ in range(6):
            model(torch.ones(1 << 23))
    with tenspect.open(tmp_path / "run") as run:
        elapsed = min(op.host_time for op in run.ops if op.type == "Sequential")
    (row,) = [row for row in profile(tmp_path / "run")["ops"] if row["type"] == "Sequential"]
    assert row["host"]["p0_ns"] < elapsed * 1e9 / 5
