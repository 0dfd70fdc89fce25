"""MindSpore's offline debugger, on Tenspect. Change a script's import to:

from tenspect import dbg_services
"""

from ._records import (
    Parameter,
    TensorBaseData,
    TensorData,
    TensorInfo,
    TensorStatData,
    WatchpointHit,
)
from ._service import DbgServices, UnreadableError, get_version

__all__ = [
    "DbgServices",
    "Parameter",
    "TensorBaseData",
    "TensorData",
    "TensorInfo",
    "TensorStatData",
    "UnreadableError",
    "WatchpointHit",
    "get_version",
]
