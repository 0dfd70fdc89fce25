import pytest
import torch

import tenspect
import tenspect.torch


@pytest.fixture(autouse=True)
def strictly(monkeypatch):
    monkeypatch.setenv("TENSPECT_TORCH_DEBUG", "1")
    torch.manual_seed(0)


@pytest.fixture(params=["host", "device"])
def anywhere(request, monkeypatch):
    """Runs a test as it is, and with the CPU's tensors treated like those of an accelerator."""
    monkeypatch.setenv("TENSPECT_TORCH_CPU_AS_DEVICE", str(int(request.param == "device")))
    return request.param


@pytest.fixture
def observe(tmp_path):
    """Captures a function, and gives what `check` says of the run, and the run."""

    def observe(function, model=None, **options):
        run = tmp_path / "run"
        with tenspect.torch.capture(model, run, overwrite=True, **options) as live:
            function()
        result = tenspect.check(run)
        assert result.verdict == live.result.verdict
        return result, tenspect.open(run)

    return observe
