"""Prints a line for each test of tenspect.nki: "case", its name and any complaint, between colons."""

import functools
import math
import pathlib

import numpy as np
import tenspect
import tenspect.nki.isa as nisa
import tenspect.nki.language as nl
from tenspect import nki

rng = np.random.default_rng(0)


def report(name, complaint):
    print(f"case:{name}:{' '.join(str(complaint).split())}")


def agree(kernel, arguments, expected):
    """A launch takes a compilation, so each kernel has many results."""
    results = kernel(*arguments)
    assert len(results) == len(expected)
    for got, (name, want) in zip(results, expected.items()):
        is_close = got.shape == want.shape and np.allclose(got, want, 1e-5, 1e-5, equal_nan=True)
        is_exact = want.dtype == np.float64 or np.array_equal(got, want, equal_nan=True)
        is_typed = got.dtype == (np.float32 if want.dtype == np.float64 else want.dtype)
        report(name, "" if is_close and is_exact and is_typed else f"{got!r} is not {want!r}")


def stored(*tiles):
    results = [nl.ndarray(each.shape, each.dtype, buffer=nl.shared_hbm) for each in tiles]
    for result, tile in zip(results, tiles):
        nl.store(result, tile)
    return results


x, y = rng.standard_normal((2, 4, 12)).astype(np.float32)
X, Y = x.astype(float), y.astype(float)
small = rng.integers(-128, 128, (4, 12), np.int8)
holed = np.where(np.arange(12) == 5, np.float32("nan"), x)
FUNCTIONS = {name: getattr(np, name) for name in "exp sin cos tanh floor ceil abs square".split()}
FUNCTIONS |= {"negative": np.negative, "reciprocal": np.reciprocal}
FUNCTIONS |= {"relu": lambda v: v.clip(0), "sigmoid": lambda v: 1 / (1 + np.exp(-v))}
FUNCTIONS |= {"silu": lambda v: v / (1 + np.exp(-v)), "erf": np.vectorize(math.erf)}
FUNCTIONS |= {"gelu": lambda v: v * (1 + FUNCTIONS["erf"](v / 2**0.5)) / 2}
OF_POSITIVES = {"log": np.log, "sqrt": np.sqrt, "rsqrt": lambda v: v**-0.5}
BINARY = "add subtract multiply divide maximum minimum".split()
BINARY += "equal not_equal less less_equal greater greater_equal".split()


@nki.jit
def arithmetic(x, y, small, holed):
    x, y, small, holed = map(nl.load, (x, y, small, holed))
    half = nl.copy(x, dtype=nl.float16)
    return stored(
        *(getattr(nl, name)(x) for name in FUNCTIONS),
        *(getattr(nl, name)(abs(x)) for name in OF_POSITIVES),
        *(getattr(nl, name)(x, nl.maximum(x, y) - (y > 1)) for name in BINARY),
        2 - 1 / abs(x) ** np.float32(0.5),
        nl.where(x < y, x, 7),
        half * half + 1,
        half * 1.5,
        nl.copy(
            nl.copy(nl.full((1, 1), 1 + 3 / 256, nl.float32), dtype=nl.bfloat16), dtype=x.dtype
        ),
        small * 16777217,
        small + small,
        nl.full((1, 1), 2**32 - 1, nl.uint32),
        x * -(10**10),
        nl.max(holed, 1),
    )


half, other = x.astype(np.float16), (np.maximum(x, y) - (y > 1)).astype(float)
agree(
    arithmetic,
    [x, y, small, holed],
    {
        **{name: function(X) for name, function in FUNCTIONS.items()},
        **{name: function(abs(X)) for name, function in OF_POSITIVES.items()},
        **{name: getattr(np, name)(X, other) for name in BINARY},
        "operators with a number first": 2 - abs(X) ** -0.5,
        "where": np.where(x < y, x, 7),
        "each instruction rounds to its type": half * half + np.float16(1),
        "a Python float widens float16": half.astype(np.float32) * np.float32(1.5),
        "bfloat16 rounds a tie to even": np.float32([[1 + 4 / 256]]),
        "integers stay exact": small.astype(np.int32) * np.int32(16777217),
        "integers wrap": small + small,
        "the largest uint32": np.uint32([[2**32 - 1]]),
        "a larger integer is a float": x * np.float32(-1e10),
        "a maximum passes NaN on": holed.max(1, keepdims=True),
    },
)


@nki.jit
def layouts(a, b):
    x, y = nl.load(a), nl.load(b)
    p, i, j = nl.mgrid[0:4, 0:3, 0:4]
    turned, mirrored, shifted = nl.ndarray((4, 12), x.dtype), nl.copy(x), nl.copy(x)
    turned[p, 3 * j + i] = x[p, 4 * i + j]
    at = nl.mgrid[0:4, 0:12]
    mirrored[...] = mirrored[at.p, 11 - at.x]
    shifted -= shifted[:, 0]
    padded, summed, late = nl.zeros((4, 12), x.dtype), nl.copy(y), nl.copy(x, mask=at.x < 6)
    padded[...] = nl.load(a[at.p, at.x - 2], mask=(at.x >= 2) & ((at.p == 0) | (at.p > 2)))
    summed += nl.exp(x, mask=at.x != 3)
    late[:, 6:] = 0
    filled = nl.ones((4, 12), x.dtype)
    filled[...] = late
    blocks = nl.ndarray((3, nl.par_dim(4), 4), x.dtype)
    total = nl.zeros((4, 4), nl.float32, buffer=nl.psum)
    for k in nl.affine_range(3):
        blocks[k] = nl.load_transpose2d(a[:, nl.ds(4 * k, 4)])
        total += nisa.nc_matmul(blocks[k], nl.transpose(y[:, 4 * k : 4 * k + 4]))
    stats = nl.ndarray((4, 12), nl.float32)
    for k in nl.static_range(2):
        stats[:, nl.ds(6 * k, 6)] = nisa.bn_stats(x[at.p, 11 * k + at.x], mask=at.x < 11 - 10 * k)
    return stored(
        *(turned, mirrored, shifted, padded, summed, filled, total),
        nl.matmul(x[:, :4], y),
        nl.sum(x[p, 4 * i + j], [1]),
        x.reshape((4, 3, 4)) - nl.mean(x, -1),
        nl.min(x[at.p, at.x + 5], 1, mask=at.x < 7),
        nl.prod(x[:, ::5], 1) * y[2].broadcast_to((4, 12)),
        nl.softmax(x, 1),
        nisa.tensor_scalar(x, np.subtract, y[:, 1], op1=nl.multiply, operand1=3),
        nisa.bn_aggr(stats),
    )


agree(
    layouts,
    [x, np.asfortranarray(y)],
    {
        "indices transpose": x.reshape(4, 3, 4).swapaxes(1, 2).reshape(4, 12),
        "a tile is read before it is assigned to itself": x[:, ::-1],
        "and before it is updated by a part of itself": X - X[:, :1],
        "a masked load keeps the rest": np.pad(X, [(0, 0), (2, 0)])[:, :12] * np.c_[[1, 0, 0, 1]],
        "so does a masked update": Y + np.exp(X) * (np.arange(12) != 3),
        "a mask is forgotten once its tile is changed": X * (np.arange(12) < 6),
        "products add up over blocks": X @ Y.T,
        "matmul": X[:, :4] @ Y,
        "a sum along a middle axis": X.reshape(4, 3, 4).sum(1),
        "partitions meet partitions": X.reshape(4, 3, 4) - X.mean(1)[:, None, None],
        "a mask along a reduction": x[:, 5:].min(1, keepdims=True),
        "a row and a column broadcast": X[:, ::5].prod(1, keepdims=True) * Y[2],
        "softmax": np.exp(X) / np.exp(X).sum(1, keepdims=True),
        "tensor_scalar": (X - Y[:, 1:2]) * 3,
        "bn_stats, also of a single element": np.c_[X.mean(1), X.var(1)],
    },
)


def ragged(a, scales):
    out, between = (nl.ndarray(a.shape, a.dtype, buffer=nl.shared_hbm) for _ in range(2))
    row = nl.program_id(0) * 8 + nl.arange(8)[:, None]
    column = nl.program_id(1) * 4 + nl.arange(4)[None, :]
    inside = (row < a.shape[0]) & (column < a.shape[1])
    nl.store(between[row, column], nl.load(a[row, column], mask=inside), mask=inside)
    tile = nl.load(between[row, column], mask=inside)
    for k in range(2):
        tile = tile * scales[k]
    nl.store(out[row, column], tile + nl.num_programs(), mask=inside)
    return (out,)


wide = rng.integers(-99, 99, (45, 10)).astype(np.float16)
profiled = nki.profile(working_directory="out", save_neff_name="k.neff", num_execs=4, profile_nth=2)
timed = nki.benchmark(nki.jit(ragged), warmup=0, iters=2)
for name, launch in {
    "more programs than work-items": nki.jit(ragged)[nl.spmd_dim(3, nl.nc(2)), 3],
    "simulate_kernel": functools.partial(nki.simulate_kernel, nki.jit(ragged)[6, 3]),
    "baremetal": nki.baremetal(save_neff_name="bare.neff")(ragged)[6, 3],
    "profile": profiled(ragged)[6, 3],
    "benchmark": timed[6, 3],
}.items():
    agree(launch, [wide, (2, np.float32(3))], {name: wide * np.float16(6) + np.float16(18)})
for name, holds in {
    "the binaries are the kernel's": all(
        b"nki_ragged" in pathlib.Path(path).read_bytes() for path in ("out/k.neff", "bare.neff")
    ),
    "every second execution is traced": len(list(pathlib.Path("out").glob("*.ntff"))) == 2,
    "there is a latency": timed.benchmark_result.nc_latency.get_latency_percentile(50) > 0,
}.items():
    report(name, "" if holds else "no")

# Each statement is line 5 of a kernel, and must be refused there in these words.
REFUSED = {
    "nl.load(a)": "at most 128 partitions, and this has 200",
    "nl.ndarray((2, nl.par_dim(129), 4), nl.int8)": "at most 128 partitions",
    "nl.load_transpose2d(a[:4])": "at most 128 partitions",
    "nl.zeros((4, 513), nl.float32, buffer=nl.psum)": "PSUM has at most 512",
    "nl.matmul(nl.load(a[:4, :129]), t, transpose_x=True)": "not (4, 129) and (4, 4)",
    "nisa.nc_matmul(t, nl.load(a[:4, :513]))": "not (4, 4) and (4, 513)",
    "nl.matmul(t, t[:3])": "cannot contract 4 elements with 3",
    "nl.load(a[:4, 598:601])": "dimension 1 of `a` has 600 elements, and indices 598 to 600",
    "nl.load(a[p + 198, f], mask=p < 3)": "indices 198 to 200 are not masked",
    "nl.exp(t[:, :2][p, f])": "out of bounds",
    "t[p, f - 1] = 0": "indices -1 to 2",
    "nl.exp(nl.ndarray((4, 4), nl.float32))": "is read before it is written",
    "u = nl.ndarray((4, 4), a.dtype); u[:, :3] = 0; nl.store(out, nl.matmul(t, u))": (
        "4 of 16 values to store are undefined: k.py:5 reads"
    ),
    "nl.store(out, nl.sum(nl.exp(t, mask=f < 3), 1))": "the mask at k.py:5 leaves them out",
    "nl.store(out, nl.sum(t, 1, mask=f > p))": "4 of 16 values to store are undefined",
    "nl.store(out, t)": "program 1 writes elements of the tensor made at k.py:2 that program 0",
    "nl.load(out) if nl.program_id(0) else nl.store(out, t)": "program 1 reads",
    "nl.store(out[p, 0 * f], t)": "several values are written to one element",
    "nl.store(a[p, f], t)": "`a` cannot be changed",
    "t[:, 0] = t": "(4, 4) does not broadcast to (4, 1)",
    "nl.sum(t, 0)": "along the free axes",
    "t[f, p]": "partitions of a tile must be indexed along the first axis",
    "nl.exp(nl.zeros((2, nl.par_dim(4), 4), a.dtype))": "first dimension must be its partitions",
    "t[::2]": "must be consecutive",
    "t[3 - p, f]": "must be consecutive",
    "t[p, 1:]": "cannot be mixed",
    "nl.exp(a)": "a tile in SBUF or PSUM is needed",
    "nl.load(t)": "a tensor in HBM is needed",
    "nl.program_id(1)": "has no axis 1",
    "if t: pass": "control flow",
    "nl.exp(t, mask=0 < p < 2)": "control flow",
    "nl.copy(t, dtype=nl.int32)": "rounding the floats of copy to int32",
    "nl.copy(t, dtype=np.float64)": "the dtype float64",
    "nl.load(a[t, f])": "an index or a size of the type Tile",
    "nl.dropout(t, 0.5)": "nki.language.dropout is not supported",
    "nisa.iota(p)": "nki.isa.iota is not supported",
    "t.view(nl.int32)": "`view` is not supported",
    "nl.exp(t, engine=1)": "'engine'",
    "p % 2": "for %",
    "nl.tile_size.psum_min_align": "'psum_min_align'",
    "nl.sum(t, (1, 1))": "duplicate",
    "nki.jit(debug_kernel=True)": "the option debug_kernel is not supported",
    "np.dot(t, t)": "passing a tensor to NumPy",
    "np.sum(t)": "ufuncs",
    "nl.sum(t > 0, 1)": "a sum of bools without a dtype",
    "a[f[None, :, :], p]": "mixing indices that differ",
    "kept.append(t); nl.exp(kept[0])": "belongs to another call or program",
}
TEMPLATE = """def kernel(a):
    out = nl.ndarray((4, 4), a.dtype, buffer=nl.shared_hbm)
    t = nl.load(a[:4, :4])
    p, f = nl.mgrid[0:4, 0:4]
    {}
    return out"""


def refusal(statement):
    names = dict(globals(), kept=[])
    exec(compile(TEMPLATE.format(statement), "k.py", "exec"), names)
    try:
        nki.jit(names["kernel"])[2](np.zeros((200, 600), np.float32))
    except tenspect.Error as error:
        return str(error)
    return "it ran"


for statement, words in REFUSED.items():
    said = refusal(statement)
    name = f"refuses {statement.replace(':', '..')}"
    report(name, "" if said.startswith("k.py:5: ") and words in said else said)
said = refusal("nl.store(out[nl.program_id(0)], 0)")
words = "8 of 16 elements of the tensor made at k.py:2 are never written, first at [2, 0]"
report("refuses a result that is written in part", "" if words in said else said)
print("end")
