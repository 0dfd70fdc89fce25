"""In what precision a backend really multiplies float32, by its own flags."""

from __future__ import annotations

import importlib
import re
from typing import Any

torch: Any = importlib.import_module("torch")

_KINDS = {
    "conv": re.compile(r".*convolution.*"),
    "rnn": re.compile(r"(_cudnn|miopen|mkldnn)_rnn(_layer)?(_backward)?"),
    "matmul": re.compile(
        r"_?(add|badd|addb|b|grouped_)?m[mv]_?|_addmm_activation|_trilinear"
        r"|_native_multi_head_attention|_transformer_encoder_layer_fwd"
    ),
}
# TF32 has 10 bits, and hardware may cut the others off without rounding.
_ROUNDOFFS = {"tf32": 2.0**-10, "bf16": 2.0**-8}


def kind_of_products(name: str) -> str:
    """Which of a backend's flags governs this operator. Empty with none."""
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(name)), "")


def allowed_precision(kind: str, device: Any) -> str:
    """Such as "tf32"."""
    backends = torch.backends
    if device.type == "cuda":
        backend = backends.cuda if kind == "matmul" else backends.cudnn
    elif device.type in ("cpu", "xpu"):
        backend = backends.mkldnn
    else:
        return "ieee"
    flags = getattr(backend, kind, backend)
    try:
        return str(flags.fp32_precision)
    except AttributeError:  # Before PyTorch 2.9.
        return "tf32" if getattr(flags, "allow_tf32", False) else "ieee"


def may_round(kind: str) -> bool:
    """Whether the CPU may."""
    return allowed_precision(kind, torch.device("cpu")) in _ROUNDOFFS


def roundoff(kind: str, read: list[tuple[bytes, Any, int]]) -> float:
    """For TspOp.roundoff."""
    for _, tensor, _ in read:
        if tensor.dtype in (torch.float32, torch.complex64):
            return _ROUNDOFFS.get(allowed_precision(kind, tensor.device), 0.0)
    return 0.0
