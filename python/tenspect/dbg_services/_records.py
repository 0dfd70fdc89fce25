"""The arguments and results of the offline debugger."""

from __future__ import annotations

import dataclasses
import operator
from typing import Any

INIT = -1
UINT32_MAX = 2**32 - 1


def whole_number(value: Any, name: str, least: int = 0) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an int, not {value!r}")
    number = operator.index(value)
    if not least <= number <= UINT32_MAX:
        raise ValueError(f"{name} must be from {least} to {UINT32_MAX}, not {number}")
    return number


def iteration_number(value: Any) -> int:
    number = whole_number(value, "iteration", INIT)
    return INIT if number == UINT32_MAX else number


@dataclasses.dataclass(frozen=True, init=False)
class TensorInfo:
    """Names one tensor. `device_id` and `is_parameter` are the arguments of 2021."""

    node_name: str
    slot: int
    iteration: int
    rank_id: int
    root_graph_id: int
    is_output: bool
    is_parameter: bool

    def __init__(
        self,
        node_name: str,
        slot: int,
        iteration: int,
        rank_id: int | None = None,
        root_graph_id: int = 0,
        is_output: bool = True,
        *,
        device_id: int | None = None,
        is_parameter: bool = False,
    ) -> None:
        if not isinstance(node_name, str):
            raise TypeError(f"node_name must be a str, not {node_name!r}")
        if (rank_id is None) == (device_id is None):
            raise TypeError("give either rank_id or device_id")
        vars(self).update(
            node_name=node_name,
            slot=whole_number(slot, "slot"),
            iteration=iteration_number(iteration),
            rank_id=whole_number(device_id if rank_id is None else rank_id, "rank_id"),
            root_graph_id=whole_number(root_graph_id, "root_graph_id"),
            is_output=bool(is_output),
            is_parameter=bool(is_parameter),
        )

    @property
    def device_id(self) -> int:
        return self.rank_id


@dataclasses.dataclass(frozen=True)
class Parameter:
    """A threshold or a setting of a watchpoint, and in a hit what came of it."""

    name: str
    disabled: bool
    value: float
    hit: bool = False
    actual_value: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not hasattr(self.value, "__float__"):
            raise TypeError("a Parameter needs a str for its name and a number for its value")
        vars(self).update(value=float(self.value))


@dataclasses.dataclass(frozen=True)
class WatchpointHit:
    """A hit, or with an `error_code` a tensor that could not be judged."""

    name: str
    slot: int
    condition: int
    watchpoint_id: int
    parameters: list[Parameter]
    error_code: int
    rank_id: int
    root_graph_id: int

    @property
    def device_id(self) -> int:
        return self.rank_id


@dataclasses.dataclass(frozen=True)
class TensorData:
    """`data_ptr` holds the elements in row-major order."""

    data_ptr: bytes = dataclasses.field(repr=False)
    data_size: int
    dtype: int
    shape: list[int]


@dataclasses.dataclass(frozen=True)
class TensorBaseData:
    data_size: int
    dtype: int
    shape: list[int]

    def __str__(self) -> str:
        labels = {"data_size": "size in bytes", "dtype": "debugger dtype"}
        return "\n".join(f"{labels.get(key, key)} = {value}" for key, value in vars(self).items())


@dataclasses.dataclass(frozen=True)
class TensorStatData(TensorBaseData):
    """Over the finite elements. What a dump of statistics lacks is None."""

    is_bool: bool
    max_value: float | None
    min_value: float | None
    avg_value: float | None
    count: int
    neg_zero_count: int | None  # Of the elements below zero.
    pos_zero_count: int | None
    nan_count: int | None
    neg_inf_count: int | None
    pos_inf_count: int | None
    zero_count: int | None
