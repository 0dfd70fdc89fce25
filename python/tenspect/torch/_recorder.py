"""Hands ops to the C library: at once, or in batches while a device owes their summaries."""

from __future__ import annotations

import collections
import ctypes as C
import importlib
import threading
import time
from collections.abc import Callable
from typing import Any

from .. import _abi, _capture
from .._library import library
from . import _device
from ._operators import NO_ATTRIBUTES, WORKSPACE
from ._tensors import Contents, Layout, Sighting, Storage, Tensors

torch: Any = importlib.import_module("torch")

MOST_QUEUED = 2048  # Events, of which an op has about four.
MOST_HELD_BYTES = 256 << 20
UNSEEN_WRITE = b"(write outside PyTorch)"

_ACTIONS = {name: number for number, name in enumerate(_abi.MEMORY_ACTIONS)}
_NUMBER = Layout("float64", (), (), 8)


class Record:
    __slots__ = (
        *("op", "attributes", "inputs", "outputs", "handle", "is_queued"),
        *("times", "capture_time", "error", "gap", "only_if"),
    )

    def __init__(self, op: _abi.Op, attributes: _abi.Value, inputs: list[Sighting]) -> None:
        self.op, self.attributes, self.inputs = op, attributes, inputs
        self.outputs: list[Sighting] = []
        self.handle: int | None = None
        self.is_queued = False
        self.only_if: Callable[[Contents], object] | None = None  # True of one of its inputs.
        self.times = [0, 0]
        self.capture_time = 0  # Ours, for the ops inside.
        self.error: BaseException | None = None
        self.gap = ""  # Why its results cannot be checked.


class Recorder:
    """Its callers hold `lock`."""

    def __init__(self, treats_cpu_as_device: bool, copies_values: bool) -> None:
        self.lock = threading.RLock()
        self.tensors = Tensors(self._note_storage, treats_cpu_as_device, copies_values)
        self.missed: collections.Counter[str] = collections.Counter()
        self.gaps: collections.Counter[str] = collections.Counter()
        self.has_ops = False
        self.is_paused = False  # CUDA allows no read-back while it captures a graph.
        self._copies_values = copies_values
        self._queue: list[tuple[Callable[[Any], None], Any]] = []
        self._owing: list[Contents] = []
        self._held_bytes = 0
        self._gaps_in_step: set[str] = set()
        self._library = library()
        self._tensor = _abi.Tensor()
        self._view = self._tensor.view
        self._memory = _abi.Memory(kind=b"tensor")

    def number(self, name: bytes, value: float) -> Sighting:
        seen, cell = Sighting(), C.c_double(value)
        seen.name, seen.flags, seen.tensor, seen.layout = name, 0, cell, _NUMBER
        seen.address, seen.device, seen.storage, seen.version = C.addressof(cell), None, None, 0
        return seen

    def begin(
        self,
        op: _abi.Op,
        attributes: _abi.Value,
        inputs: list[Sighting],
        only_if: Callable[[Contents], object] | None = None,
    ) -> Record:
        record = Record(op, attributes, inputs)
        record.only_if = only_if
        self.has_ops = True
        if self.tensors.released:
            self.tensors.report_releases()
        for seen in inputs:
            self.tensors.read(seen)
            record.is_queued |= seen.contents.owed is not None
        if self._queue or record.is_queued:
            record.is_queued = True
            self._enqueue(self._send_beginning, record, inputs)
        try:
            if not record.is_queued:
                self._send_beginning(record)
            record.times[0] = time.monotonic_ns()
        except BaseException:
            self.abandon(record)
            raise
        return record

    def end(
        self,
        record: Record,
        written: list[Sighting],
        made: list[Sighting],
        junk: Contents | None = None,
    ) -> None:
        """
        `times[1]` must be set, and `written` overwritten. Outputs that are flagged MAY_BE_JUNK are
        junk if `junk` is.
        """
        is_finite, is_owed = True, False
        for outputs, is_in_place in (written, True), (made, False):
            for seen in outputs:
                if seen.name is WORKSPACE and seen.storage is not None:
                    seen.address, seen.storage.is_workspace = None, True
                self.tensors.take_result(seen, is_in_place)
                is_finite &= seen.contents.is_finite
                is_owed |= seen.contents.owed is not None
                if junk is not None and seen.storage is not None and seen.flags & MAY_BE_JUNK:
                    seen.contents.copy_of, seen.storage.is_junk = junk, True
                # An extension is often given zeros to write into.
                seen.contents.is_stale = not record.inputs
        record.outputs = written + made if written else made
        if not is_finite and not record.is_queued:
            self._look_again(record)
        if self._queue or is_owed:
            self._enqueue(self._send_end, record, record.outputs)
        else:
            self._send_end(record)
        if len(self._queue) >= MOST_QUEUED or self._held_bytes >= MOST_HELD_BYTES:
            self.flush()

    def end_with_error(self, record: Record, error: BaseException) -> None:
        with self.lock:
            record.times[1], record.error = time.monotonic_ns(), error
            self.end(record, [], [])
            self.flush()
            record.error = None

    def mark(
        self,
        op: _abi.Op,
        inputs: list[Sighting],
        only_if: Callable[[Contents], object] | None = None,
    ) -> None:
        """Records an op that only reads, and takes no time."""
        record = self.begin(op, NO_ATTRIBUTES, inputs, only_if)
        record.times[1] = record.times[0]
        self.end(record, [], [])

    def look_for_write(self, place: _abi.Op, seen: Sighting) -> None:
        """Records nothing but a write that no op made."""
        self.mark(place, [seen], _never)

    def abandon(self, record: Record | None) -> None:
        if record is not None and record.handle and not record.is_queued:
            handle, record.handle = record.handle, None
            _capture.end_op(handle)

    def _look_again(self, record: Record) -> None:
        """Before an op is blamed, make sure that what we remember of its inputs still holds."""
        for seen in record.inputs:
            storage = seen.storage
            if storage is not None and storage.version == seen.version and seen.contents.is_finite:
                now = self.tensors.scan(seen, waits=True)
                if not now.is_finite:
                    self.tensors.overwrite(seen)
                    seen.name, seen.contents = seen.name + b" " + UNSEEN_WRITE, now
                    self._send_tensor(record.handle, seen, _abi.INPUT, False)

    def _enqueue(self, send: Callable[[Any], None], record: Record, side: list[Sighting]) -> None:
        for seen in side:
            if seen.contents.owed is not None:
                self._owing.append(seen.contents)
            if seen.storage is not None:
                # Kept, in case its op turns out to be the faulty one.
                seen.tensor = seen.tensor.detach()
                self._held_bytes += seen.storage.size * (side is record.outputs)
        self._queue.append((send, record))

    def flush(self) -> None:
        if not self._queue or self.is_paused:
            return
        queue, self._queue, self._held_bytes = self._queue, [], 0
        owing = list({id(each): each for each in self._owing if each.owed is not None}.values())
        self._owing.clear()
        with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
            try:
                for contents, summary in zip(owing, _device.collect([e.owed for e in owing])):
                    contents.summary = summary
            except RuntimeError as error:
                cause = str(error).partition("\n")[0]
                self.gaps[f"a device failed before its tensors were checked ({cause})"] += 1
            for contents in owing:
                contents.owed = None
            for send, subject in queue:
                send(subject)

    def _send_beginning(self, record: Record) -> None:
        for seen in record.inputs:
            if seen.contents.earlier is not None:
                self._compare_with_earlier(record, seen)
        if record.only_if and not any(record.only_if(each.contents) for each in record.inputs):
            return
        record.op.attributes = record.attributes
        # After a plain call, a signal's handler could raise before the handle is stored.
        (record.handle,) = map(self._library.tsp_op_begin_with, (C.addressof(record.op),))
        handle = record.handle
        if handle:
            wants_values = record.is_queued and self._is_suspect(record)
            for seen in record.inputs:
                self._send_tensor(handle, seen, _abi.INPUT, wants_values, record.is_queued)

    def _compare_with_earlier(self, record: Record, seen: Sighting) -> None:
        contents = seen.contents
        earlier, contents.earlier = contents.earlier, None
        if earlier is None or not contents.differs(earlier):
            contents.is_junk = earlier is not None and earlier.is_junk
            return
        # A kernel need not fill its scratch memory, and what it leaves there is judged if it is read.
        is_left = (
            contents.nan_count <= earlier.nan_count and contents.inf_count <= earlier.inf_count
        )
        if record.only_if is _never and earlier.is_junk and is_left and not contents.is_finite:
            contents.is_junk = True
            return
        if seen.storage is not None:
            seen.storage.is_junk = False
        # At module level, most writes are between the ops.
        if self.tensors.is_cache_trusted or record.only_if is _never:
            place = record.op.name[: record.op.name.rfind(b"/") + 1]
            write = _abi.Op(name=place + UNSEEN_WRITE, file=record.op.file, line=record.op.line)
            write.flags = record.op.flags & (_abi.OP_EAGER | _abi.OP_LOSS_SCALED)
            handle = self._library.tsp_op_begin_with(C.addressof(write))
            self._send_tensor(handle, seen, _abi.OUTPUT, False, record.is_queued)
            _capture.end_op(handle)

    def _is_suspect(self, record: Record) -> bool:
        """Whether it makes something that is not finite, and does not just carry it."""
        summaries = [seen.contents.summary for seen in record.inputs if not seen.contents.is_finite]
        made = [seen.contents.summary for seen in record.outputs if not seen.contents.is_finite]
        if any(summary.nan or summary.pos_inf for summary in summaries):
            return False
        return any(summary.nan or summary.pos_inf or not summaries for summary in made)

    def _send_end(self, record: Record) -> None:
        handle = record.handle
        if not handle:
            return
        op = _abi.Op.from_address(handle)
        op.host_begin, op.host_end = record.times
        if record.capture_time:
            spent = _abi.to_value("$capture_ns", record.capture_time)
            self._library.tsp_op_attribute(handle, C.addressof(spent))
        wants_values = record.is_queued and self._is_suspect(record)
        if wants_values and self.tensors.is_cache_trusted:
            self._look_again(record)
        for seen in record.outputs:
            source = seen.contents.copy_of
            if source is not None:
                seen.contents.is_junk, seen.contents.copy_of = source.is_junk, None
            self._send_tensor(handle, seen, _abi.OUTPUT, wants_values, record.is_queued)
        if record.gap and record.gap not in self._gaps_in_step:
            self._gaps_in_step.add(record.gap)
            _capture.report_gap(record.gap, handle=handle)
        if record.error is not None:
            _capture.note_exception(handle, record.error)
        record.handle = None
        _capture.end_op(handle)

    def _send_tensor(
        self, handle: int | None, seen: Sighting, side: int, wanted: bool, is_late: bool = False
    ) -> None:
        tensor, layout, storage, address = self._tensor, seen.layout, seen.storage, seen.address
        tensor.view, tensor.original_strides = layout.view, None
        if storage is not None and address is not None:
            if is_late and self.tensors.has_changed(seen):
                address = None
            elif not storage.is_on_host:
                address = None
                if wanted or self._copies_values:
                    seen.tensor = seen.tensor.detach().cpu().contiguous()
                    address, self._view.strides = seen.tensor.data_ptr(), None
                    tensor.original_strides = layout.strides
        self._view.data = address
        summary, flags = seen.contents.summary, seen.flags
        if seen.contents.is_junk and flags & MAY_BE_JUNK:
            flags |= _abi.TENSOR_UNINITIALIZED
        if summary is None:
            tensor.summary = None
        else:
            tensor.summary = C.pointer(summary)
            if not summary.sketch and flags & _abi.TENSOR_STEADY:
                flags |= _abi.TENSOR_NO_SKETCH
        tensor.name, tensor.direction, tensor.flags = seen.name, side, flags & ~MAY_BE_JUNK
        tensor.original_dtype, tensor.device = layout.original_dtype, seen.device
        tensor.memory_id, tensor.version = storage.identity if storage else 0, seen.version
        self._library.tsp_op_tensor(handle, C.addressof(tensor))

    def _note_storage(self, action: str, storage: Storage) -> None:
        event = (action, storage.device, storage.identity, storage.address, storage.size)
        if self._queue:
            self._queue.append((self._send_memory, (*event, time.monotonic_ns())))
        else:
            self._send_memory((*event, 0))

    def _send_memory(self, event: Any) -> None:
        memory = self._memory
        action, memory.device, memory.memory_id, memory.address, memory.bytes, memory.time = event
        memory.action = _ACTIONS[action]
        self._library.tsp_memory(C.addressof(memory))

    def end_step(self) -> None:
        self.flush()
        self._gaps_in_step.clear()
        self.tensors.report_releases()
        if self.has_ops:
            _capture.sample_resident_memory()
        for device in self.tensors.devices:
            counts = _device.allocator_bytes(device)
            if counts is not None:
                _capture.send_memory(
                    "sample", device, None, allocated=counts[0], reserved=counts[1]
                )


def _never(_: Contents) -> bool:
    return False


# Our own flag: if its memory is still as it was allocated, say so.
MAY_BE_JUNK = 1 << 31
JUNK = Contents()
JUNK.is_junk = True
