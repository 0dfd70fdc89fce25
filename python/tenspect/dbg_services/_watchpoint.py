"""Translates a watchpoint into options of the `watchpoints` analysis, and its rows into hits."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ._records import Parameter, WatchpointHit, whole_number

OVERFLOW, INIT_CONDITION, NOT_CHANGED, RANGE = 2, 14, 20, 21
WITHOUT_PARAMETERS = (0, 1, OVERFLOW, 13)
UPDATE_RATIO = (18, 19)
LEAST_PARAMETERS = {15: 4, 16: 4, NOT_CHANGED: 2, RANGE: 2}
# Conditions 3 to 12.
SIMPLE = dict(
    enumerate(itertools.product(("max", "min", "max_min", "mean", "sd"), ("gt", "lt")), 3)
)
STATISTICS = {"max", "min", "max_min", "mean", "sd", "abs_mean", "zero_percentage"}
OUT_OF_MEMORY, NO_HISTORY, NO_VALUE = 8, 16, 32


class Place(NamedTuple):
    """None stands for every rank or graph."""

    rank: int | None
    graph: int | None


def _numbers(value: Any, name: str) -> list[int | None]:
    if isinstance(value, str) and value != "*" or not hasattr(value, "__iter__"):
        raise TypeError(f"{name} must be a list of ints, or '*'")
    if "*" in value:
        return [None]
    # MindSpore turns a script's lists into text in place, so a script may have done so too.
    numbers = [int(each) if isinstance(each, str) else each for each in value]
    return [whole_number(each, name) for each in numbers]


class Watchpoint:
    def __init__(
        self, number: int, condition: int, nodes: Mapping[str, Any], parameters: Sequence[Parameter]
    ) -> None:
        self.number, self.parameters = number, list(parameters)
        self.condition = whole_number(condition, "watch_condition")
        if self.condition > RANGE:
            raise ValueError(f"watch_condition must be from 0 to {RANGE}, not {condition}")
        if not all(isinstance(each, Parameter) for each in self.parameters):
            raise TypeError("parameter_list must hold Parameter objects")
        if len(self.parameters) < LEAST_PARAMETERS.get(condition, 0):
            raise ValueError(
                f"condition {condition} takes {LEAST_PARAMETERS[condition]} parameters"
            )
        self.needs_previous = condition in (*UPDATE_RATIO, NOT_CHANGED)
        self.thresholds: dict[str, int] = {}  # The position of each one's parameter.
        self.options: dict[str, Any] = {}
        if condition in WITHOUT_PARAMETERS:
            self.options["condition"] = self.condition
        elif condition == NOT_CHANGED:
            self._translate_tolerances()
        else:
            self._translate_thresholds()
        self.nodes: dict[Place, dict[str, set[str]]] = {}  # By direction.
        for name, where in nodes.items():
            self._add_node(name, where)

    def _add_node(self, name: str, where: Mapping[str, Any]) -> None:
        known = ("rank_id", "device_id", "root_graph_id", "is_output", "is_parameter")
        if not isinstance(name, str) or not isinstance(where, Mapping):
            raise TypeError("check_node_list must map names to dicts")
        if not set(where) <= set(known):
            raise ValueError(f"the keys for '{name}' must be among {', '.join(known)}")
        ranks = _numbers(where.get("rank_id", where.get("device_id", "*")), "rank_id")
        graphs = _numbers(where.get("root_graph_id", "*"), "root_graph_id")
        direction = "output" if where.get("is_output", True) else "input"
        for rank, graph in itertools.product(ranks, graphs):
            self.nodes.setdefault(Place(rank, graph), {}).setdefault(direction, set()).add(name)

    def _translate_tolerances(self) -> None:
        # The two changed places in MindSpore 1.6.
        names = [each.name for each in self.parameters[:2]]
        names = names if names == ["atol", "rtol"] else ["rtol", "atol"]
        self.options["condition"] = NOT_CHANGED
        for name, parameter in zip(names, self.parameters):
            if not parameter.disabled:
                self.options[name] = parameter.value

    def _translate_thresholds(self) -> None:
        statistics = STATISTICS | ({"abs_mean_update_ratio"} if self.needs_previous else set())
        bounds = ("range_start_inclusive", "range_end_inclusive") if self.condition == RANGE else ()
        ends = {
            name: each.value for name, each in zip(bounds, self.parameters) if not each.disabled
        }
        statistics |= {"range_percentage"} if ends else set()
        for position, parameter in enumerate(self.parameters):
            statistic, _, comparison = parameter.name.rpartition("_")
            if self.condition in SIMPLE:
                own, comparison = SIMPLE[self.condition]
                statistic = own if parameter.name == "param" else statistic
            if parameter.disabled or math.isnan(parameter.value):
                continue
            if parameter.name == "epsilon" and self.needs_previous:
                self.options["epsilon"] = parameter.value
            elif statistic in statistics and comparison in ("gt", "ge", "lt", "le"):
                self._add_threshold(position, statistic, comparison)

        if any(name.startswith("range_percentage") for name in self.thresholds):
            self.options.update(ends)
        # With no threshold it still yields error codes, so it gets one that never holds.
        needed = "abs_mean_update_ratio" if self.needs_previous else ""
        if not any(name.startswith(needed) for name in self.thresholds):
            self.options[f"{needed or 'max'}_gt"] = math.inf

    def _add_threshold(self, position: int, statistic: str, comparison: str) -> None:
        name, limit = f"{statistic}_{comparison[0]}t", self.parameters[position].value
        if name in self.thresholds:
            raise ValueError(f"two parameters of watchpoint {self.number} both set {name}")
        if comparison in ("ge", "le"):
            limit = math.nextafter(limit, -math.inf if comparison == "ge" else math.inf)
        self.thresholds[name] = position
        self.options[name] = limit

    def hit(self, name: str, row: Mapping[str, Any]) -> WatchpointHit:
        """From a row of `watch_records`."""
        code, parameters = row["error_code"], list(self.parameters)
        if code & (OUT_OF_MEMORY | NO_VALUE):
            code, parameters = OUT_OF_MEMORY if code & OUT_OF_MEMORY else NO_VALUE, []
        elif self.needs_previous and row["attributes"].get("history") is False:
            code = NO_HISTORY
        for outcome in row["parameters"] if code == 0 else ():
            position = self.thresholds.get(outcome["name"])
            if position is not None and not math.isnan(outcome["actual"]):
                parameters[position] = dataclasses.replace(
                    parameters[position], hit=outcome["hit"], actual_value=outcome["actual"]
                )
        where = (row["rank"], row["graph"])
        return WatchpointHit(
            name, row["slot"], self.condition, self.number, parameters, code, *where
        )
