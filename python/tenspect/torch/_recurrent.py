"""References for the recurrent layers of cuDNN, MIOpen and oneDNN, and for the fused cells.

The gradients are written out, since autograd cannot run within an operator.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from ._registry import Nudge

torch: Any = importlib.import_module("torch")
linear = torch.nn.functional.linear

RELU, TANH, LSTM, GRU = range(4)  # As cuDNN and MIOpen number them.


def _lstm_cell(gates: Any, c: Any) -> tuple[Any, Any, Any]:
    """The last result of a cell is its workspace, laid out as in the fused operator."""
    i, f, g, o = gates.chunk(4, 1)
    i, f, g, o = i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()
    c = f * c + i * g
    return o * c.tanh(), c, torch.cat([i, f, g, o], 1)


def _lstm_cell_backward(grad_h: Any, grad_c: Any, cx: Any, cy: Any, workspace: Any) -> Any:
    i, f, g, o = workspace.chunk(4, 1)
    squashed = cy.tanh()
    grad_c = grad_c + grad_h * o * (1 - squashed**2)
    grads = [grad_c * g * i * (1 - i), grad_c * cx * f * (1 - f), grad_c * i * (1 - g**2)]
    return torch.cat([*grads, grad_h * squashed * o * (1 - o)], 1), grad_c * f


def _gru_cell(from_input: Any, from_hidden: Any, h: Any) -> tuple[Any, Any]:
    (xr, xz, xn), (hr, hz, hn) = from_input.chunk(3, 1), from_hidden.chunk(3, 1)
    r, z = (xr + hr).sigmoid(), (xz + hz).sigmoid()
    n = (xn + r * hn).tanh()
    return n + z * (h - n), torch.cat([r, z, n, h, hn], 1)


def _gru_cell_backward(grad: Any, workspace: Any) -> tuple[Any, Any, Any]:
    r, z, n, h, hn = workspace.chunk(5, 1)
    grad_n = grad * (1 - z) * (1 - n**2)
    shared = [grad_n * hn * r * (1 - r), grad * (h - n) * z * (1 - z)]
    return torch.cat([*shared, grad_n], 1), torch.cat([*shared, grad_n * r], 1), grad * z


class Layer:
    """One direction of one layer, on the rows of a packed sequence."""

    def __init__(
        self, mode: int, weights: list[Any], sizes: list[int], is_reversed: bool, nudge: Nudge
    ) -> None:
        self._mode, self._sizes, self._nudge = mode, sizes, nudge
        self._input_weight, self._hidden_weight, *rest = weights
        self._projection = rest.pop() if len(rest) % 2 else None
        self._biases = rest or [None, None]
        self._times = range(len(sizes))[:: -1 if is_reversed else 1]

    def forward(self, input: Any, h: Any, c: Any) -> tuple[Any, Any, Any]:
        nudge = self._nudge
        from_input = nudge(linear(input, self._input_weight, self._biases[0])).split(self._sizes)
        outputs: list[Any] = [None] * len(self._sizes)
        self._input, self._steps = input, {}
        for t in self._times:
            n, cx, cy = self._sizes[t], None, None
            from_hidden = nudge(linear(h[:n], self._hidden_weight, self._biases[1]))
            if self._mode == LSTM:
                cx = c[:n]
                hy, cy, workspace = map(nudge, _lstm_cell(from_input[t] + from_hidden, cx))
                c = torch.cat([cy, c[n:]])
            elif self._mode == GRU:
                hy, workspace = map(nudge, _gru_cell(from_input[t], from_hidden, h[:n]))
            else:
                total = from_input[t] + from_hidden
                hy = workspace = nudge(total.tanh() if self._mode == TANH else total.relu())
            self._steps[t] = h[:n], hy, cx, cy, workspace
            outputs[t] = hy if self._projection is None else linear(hy, self._projection)
            h = torch.cat([outputs[t], h[n:]])
        return torch.cat(outputs), h, c

    def backward(self, grad_output: Any, grad_h: Any, grad_c: Any) -> tuple[Any, Any, Any, Any]:
        """The gradients of the input, of both states, and of the weights with their biases."""
        grad_outputs, grad_h = grad_output.split(self._sizes), grad_h.clone()
        grad_c = grad_c.clone() if self._mode == LSTM else None
        rows: list[Any] = [None] * len(self._sizes)
        for t in reversed(self._times):
            n, (hx, hy, cx, cy, workspace), direct = self._sizes[t], self._steps[t], 0
            total = self._nudge(grad_outputs[t] + grad_h[:n])
            grad = total if self._projection is None else total @ self._projection
            if self._mode == LSTM:
                to_input, grad_c[:n] = _lstm_cell_backward(grad, grad_c[:n], cx, cy, workspace)
                to_hidden = to_input
            elif self._mode == GRU:
                to_input, to_hidden, direct = _gru_cell_backward(grad, workspace)
            else:
                to_input = to_hidden = grad * (1 - hy**2 if self._mode == TANH else hy > 0)
            grad_h[:n] = to_hidden @ self._hidden_weight + direct
            rows[t] = to_input, to_hidden, total, hx, hy
        to_input, to_hidden, total, hx, hy = map(torch.cat, zip(*rows))
        grads = [to_input.T @ self._input, to_hidden.T @ hx, to_input.sum(0), to_hidden.sum(0)]
        grads += [] if self._projection is None else [total.T @ hy]
        return to_input @ self._input_weight, grad_h, grad_c, grads


class Network:
    """The arguments of `_cudnn_rnn`."""

    def __init__(self, call: dict[str, Any]) -> None:
        self._call, input = call, call["input"]
        self._time = 1 if call["batch_first"] and input.ndim == 3 else 0
        self._steps = input.shape[self._time]
        sizes = call["batch_sizes"] or [input.shape[1 - self._time]] * self._steps
        self._directions = 2 if call["bidirectional"] else 1
        weights, self._stride = call["weight"], call["weight_stride0"]
        self._layers = [
            Layer(
                call["mode"],
                weights[first : first + self._stride],
                sizes,
                i % self._directions == 1,
                call["nudge"],
            )
            for i, first in enumerate(range(0, len(weights), self._stride))
        ]
        numbers = range(len(self._layers))
        self._levels = [numbers[i : i + self._directions] for i in numbers[:: self._directions]]

    def _pack(self, tensor: Any) -> Any:
        return tensor.transpose(0, self._time).flatten(0, -2)

    def _unpack(self, rows: Any) -> Any:
        is_packed = self._call["input"].ndim == 2
        return rows if is_packed else rows.unflatten(0, (self._steps, -1)).transpose(0, self._time)

    def forward(self) -> tuple[Any, Any, Any]:
        rows, hx, cx = self._pack(self._call["input"]), self._call["hx"], self._call["cx"]
        hy, cy = torch.empty_like(hx), None if cx is None else torch.empty_like(cx)
        for level in self._levels:
            outputs = []
            for i in level:
                output, hy[i], c = self._layers[i].forward(rows, hx[i], cx if cx is None else cx[i])
                outputs.append(output)
                if cy is not None:
                    cy[i] = c
            rows = torch.cat(outputs, 1)
        return self._unpack(rows), hy, cy

    def backward(self) -> tuple[Any, Any, Any, list[Any]]:
        given = (self._call[name] for name in ("grad_output", "grad_hy", "grad_cy"))
        grad, grad_h, grad_c = map(_or_zeros, given, self.forward())
        grad, grad_weights = self._pack(grad), {}
        for level in reversed(self._levels):
            parts, grad = grad.chunk(self._directions, 1), 0
            for i, part in zip(level, parts):
                more, grad_h[i], c, grads = self._layers[i].backward(
                    part, grad_h[i], grad_c if grad_c is None else grad_c[i]
                )
                grad = grad + more
                grad_weights[i] = grads if self._stride >= 4 else grads[:2] + grads[4:]
                if grad_c is not None:
                    grad_c[i] = c
        flat = [each for i in sorted(grad_weights) for each in grad_weights[i]]
        return self._unpack(grad), grad_h, grad_c, flat


def _or_zeros(grad: Any, like: Any) -> Any:
    """A copy. Autograd leaves out the gradients of results that were not used."""
    if like is None:
        return None
    return torch.zeros_like(like) if grad is None else grad.reshape(like.shape).clone()


def _onednn_layer(call: dict[str, Any], first: int, cx: Any) -> tuple[Layer, tuple[Any, ...]]:
    """Time comes first in its input, whatever `batch_first` says."""
    weights = [call[f"weight{first + i}"] for i in range(4 if call["has_biases"] else 2)]
    steps, batch, _ = call["input"].shape
    layer = Layer(LSTM, weights, [batch] * steps, call["reverse"], call["nudge"])
    states = (each.reshape(batch, -1) for each in (call["hx_"], cx))
    return layer, layer.forward(call["input"].flatten(0, 1), *states)


def _onednn(**call: Any) -> Any:
    output, hy, cy = _onednn_layer(call, 0, call["cx_"])[1]
    return output.unflatten(0, call["input"].shape[:2]), hy, cy


def _onednn_backward(**call: Any) -> Any:
    layer, results = _onednn_layer(call, 1, call["cx_tmp"])
    given = (call[name] for name in ("grad_output", "grad_hy", "grad_cy"))
    grad_input, grad_h, grad_c, grad_weights = layer.backward(*map(_or_zeros, given, results))
    return grad_input.view_as(call["input"]), *grad_weights, grad_h, grad_c


def _gates(call: dict[str, Any], side: str) -> Any:
    gates, bias = call[f"{side}_gates"], call[f"{side}_bias"]
    return gates if bias is None else gates + bias


def _fused_lstm(**call: Any) -> Any:
    return _lstm_cell(_gates(call, "input") + _gates(call, "hidden"), call["cx"])


def _fused_lstm_backward(
    grad_hy: Any, grad_cy: Any, cx: Any, cy: Any, workspace: Any, **_: Any
) -> Any:
    grads = _or_zeros(grad_hy, cy), _or_zeros(grad_cy, cy)
    grad_gates, grad_cx = _lstm_cell_backward(*grads, cx, cy, workspace)
    return grad_gates, grad_cx, grad_gates.sum(0)


def _fused_gru(**call: Any) -> Any:
    return _gru_cell(_gates(call, "input"), _gates(call, "hidden"), call["hx"])


def _fused_gru_backward(grad_hy: Any, workspace: Any, **_: Any) -> Any:
    to_input, to_hidden, grad_hx = _gru_cell_backward(grad_hy, workspace)
    return to_input, to_hidden, grad_hx, to_input.sum(0), to_hidden.sum(0)


REFERENCES: dict[str, Callable[..., Any]] = {
    "mkldnn_rnn_layer": _onednn,
    "mkldnn_rnn_layer_backward": _onednn_backward,
    "_thnn_fused_lstm_cell": _fused_lstm,
    "_thnn_fused_lstm_cell_backward_impl": _fused_lstm_backward,
    "_thnn_fused_gru_cell": _fused_gru,
    "_thnn_fused_gru_cell_backward": _fused_gru_backward,
}
for _name in "_cudnn_rnn", "miopen_rnn":
    REFERENCES[_name] = lambda **call: Network(call).forward()
    REFERENCES[f"{_name}_backward"] = lambda **call: Network(call).backward()
