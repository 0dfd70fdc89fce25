"""In what precision a backend really multiplies and sums, by its own flags."""

from __future__ import annotations

import importlib
import re
from typing import Any

from . import _dispatch as dispatch

torch: Any = importlib.import_module("torch")

# Under inference_mode, operators such as `linear` and `conv2d` arrive whole.
_KINDS = {
    "conv": re.compile(r".*convolution.*|conv(_transpose)?[123]d"),
    "rnn": re.compile(r"(_cudnn|miopen|mkldnn)_rnn(_layer)?(_backward)?|lstm|gru|rnn_(tanh|relu)"),
    "matmul": re.compile(
        r"_?(add|badd|addb|b|grouped_)?m[mv]_?|_addmm_activation|_trilinear"
        r"|_native_multi_head_attention|_transformer_encoder_layer_fwd|_scaled_mm(_v2)?"
        r"|(bi)?linear|(linalg_|chain_)?matmul|einsum|tensordot|inner|linalg_multi_dot"
        r"|(linalg_)?matrix_(power|exp)|_euclidean_dist|cdist|_cdist_forward|cov|corrcoef"
        r"|affine_grid_generator|conv_tbc|(lstm|gru|rnn_tanh|rnn_relu)_cell"
        r"|scaled_dot_product_attention"
    ),
}
# TF32 has 10 bits, and hardware may cut the others off without rounding.
_ROUNDOFFS = {"tf32": 2.0**-10, "bf16": 2.0**-8}
# Tensor cores keep about 14 bits of a sum of 8-bit products, and cut the others off.
_FLOAT8_SUMS = 2.0**-10
# A tensor core adds this many products at once, and cuBLAS splits a sum into at most so many parts.
PRODUCTS_AT_ONCE, SHORTEST_PART, MOST_PARTS = 16, 32, 32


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


def roundoff(kind: str, read: list[tuple[bytes, Any, int]], is_composite: bool) -> float:
    """For TspOp.roundoff. Autocast narrows the products within a composite operator."""
    for _, tensor, _ in read:
        if tensor.element_size() == 1 and tensor.is_floating_point() and tensor.is_cuda:
            return _FLOAT8_SUMS
        if tensor.dtype in (torch.float32, torch.complex64):
            narrow = dispatch.autocast_type(tensor.device) if is_composite else None
            if narrow is not None and not tensor.is_complex():
                return float(torch.finfo(narrow).eps / 2)
            return _ROUNDOFFS.get(allowed_precision(kind, tensor.device), 0.0)
    return 0.0


def roundings_of_sum(dtype: Any, device: Any, length: int) -> int:
    """How often the backend may round a matrix product's sum to `dtype` on its way."""
    flags = torch.backends.cuda.matmul
    name = {torch.float16: "fp16", torch.bfloat16: "bf16"}.get(dtype)
    if name is None or device.type != "cuda":
        return 0
    if name == "fp16" and getattr(flags, "allow_fp16_accumulation", False):
        return length // PRODUCTS_AT_ONCE
    may_split = getattr(flags, f"allow_{name}_reduced_precision_reduction")
    return min(length // SHORTEST_PART, MOST_PARTS) if may_split else 0
