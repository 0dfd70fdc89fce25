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


@LEVELS
def test_what_leaves_pytorch_is_compared(compare, level):
    model = nn.Linear(16, 32)
    assert compare(lambda: model(X).numpy(), lambda: model(X).numpy(), level) == ["clean"]
    assert compare(lambda: model(X).numpy(), lambda: model(X).T.numpy(), level) == ["failed"]
    assert compare(lambda: model(X), lambda: model(X).numpy(), level) == ["clean"]


def test_a_loss_outside_any_module_is_a_result(compare):
    model = nn.Linear(16, 32)

    def loss(power):
        return lambda: model(X).abs().pow(power).mean().item()

    assert compare(loss(2), loss(2), "modules") == ["clean"]
    assert compare(loss(2), loss(3), "modules") == ["failed"]
    assert compare(loss(2), lambda: model(X), "modules") == ["incomplete", "unpaired"]


def test_a_number_that_is_read_is_a_result_though_later_ops_use_it(compare):
    def program(loss):
        value = loss(X)
        value.item()
        return X.exp() + value.expand(16)[:0].sum()

    outcome = compare(lambda: program(torch.amax), lambda: program(torch.mean))
    assert outcome == ["failed"]


def test_fewer_numbers_are_a_gap(compare):
    def items(count):
        return lambda: [number.item() for number in X.exp()[0, :count]]

    assert compare(items(6), items(6)) == ["clean"]
    assert compare(items(6), items(3)) == ["incomplete", "unpaired"]


@LEVELS
def test_the_remedy_for_an_extra_print_works(compare, tmp_path, level):
    model = nn.Linear(16, 32)

    def noisy():
        result = model(X)
        print(result.mean())
        result.tolist()

    assert compare(lambda: model(X).tolist(), noisy, level) == ["incomplete", "unpaired"]
    gap = tenspect.diff(tmp_path / "reference", tmp_path / "new").gaps[0]
    assert gap.message.splitlines()[0].endswith("--ignore 'print'")
    assert compare(lambda: model(X).tolist(), noisy, level, ignore=["print"]) == ["clean"]


def training(steps=True, is_frozen=False, is_tied=False, is_compiled=False, is_mixed=False):
    def train():
        torch.manual_seed(0)
        torch.compiler.reset()
        model = nn.Sequential(nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 16))
        model[0].requires_grad_(not is_frozen)
        if is_tied:
            model[2].weight = model[0].weight
        forward = torch.compile(model, backend="aot_eager") if is_compiled else model
        with torch.enable_grad():
            with torch.autocast("cpu", enabled=is_mixed):
                result = forward(X)
            result.float().square().mean().backward()
        if steps:
            torch.optim.SGD(model.parameters(), 0.1).step()

    return train


@pytest.mark.filterwarnings("ignore")
def test_updates_and_gradients_are_results(compare):
    gap = ["incomplete", "unpaired"]
    assert compare(training(), training(), "modules") == ["clean"]
    assert compare(training(), training(steps=False), "modules") == gap
    assert compare(training(), training(is_frozen=True), "modules") == gap
    assert compare(training(False), training(False, is_frozen=True), "modules") == gap
    assert compare(training(False), training(False, is_compiled=True), "modules") == ["clean"]
    assert compare(training(False), training(False, is_mixed=True), "modules") == ["clean"]
    tied = training(is_tied=True), training(is_tied=True, is_compiled=True)
    assert compare(*tied, "modules") == ["clean"]


def block(x, noise=0.0):
    return ((x + 1).tanh() * (1 + noise * x.flip(0).sign())).reshape(4, 8, 16)


def compiled(noise=0.0):
    torch.compiler.reset()
    return torch.compile(lambda x: block(x, noise), backend="eager")(X)


@pytest.mark.filterwarnings("ignore")
def test_compiled_against_eager(compare):
    assert compare(lambda: block(X), compiled) == ["clean"]
    # The add inside is the eager run's first, and the one outside the compiled run's.
    assert compare(lambda: block(X) + 5, lambda: compiled() + 5) == ["clean"]
    assert compare(lambda: block(X), lambda: compiled(0.05)) == ["incomplete", "unpaired"]
    assert compare(lambda: block(X).numpy(), lambda: compiled(0.05).numpy()) == ["failed"]


@pytest.mark.filterwarnings("ignore")
def test_compiled_against_compiled(compare):
    assert compare(compiled, compiled) == ["clean"]
    assert compare(lambda: compiled(1e-9), lambda: compiled(5e-4)) == ["incomplete", "compiled"]
    assert compare(lambda: compiled(1e-9), lambda: compiled(0.05)) == ["failed"]


@pytest.mark.filterwarnings("ignore")
def test_a_running_compiled_program_against_an_eager_reference(tmp_path):
    with tenspect.torch.capture(None, tmp_path / "eager"):
        block(X) + 5
    analyses = [{"plugin": "compare", "reference": str(tmp_path / "eager")}]
    with tenspect.torch.capture(None, tmp_path / "live", pipeline={"analyses": analyses}) as live:
        compiled() + 5
    assert live.result.verdict == "clean"


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="an old PyTorch")
@pytest.mark.parametrize("flag, verdict", [("tf32", "clean"), ("ieee", "failed")])
def test_a_backend_may_round_to_tf32_if_its_flag_says_so(compare, request, flag, verdict):
    flags = torch.backends.mkldnn.conv
    request.addfinalizer(lambda old=flags.fp32_precision: setattr(flags, "fp32_precision", old))
    model = nn.Sequential(nn.Conv1d(32, 16, 3), nn.ReLU(), nn.Conv1d(16, 16, 3))

    def rounded(x):
        return (x.contiguous().view(torch.int32) & ~0x1FFF).view(torch.float32)

    def convolution(x, weight, *rest):
        return torch._convolution(rounded(x), rounded(weight), *rest, False, False, False, False)

    def in_tf32():
        flags.fp32_precision = flag
        with torch.library._scoped_library("aten", "IMPL") as library:
            library.impl("convolution", convolution, "CPU")
            model(X[None])

    assert compare(lambda: model(X[None]), in_tf32) == [verdict]
