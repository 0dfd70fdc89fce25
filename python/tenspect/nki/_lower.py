"""OpenCL C for each kind of instruction, and for the kernel around them.

Steps that differ only in their numbers share their code, and a table lists them in order. So the
source does not grow with the trip counts. On chip, every element takes one word of scratch memory.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._dtypes import C_TYPES, FLOATS, SIGNED, of_number
from ._index import ALL, Index, Mask, Shape
from ._trace import Buffer, Step
from ._view import View

PRELUDE = """\
float round_float32(float x) { return x; }

float round_float16(float x)
{
    ushort bits;
    vstore_half_rte(x, 0, (private half *)&bits);
    return vload_half(0, (private half *)&bits);
}

float round_bfloat16(float x)
{
    uint bits = as_uint(x);
    return isnan(x) ? NAN : as_float((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
}
"""


def _number(step: Step, number: int) -> str:
    step.numbers.append(number)
    return f"p{len(step.numbers) - 1}"


def _index(step: Step, index: Index, base: int = 0) -> str:
    terms = [f"{factor} * i{k}" for k, factor in enumerate(index.steps) if factor]
    return " + ".join([_number(step, base + index.start), *terms])


def _condition(step: Step, mask: Mask) -> str:
    clauses = [" && ".join(f"{_index(step, i)} >= 0" for i in c) or "1" for c in mask.clauses]
    return "" if mask is ALL else f"if (({') || ('.join(clauses) or 0})) "


def _loops(shape: Shape, axes: Sequence[int]) -> str:
    return "".join(f"for (int i{k} = 0; i{k} < {shape[k]}; i{k}++) " for k in axes)


def _read(step: Step, operand: Any) -> str:
    """A float, or any integer as a long."""
    if not isinstance(operand, View):
        dtype = of_number(operand)
        bits = np.array(operand).astype(np.float32 if dtype in FLOATS else np.uint32)
        word = _number(step, int(bits.view(np.int32)))
    elif operand.is_on_chip:
        dtype = operand.buffer.dtype
        word = f"scratch[{_index(step, operand.address, operand.buffer.address)}]"
    else:
        tensor, at = f"t{operand.buffer.address}", _index(step, operand.address)
        return {
            "float32": f"{tensor}[{at}]",
            "float16": f"vload_half({at}, {tensor})",
            "bfloat16": f"as_float((uint){tensor}[{at}] << 16)",
        }.get(operand.buffer.dtype, f"(long){tensor}[{at}]")
    if dtype in FLOATS:
        return f"as_float({word})"
    return f"(long)as_{'int' if dtype in SIGNED else 'uint'}({word})"


def _write(step: Step, target: View, value: str) -> str:
    dtype = target.buffer.dtype
    exact = f"round_{dtype}({value})" if dtype in FLOATS else f"({C_TYPES[dtype]})({value})"
    exact = f"({value}) != 0" if dtype == "bool" else exact
    if target.is_on_chip:
        at = _index(step, target.address, target.buffer.address)
        return f"scratch[{at}] = {'as_uint' * (dtype in FLOATS)}({exact});"
    tensor, at = f"t{target.buffer.address}", _index(step, target.address)
    if dtype == "float16":
        return f"vstore_half_rte((float)({value}), {at}, {tensor});"
    return f"{tensor}[{at}] = " + (
        f"as_uint({exact}) >> 16;" if dtype == "bfloat16" else f"{exact};"
    )


def elementwise(
    step: Step, formula: str, kind: str, target: View, operands: Sequence[Any], mask: Mask
) -> str:
    """`formula` calls the operands a, b and c, which have the C type `kind`."""
    values = ", ".join(f"{name} = {_read(step, each)}" for name, each in zip("abc", operands))
    head = _loops(target.shape, range(len(target.shape))) + _condition(step, mask)
    return f"{head}{{\n    {kind} {values};\n    {_write(step, target, formula)}\n}}"


def reduction(
    step: Step, formula: str, kind: str, target: View, source: View, mask: Mask, last: str
) -> str:
    """Folds each b into a, along the axes that `target` lacks, and writes the formula `last`."""
    kept = [k for k, size in enumerate(source.shape) if target.shape[k] == size]
    folded = [k for k in range(len(source.shape)) if k not in kept]
    return f"""{_loops(source.shape, kept)}{{
    {kind} a = 0;
    int count = 0;
    {_loops(source.shape, folded)}{_condition(step, mask)}{{
        {kind} b = {_read(step, source)};
        a = count++ ? {formula} : b;
    }}
    if (count) {_write(step, target, last)}
}}"""


def product(step: Step, target: View, x: View, y: View) -> str:
    """All three have the axes: row, column and contraction."""
    rows, columns, depth = (_loops(x.shape, [k]) for k in range(3))
    return f"""{rows}{{
    float sums[{x.shape[1]}];
    {columns}sums[i1] = 0;
    {depth}{{
        float a = {_read(step, x)};
        {columns}sums[i1] += a * {_read(step, y)};
    }}
    {columns}{_write(step, target, "sums[i1]")}
}}"""


def snapshot(step: Step, view: View, mask: Mask) -> str:
    """Its first number is where the copy goes."""
    at = _index(step, Index.row_major(view.shape))
    head = _loops(view.shape, range(len(view.shape))) + _condition(step, mask)
    cast = "as_uint" if view.buffer.dtype in FLOATS else "(uint)"
    return f"{head}snapshots[{at}] = {cast}({_read(step, view)});"


def kernel(
    entry: str, tensors: Sequence[Buffer], steps: Sequence[Step], programs: int, words: int
) -> tuple[str, Any]:
    """The source, and its table: where each program's steps start, and then the steps."""
    cases: dict[tuple[str, int], int] = {}
    table, lengths = [], [programs + 1] + [0] * programs
    for step in steps:
        table += [cases.setdefault((step.code, len(step.numbers)), len(cases)), *step.numbers]
        lengths[step.program + 1] += 1 + len(step.numbers)
    parameters = "".join(
        f"global {'const ' * (each.array is not None)}{C_TYPES[each.dtype]} *t{each.address}, "
        for each in tensors
    )
    body = ""
    for (code, count), case in cases.items():
        numbers = "".join(f"int p{k} = *next++; " for k in range(count))
        body += f"case {case}: {{\n{numbers}\n{code}\nbreak;\n}}\n"
    source = f"""{PRELUDE}
kernel void {entry}({parameters}global const int *table, global uint *scratch, global uint *snapshots)
{{
scratch += get_global_id(0) * {words};
for (int program = get_global_id(0); program < {programs}; program += get_global_size(0))
for (global const int *next = table + table[program]; next < table + table[program + 1];)
switch (*next++) {{
{body}}}
}}
"""
    return source, np.array([*np.cumsum(lengths), *table], np.int32)
