"""`neuronxcc.nki.typing`"""

from __future__ import annotations

from typing import Any

import numpy as np

from ._errors import unsupported


class tensor:
    """An annotation, which is not checked. `tensor[shape, dtype]` gives zeros to time a kernel on."""

    def __class_getitem__(cls, key: Any) -> Any:
        if not (isinstance(key, tuple) and isinstance(key[0], (list, tuple))):
            return cls
        if isinstance(key[1], str) and key[1] == "bfloat16":
            unsupported("an argument of bfloat16, without the package ml_dtypes,")
        return np.zeros(*key)


def __getattr__(name: str) -> Any:
    unsupported(f"nki.typing.{name}")
