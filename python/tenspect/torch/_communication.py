"""Says which tensors a collective or a message sends and fills, and among which ranks."""

from __future__ import annotations

import collections
import importlib
from typing import Any, NamedTuple

from .. import _abi
from ._operators import Operator, tensors_in

torch: Any = importlib.import_module("torch")


class Exchange(NamedTuple):
    sent: list[tuple[bytes, Any]]
    filled: list[tuple[bytes, Any]]
    group: bytes
    flags: int
    peer: int
    sequence: int
    is_waited_for: bool  # By the caller, at once.


class Exchanges:
    def __init__(self) -> None:
        self._counts: collections.Counter[object] = collections.Counter()
        self._groups: dict[str, tuple[bytes, list[int]]] = {}

    def _describe_group(self, group: Any) -> tuple[bytes, list[int]]:
        distributed = torch.distributed.distributed_c10d
        if isinstance(group, str):
            group = distributed._resolve_process_group(group)
        elif isinstance(group, torch.ScriptObject):
            group = distributed.ProcessGroup.unbox(group)
        if group.group_name not in self._groups:
            ranks = distributed.get_process_group_ranks(group)
            # The groups that one call makes for different ranks may share a name.
            title = f"{group.group_name} ({len(ranks)} ranks from {ranks[0]})"
            self._groups[group.group_name] = (title.encode(), ranks)
        return self._groups[group.group_name]

    def describe(self, operator: Operator, args: Any, kwargs: Any) -> Exchange:
        given = {**dict(zip(operator.by_keyword, args)), **kwargs}
        group, ranks = self._describe_group(given.get("process_group", given.get("group_name")))
        name = operator.name
        sends, receives = "send" in name, "recv" in name
        root = given.get("root_rank", given.get("src"))
        is_root = root is not None and ranks[root] == torch.distributed.get_rank()
        is_in_place = name.endswith("_") and not any(key.startswith("out") for key in given)

        sent: list[tuple[bytes, Any]] = []
        filled: list[tuple[bytes, Any]] = []
        for key, value in given.items():
            if key.startswith("out"):
                tensors_in(value, key.encode(), filled)
            elif key.startswith(("input", "tensor")):
                if not receives and (is_root or not name.startswith("broadcast")):
                    tensors_in(value, key.encode(), sent)
                if receives or is_in_place:
                    tensors_in(value, key.encode(), filled)

        other = given.get("dst", given.get("src")) if sends or receives else None
        peer = -1 if other is None else ranks[other]
        flags = _abi.OP_SENDS * sends | _abi.OP_RECEIVES * receives
        self._counts[group, flags, peer] += 1
        is_waited_for = given.get("async_op") is False
        return Exchange(
            sent, filled, group, flags, peer, self._counts[group, flags, peer], is_waited_for
        )


def work_in(result: Any) -> Any:
    """The handle to wait on, or None."""
    last = result[-1] if isinstance(result, tuple) else result
    if not isinstance(last, torch.ScriptObject):
        return None
    return torch.distributed.distributed_c10d.Work.unbox(last)
