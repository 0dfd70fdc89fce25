"""diff is clean only if the programs' results were compared."""

import pytest
import torch
from torch import nn

import tenspect
import tenspect.torch

X = torch.randn(32, 16, generator=torch.Generator().manual_seed(1))
LEVELS = pytest.mark.parametrize("level", ["ops", "modules"])


@pytest.fixture
def compare(tmp_path):
    """Records two functions, and gives diff's verdict with the reasons of its gaps."""

    def compare(reference, new, level="ops", **options):
        for name, function in ("reference", reference), ("new", new):
            with tenspect.torch.capture(None, tmp_path / name, level=level, overwrite=True):
                with torch.no_grad():
                    function()
        result = tenspect.diff(tmp_path / "reference", tmp_path / "new", **options)
        return [result.verdict, *(e.details["reason"] for e in result if e.kind == "incomplete")]

    return compare


class Net(nn.Module):
    def __init__(self, body, name, width):
        super().__init__()
        self.body, self.head_name = body, name
        self.add_module(name, nn.Linear(16, width))

    def forward(self, x):
        return getattr(self, self.head_name)(self.body(x))


class Port(Net):
    pass


def nets():
    body = nn.Sequential(*(nn.Linear(16, 16) for _ in range(4)))
    return Net(body, "head", 10), Port(body, "output", 12)


@LEVELS
def test_a_head_with_no_partner_is_a_gap(compare, level):
    reference, port = nets()
    assert compare(lambda: reference(X), lambda: reference(X), level) == ["clean"]
    assert compare(lambda: reference(X), lambda: port(X), level) == ["incomplete", "unpaired"]


def test_a_cast_or_a_test_does_not_stand_for_the_result(compare):
    reference, port = nets()
    gap = ["incomplete", "unpaired"]
    assert compare(lambda: reference(X).double(), lambda: port(X).double()) == gap
    assert (
        compare(lambda: bool(reference(X).isnan().any()), lambda: bool(port(X).eq(9).all())) == gap
    )
    assert compare(lambda: bool(X.exp().isnan().any()), X.exp) == ["clean"]


def test_an_ignored_result_is_no_gap(compare):
    reference, port = nets()
    outcome = compare(lambda: reference(X), lambda: port(X), ignore=["head/*", "output/*"])
    assert outcome == ["clean"]


def test_a_missing_last_op_is_a_gap_on_either_side(compare):
    assert compare(lambda: X.exp().softmax(1), X.exp) == ["incomplete", "unpaired"]
    assert compare(X.exp, lambda: X.exp().softmax(1)) == ["incomplete", "unpaired"]


def test_a_result_that_is_all_nan_on_both_sides_is_a_gap(compare):
    def spoiled():
        return (X - 99).log()

    assert compare(spoiled, spoiled) == ["incomplete", "nonfinite"]


def test_fused_attention_and_its_checks_of_the_mask_are_no_gap(compare):
    q, mask = X.reshape(1, 2, 16, 16), torch.ones(16, dtype=torch.long)

    def plain():
        return ((q @ q.mT / 4).softmax(-1) @ q).tanh()

    def fused():
        assert mask.sum().item() == 16 and (mask == 1).all()
        return nn.functional.scaled_dot_product_attention(q, q, q).tanh()

    assert compare(plain, fused) == ["clean"]
