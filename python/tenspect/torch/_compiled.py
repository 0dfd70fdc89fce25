"""Records each call of a graph that torch.compile made as one op, forward and backward."""

from __future__ import annotations

import contextlib
import functools
import importlib
import math
import operator
import sys
import time
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _abi
from ._operators import ABSORBERS, ALLOCATORS, NO_ATTRIBUTES, Named, plain_tensors
from ._patches import after_import, replace, skip_compiler
from ._recorder import MAY_BE_UNINITIALIZED, Record
from ._tensors import write_count

if TYPE_CHECKING:
    from ._observer import Observer

torch: Any = importlib.import_module("torch")

LARGEST_MASK = -6e4  # A constant down from here is one, and two of them add up to -Inf.

_PREFIX = "__compiled_fn"  # Of the globals through which compiled bytecode calls its graphs.
_PRODUCTS = {
    "matmul",
    "mm",
    "bmm",
    "addmm",
    "baddbmm",
    "einsum",
    "linear",
    "conv1d",
    "conv2d",
    "conv3d",
}
_current: CompiledGraphs | None = None


class Graph(NamedTuple):
    """What its nodes say of a graph."""

    name: str = "compiled"
    kind: str = "torch.compile"
    names: tuple[bytes, ...] = ()  # Of its inputs.
    held: tuple[tuple[bytes, Any], ...] = ()  # Weak: inputs that are built in, as an optimizer's.
    infinities: tuple[float, ...] = ()  # Constants that can reach its results.
    unwritten: tuple[int, ...] = ()  # Results that it only allocates.
    has_products: bool = False


def _name_of(node: Any) -> str:
    name: str = getattr(node.target, "__name__", str(node.target))
    return name.partition(".")[0]


def describe_graph(module: Any) -> Graph:
    reaching: dict[Any, set[float]] = {}
    results: Any = []
    names, held, infinities = [], [], set()
    for node in module.graph.nodes:
        constants: list[Any] = []
        torch.fx.node.map_aggregate((node.args, node.kwargs), constants.append)
        infinities = {
            math.copysign(math.inf, each)
            for each in constants
            if type(each) is float and (each <= LARGEST_MASK or each == math.inf)
        }
        infinities.update(*(reaching[each] for each in node.all_input_nodes))
        reaching[node] = set() if _name_of(node) in ABSORBERS else infinities
        # In place, the constant also gets into the node that it is given.
        if _name_of(node) == "setitem" or _name_of(node).endswith("_"):
            for each in node.all_input_nodes[:1]:
                reaching[each] = reaching[each] | infinities
        if node.op == "placeholder":
            names.append(_abi.encode(node.name.removeprefix("l_").strip("_")))
        if node.op == "get_attr":
            value = operator.attrgetter(node.target)(module)
            held += [(node.name.encode(), weakref.ref(value))] if torch.is_tensor(value) else []
        results = node.args[0] if node.op == "output" else results
    unwritten = [
        i
        for i, each in enumerate(results)
        if isinstance(each, torch.fx.Node) and _name_of(each) in ALLOCATORS and len(each.users) == 1
    ]
    return Graph()._replace(
        names=tuple(names),
        held=tuple(held),
        infinities=tuple(sorted(infinities)),
        unwritten=tuple(unwritten),
        has_products=any(_name_of(node) in _PRODUCTS for node in module.graph.nodes),
    )


def _wrap(function: Callable[..., Any], graph: Graph) -> Callable[..., Any]:
    """It outlives capture, as the graph does."""

    @skip_compiler
    def call_graph(*args: Any, **kwargs: Any) -> Any:
        if _current is None:
            return function(*args, **kwargs)
        return _current.call(function, graph, args, kwargs)

    return call_graph


def _run_graph(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Its frame tells that an operator is a part of a graph."""
    return function(*args, **kwargs)


class CompiledGraphs:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._is_hooked = False
        self._made_before = 0

    def attach(self, undo: contextlib.ExitStack) -> None:
        global _current
        _current, self._made_before = self, self._count_made()
        undo.callback(globals().__setitem__, "_current", None)
        after_import(undo, "torch._dynamo.output_graph", functools.partial(self._hook, undo))

    def _hook(self, undo: contextlib.ExitStack, module: Any) -> None:
        maker: Any = getattr(module, "OutputGraph", None)
        if not hasattr(maker, "call_user_compiler") or not hasattr(maker, "install_global_unsafe"):
            return
        compile_graph, install = maker.call_user_compiler, maker.install_global_unsafe

        def describe_and_compile(output: Any, module: Any, *args: Any) -> Any:
            with self._observer.guarded():
                output.tenspect_graph = describe_graph(module)
            return compile_graph(output, module, *args)

        def install_wrapped(output: Any, name: str, value: Any) -> Any:
            if name.startswith(_PREFIX):
                value = _wrap(value, vars(output).pop("tenspect_graph", Graph()))
            return install(output, name, value)

        replace(undo, maker, "call_user_compiler", describe_and_compile)
        replace(undo, maker, "install_global_unsafe", install_wrapped)
        self._is_hooked = True
        if self._made_before:
            self._wrap_earlier_graphs()

    def _wrap_earlier_graphs(self) -> None:
        for module in list(sys.modules.values()):
            names = object.__getattribute__(module, "__dict__") if module is not None else {}
            for name, value in list(names.items()):
                if name.startswith(_PREFIX) and value.__module__ != __name__:
                    names[name] = _wrap(value, Graph())

    def _count_made(self) -> int:
        counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
        count: int = counters.get("stats", {}).get("unique_graphs", 0)
        return count

    def finish(self) -> None:
        if not self._is_hooked and self._count_made() > self._made_before:
            self._observer.report_gap(
                f"compiled graphs were not seen under PyTorch {torch.__version__}; "
                "TORCHDYNAMO_DISABLE=1 shows their ops"
            )

    def call(self, function: Callable[..., Any], graph: Graph, args: Any, kwargs: Any) -> Any:
        observer, record = self._observer, None
        if observer.is_watching():
            with observer.guarded():
                given: Named = []
                for i, value in enumerate(args):
                    name = graph.names[i] if len(graph.names) == len(args) else b"args/%d" % i
                    given += plain_tensors(value, name)
                for name, reference in graph.held:
                    given += plain_tensors(reference(), name)
                counts = [write_count(tensor) for _, tensor in given]
                record = self._begin(graph, given)
        try:
            result = _run_graph(function, args, kwargs)
        except BaseException as error:
            if record is not None:
                observer.recorder.end_with_error(record, error)
            raise
        if record is not None:
            record.times[1] = time.monotonic_ns()
            with observer.guarded(record):
                self._end(record, graph, list(zip(given, counts)), result)
        return result

    def _begin(self, graph: Graph, given: Named) -> Record | None:
        observer = self._observer
        op = observer.describe_here(graph.name, graph.kind, _abi.OP_OPAQUE, computes=True)
        if op is None:
            return None
        # Its CUDA graphs count the references to their tensors, and the queue holds some.
        if "torch._inductor.cudagraph_trees" in sys.modules:
            observer.recorder.flush()
        inputs = observer.inputs_of(given)
        for ref, (_, tensor) in zip(inputs, given):
            ref.flags |= MAY_BE_UNINITIALIZED | _abi.TENSOR_PARAMETER * isinstance(
                tensor, torch.nn.Parameter
            )
        inputs += [observer.recorder.number(b"constant", each) for each in graph.infinities]
        return observer.recorder.begin(op, NO_ATTRIBUTES, inputs)

    def _end(self, record: Record, graph: Graph, given: list[Any], result: Any) -> None:
        tensors = self._observer.recorder.tensors
        changed = [named for named, count in given if write_count(named[1]) != count]
        # In inference mode nothing counts writes.
        for ref, ((_, tensor), count) in zip(record.inputs, given):
            if count < 0 and not isinstance(tensor, torch.nn.Parameter):
                tensors.distrust(ref.storage)
        result = result if isinstance(result, (tuple, list)) else [result]
        read = {id(ref.storage) for ref in record.inputs if ref.storage is not None}
        outputs = [tensors.refer(*named) for named in changed]
        for i, value in enumerate(result):
            for ref in (tensors.refer(*named) for named in plain_tensors(value, b"out/%d" % i)):
                if id(ref.storage) not in read:
                    ref.flags |= MAY_BE_UNINITIALIZED * (i in graph.unwritten)
                    outputs.append(ref)
        self._observer.end_opaque(
            record,
            outputs,
            graph.has_products,
            "return the scores too, or set TORCHDYNAMO_DISABLE=1",
        )

        nodes = {getattr(value, "grad_fn", None) for value in result}
        for node in nodes:
            if type(node).__name__.startswith("CompiledFunction"):
                self._observer.follow_node(node, _backward_of(record.op))


def _backward_of(forward: _abi.Op) -> _abi.Op:
    op = _abi.Op(type=b"torch.compile", file=forward.file, line=forward.line, stack=forward.stack)
    op.name = forward.name.removesuffix(b"compiled") + b"backward/compiled"
    op.flags = forward.flags & (_abi.OP_EAGER | _abi.OP_OPAQUE)
    return op
