"""A page for each kind of source."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import report, shell
from selenium.webdriver.common.keys import Keys

sys.path.insert(0, str(Path(__file__).parents[1]))
import mindspore_dumps  # noqa: E402

SHARED = Path(os.environ.get("TENSPECT_SHARED", Path(__file__).parents[3] / "shared"), "data")
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the shared data is absent")

TRAINING = """import sys, torch
sys.path.append("site-packages")
import library
class Norm(torch.nn.Module):
    def forward(self, x):
        centred = x - x.mean(-1, keepdim=True)
        return centred / centred.square().mean(-1, keepdim=True).sqrt()  # </script><b>
model = torch.nn.Sequential(Norm(), torch.nn.Linear(8, 2))
for _ in range(40):  # Their tensors use up the room for maps of sound ones.
    torch.ones(128, 128)
x = torch.arange(32.0).reshape(4, 8)
x[2] = 3
library.negate(x)
y = model(x)
for _ in range(100):  # A NaN is blamed only once it ends up somewhere.
    y = y + 1
print(y.sum().item())
"""


def test_pytorch(page):
    Path("<b>.py").write_text(TRAINING)
    Path("site-packages").mkdir()
    Path("site-packages/library.py").write_text("def negate(x): return -x")
    python = Path(os.environ["TENSPECT_PEERS"], "bin/python")
    shell(["tenspect", "record", "-o", "run", "--", python, "<b>.py"])
    report(page, "run", "--verbatim")
    assert page.text("h1").endswith("div is the first to go wrong")
    assert page.text(".source mark").endswith(".sqrt()  # </script><b>")
    assert page.pixel(".aside canvas", 0.7, 2.5 / 4) == page.colour("error")
    assert page.texts(".producers a")[-1].endswith("sqrt")
    page.click("h1 a")
    assert page.texts("tbody td")[-4:] == ["argument 0", "self", "argument 1", "other"]
    shell(page.texts(".command code")[0])
    assert "8 NaN" in shell([python, "case/replay.py"], 1)

    page.visit("report.html", "view=ops&q=neg")
    page.click("tbody a")
    assert "<b>.py" in page.text(".card > pre") and page.all("main b") == []


def test_a_fault_within_a_package_after_a_mask(page):
    Path("site-packages").mkdir()
    Path("site-packages/library.py").write_text("def model(x):\n    return x.log()")
    Path("user.py").write_text("""import sys, torch
sys.path.append("site-packages")
import library
x = torch.ones(4).masked_fill(torch.arange(4) > 1, -torch.inf).softmax(0)
print(library.model(x - 1))
""")
    python = Path(os.environ["TENSPECT_PEERS"], "bin/python")
    shell(["tenspect", "record", "-o", "run", "--", python, "user.py"])
    report(page, "run")
    assert page.text(".location").endswith("user.py:5")
    assert page.text(".within") == "Within library.py:2"
    assert page.texts(".legend li:has(.excused)") == ["NaN or Inf, no finding"]


def test_an_opencl_program_that_is_not_instrumented(page):
    program = Path(os.environ["TENSPECT_BUILD"], "tests/opencl/program")
    kernels = Path(os.environ["TENSPECT_SOURCE"], "tests/opencl")
    shell(["tenspect", "record", "-o", "run", "--", program, kernels, "faulty"])
    report(page, "run")
    assert page.text("h1") == "FAILED root is the first to go wrong"
    assert "sqrt(" in page.text(".source pre")
    shell(page.texts(".command code")[0])
    assert "FAILED: root is the first" in shell("tenspect run case/pipeline.yaml", 1)

    shell(
        ["tenspect", "record", "-o", "brief", "--keep", "summary", "--", program, kernels, "faulty"]
    )
    report(page, "brief")
    assert page.all(".command") == [] and "Record it again with --keep all" in page.text(".cause")
    shell("tenspect extract brief -o refused", 2)


def test_mindspore(page):
    scope = "Default/network-WithLossCell/_backbone-AlexNet/"
    nodes = [scope + leaf for leaf in ("ReLU-op1", "Exp-op2", "Log-op3")]
    mindspore_dumps.order("dump/rank_0", nodes)
    mindspore_dumps.history("dump/rank_0", range(3))
    for step in range(3):
        for place, node in enumerate(nodes):
            for slot, is_infinite in ("input.0", place > 1), ("output.0", place > 0):
                values = [1, np.inf if step and is_infinite else 2]
                mindspore_dumps.scoped(f"dump/rank_0/Net/0/{step}", node, values, slot, place + 1)
    report(page, "dump")
    assert page.text("h1") == f"FAILED {scope}Exp-op2 is the first to go wrong"
    assert page.texts(".chain li")[:2] == ["Exp-op2", "Log-op3"]
    assert "step 1 · again in 1 later step, up to step 2" in page.text(".cause .heading")
    assert "1 +Inf" in shell(page.texts(".command code")[0])


@needs_shared
def test_ttnn_report(page):
    report(page, SHARED / "ttnn/synthetic-v3", "--verbatim")
    assert page.text("h1") == "FAILED ttnn.add is the first to go wrong"
    assert page.all(".command") == []
    assert "accumulated error 0.03" in page.read_chart("The error", Keys.LEFT, Keys.RIGHT)
    assert "TT-NN raised RuntimeError: second" in page.text()
    page.follow("Memory")
    assert "0x16c000" in page.text()


@needs_shared
def test_ttnn_performance_table(page):
    report(page, SHARED / "ttnn/upstream-samples/ops_perf_results_2025_02_16_18_11_10.csv")
    assert page.text("h1").startswith("UNCHECKED")
    assert "OptimizedConvNew" in page.text(".pair")


@needs_shared
def test_every_view_of_every_kind_of_file(page):
    report(page, SHARED / "files")
    page.follow("Operations")
    links = [link.get_attribute("hash") for link in page.all("tbody a.name")]
    assert len(links) > 30
    for link in links:
        page.driver.execute_script("location.hash = arguments[0]", f"{link}&tensor=output.0")
        page.settle()
        assert "Shape" in page.facts()
