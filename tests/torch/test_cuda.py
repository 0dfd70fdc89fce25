"""What only a GPU does. CUDA graphs also run on a stand-in, which says nothing about CUDA itself."""

import contextlib
import math

import pytest
import torch
from models import errors, roots
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


class StandInGraph(TorchDispatchMode):
    """Replays operators on aliases of their memory, so that PyTorch counts no write."""

    is_capturing = False

    def capture_begin(self):
        self.calls, StandInGraph.is_capturing = [], True
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)
        StandInGraph.is_capturing = False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        if not func.is_view and func.namespace == "aten":
            with _disable_current_modes():
                alias = torch.utils._pytree.tree_map_only
                call = alias(
                    torch.Tensor, lambda x: torch.from_numpy(x.detach().numpy()), (args, result)
                )
            self.calls.append((func, kwargs or {}, *call))
        return result

    def replay(self):
        with _disable_current_modes():
            for func, kwargs, args, result in self.calls:
                result.copy_(func(*args, **kwargs))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request, monkeypatch):
    if request.param == "cpu":
        from tenspect.torch import _device

        def collect(batch, collect=_device.collect):
            assert not StandInGraph.is_capturing
            return collect(batch)

        monkeypatch.setenv("TENSPECT_TORCH_CPU_AS_DEVICE", "1")
        monkeypatch.setattr(torch.cuda, "CUDAGraph", StandInGraph)
        monkeypatch.setattr(_device, "collect", collect)
    return request.param


@contextlib.contextmanager
def graph_on(device):
    graph = torch.cuda.CUDAGraph()
    if device == "cuda":
        with torch.cuda.graph(graph):
            yield graph
    else:
        graph.capture_begin()
        yield graph
        graph.capture_end()


def replayed(device, value, reads=False):
    model, x = nn.Sequential(nn.Softsign()), torch.ones(3, device=device)
    model(x).log()
    with graph_on(device) as graph:
        y = model(x).log()
    for each in 2, value:
        x.fill_(each)
        graph.replay()
    return y.tolist() if reads else None


def test_a_sound_graph_is_clean(observe, device):
    result, run = observe(lambda: replayed(device, 3))
    assert result.findings == []
    assert run.find(op="replay")[-1].stats["max"] == pytest.approx(math.log(3 / 4))


def test_a_nan_in_a_replay(observe, device):
    assert errors(observe(lambda: replayed(device, -1))[0]) == ["replay"]


def test_a_mask_may_leave_a_graph(observe, device):
    def work():
        x = torch.ones(3, device=device)
        x.masked_fill(x > 1, -math.inf)
        with graph_on(device) as graph:
            y = x.masked_fill(x > 1, -math.inf)
        x[0] = 2
        graph.replay()
        assert y.tolist()[0] == -math.inf

    assert roots(observe(work)[0]) == []


@pytest.mark.parametrize(
    "value, reads, verdict", [(3, True, "clean"), (-1, True, "failed"), (-1, False, "incomplete")]
)
def test_among_modules_a_replay_is_seen_only_by_what_is_read(
    observe, device, value, reads, verdict
):
    assert observe(lambda: replayed(device, value, reads), level="modules")[0].verdict == verdict


@needs_gpu
def test_a_copy_to_the_host_is_not_scanned_before_it_lands(observe):
    large, host = torch.randn(8192, 8192, device="cuda"), torch.full((8,), math.nan).pin_memory()

    def work():
        host.copy_((large @ large @ large)[0, :8].tanh(), non_blocking=True)
        torch.cuda.synchronize()
        return host * 2

    assert observe(work)[0].findings == []


@needs_gpu
@pytest.mark.parametrize("kernel", ["FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION"])
def test_what_attention_saves_is_not_blamed(observe, kernel):
    def work(gradient):
        q, k, v = torch.randn(3, 2, 2, 37, 64, device="cuda").half().requires_grad_()
        with sdpa_kernel(getattr(SDPBackend, kernel)):
            out = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        out.backward(torch.full_like(out, gradient))

    assert observe(lambda: work(1))[0].findings == []
    assert observe(lambda: work(6e4))[0].root.op.endswith("attention_backward")
