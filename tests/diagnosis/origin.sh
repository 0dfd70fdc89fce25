#!/usr/bin/env bash
# Where a NaN was born, in programs that report only some of what they do.
# shellcheck source=../capture/lib.sh
source "$(dirname "$0")/../capture/lib.sh"
need_numpy
need_package

# checked [FLAGS...]: records the Python on standard input, and checks the run.
checked() {
    {
        cat <<'END'
import os, numpy as np, tenspect
np.seterr(all="ignore")
rank = int(os.environ.get("RANK", 0))
f32, f16, inf, nan = np.float32, np.float16, np.inf, np.nan
def do(name, function, *inputs, **options):
    with tenspect.op(name, inputs=dict(zip("abc", inputs)), **options) as op:
        return op.output("y", function(*inputs))
def seen(name, value):
    return do(name, lambda: value)
def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)
END
        cat
    } >script.py
    rm -rf run
    for rank in $(seq 0 $((${ranks:-1} - 1))); do
        RANK=$rank TENSPECT_RUN=run "$python" script.py 2>>live || echo "Bail out! $(cat live)"
    done
    run tenspect check run --json "$@"
}
only() { json "$1" 1 "(errors | length) == 1 and (root | $2) and (${3:-true})"; }
clean() { json "$1" 0 '.findings == []'; }

checked <<'END'
y = do("gelu", lambda x: f32([0.841192, nan]), f32([1, -13.24]))
do("matmul", np.matmul, np.ones((2, 2), f32), y)
END
only "a NaN on one backend: the op, the index, the input there and the line" \
    '.op == "gelu" and .index == [1] and (.details.inputs[0].value | near(-13.24)) and (.file | endswith("script.py")) and .line > 0' \
    'notes | map([.op, .details.role]) == [["matmul", "carrier"]]'

for sign in "" -; do
    checked <<END
h = do("wo", lambda x: (x.astype(f32) * ${sign}220.8213).astype(f16), f16([0.005, 300]))
do("norm", lambda h: h - h.mean() + h, h)
END
    only "an overflow to ${sign}Inf is blamed, not the NaN after it" '.op == "wo" and .index == [1]' 'notes[0].op == "norm"'
done
checked <<'END'
seen("embed", f16([1, 2])), seen("wo", f16([1, inf])), seen("norm", f16([nan, nan])), seen("loss", f16(nan))
END
only "also where only results are recorded" '.op == "wo"' '(notes | length) == 2'
checked --target f16 <<'END'
seen("fits", f32([1, 65519]))
h = do("block", lambda x: do("wo", lambda x: x * 2, x), f32([1, 32760]))
do("residual", lambda h: h + 1, h)
do("probabilities", softmax, f32([0, 30, 60]))
seen("gradient", f32([1e-9, -2e-9])), seen("small", f32([3e-5, -1e-5])), seen("ids", np.int32([70000]))
END
json "--target foresees it from f32" 0 '[.findings[] | [.op, .severity, .details.effect]] ==
    [["wo", "warning", "overflow"], ["gradient", "warning", "flush"], ["small", "warning", "flush"]] and (.findings[0].message | contains("65504"))'

checked <<'END'
for tile in range(9):
    image = do("vae_decode", lambda z: z * f32([nan if tile == 6 else 1, 127.5]), f32([1, 1]))
    do("cast", lambda x: x.astype("u1"), image.copy())
END
only "a NaN that a cast swallows" '.op == "vae_decode" and .call == 6' 'notes | map([.op, .call, .details.role]) == [["cast", 6, "swallowed"]]'
checked <<<'do("vae_decode", lambda z: z * 2, f32([nan, 1]))'
only "one that was in the input" '.details.role == "input"'

checked <<'END'
for step in range(3):
    tenspect.step(step)
    with tenspect.op("attention") as outer:
        with tenspect.op("masking") as inner:
            scores = inner.output("y", do("mask", lambda x: np.where([1, 0], x, -inf), f32([0, 5])))
        outer.output("y", do("softmax", softmax, scores[None].copy()))
    do("maximum", np.maximum, seen("start", f32([-inf, -inf])), f32([1, 2]))
    do("minimum", np.minimum, seen("start", f32([inf, inf])), f32([1, 2]))
END
clean "masks and starting values raise no alarm"
run tenspect diff run run --json
clean "nor when compared with themselves"
checked <<<'do("softmax", softmax, do("mask", lambda x: np.where([[1, 0], [0, 0]], x, -inf), f32([[1, 2], [3, 4]])))'
only "a fully masked row is blamed where it yields NaN" '.op == "softmax" and .index == [1, 0] and .details.masked_row'
checked <<<'do("softmax", softmax, do("add", np.add, *[np.full(2, np.finfo(f16).min)] * 2))'
only "but two lowest numbers that overflow are no mask" '.op == "add"'
checked <<<'do("log", np.log, f32([[1, 2], [-3, 4]]).T)'
only "an input's strides are mentioned" '.index == [0, 1] and (.message | contains("strides [1, 2]; at that index it is -3"))'
checked <<<'do("loss", np.log, f32([0]))'
only "nor is a -Inf that nothing absorbs" '.op == "loss"'
checked <<<'do("clamp", lambda x: x.clip(-9, 9), do("double", lambda x: x * 2, f16([1, -6e4])))'
only "nor an overflow that a clamp hides" '.op == "double"' 'notes[0].details.role == "swallowed"'
checked <<<'do("floor", lambda x: x.clip(-6e4), do("add", np.add, *[f16([3, np.finfo(f16).min])] * 2))'
clean "though two masks may be added and clamped"
checked <<<'for i in range(3): do("top_k", lambda x: np.where(x > 1, x, -inf), f32([i, 0, 5]))'
json "a loop may end with a mask" 0 '[.findings[].severity] == ["warning"]'
checked <<<'do("mul", np.multiply, f32([0, 1]), do("log", np.log, f32([0, 1])))'
only "where a -Inf turns into NaN, its maker is named" '.op == "mul" and (.message | contains("made by log"))'
checked --ignore accuracy <<<'seen("accuracy", f32(nan)), do("layer", np.copy, f32([nan, 1]))'
only "an ignored op does not excuse another's NaN" '.op == "layer"'

checked <<'END'
buffer = seen("empty", f32([nan, 7]))
do("aten::fill_", lambda b: b.fill(0) or b, buffer)
do("sum", np.sum, buffer)
with tenspect.op("kernel") as op:
    other = op.input("out", f32([nan, inf]), uninitialized=True)
    other[:] = 1
    op.output("out", other)
END
clean "uninitialised memory raises no alarm"
checked <<'END'
buffer = seen("empty", f32([nan, 7]))
do("kernel", lambda b: b.__setitem__(1, 3) or b, buffer)
do("sum", np.sum, buffer)
END
only "unless it is read" '.op == "kernel" and .kind == "unwritten" and .index == [0]' 'notes[0].op == "sum"'

checked <<'END'
seen("ints", np.int32([-1]))
do("copy", np.copy, seen("floats", f32([nan])))
do("fine", np.copy, f32([1]))
do("other", np.sqrt, f32([-1]))
END
json "integers are no NaN, and independent faults stay errors" 1 '[errors[].op] == ["floats", "other"]'

ranks=2 checked <<'END'
if rank == 0:
    do("recv", lambda buffer: f32([2]), f32([nan]))
else:
    do("send", lambda x: None, f32([2]))
x = do("log", np.log, f32([-1 if rank == 1 else np.e]))
do("step", np.negative, do("all_reduce", lambda x: f32([nan]), x))
END
only "the rank where it was born, and no alarm from a receive buffer" '.op == "log" and .rank == 1' '[notes[].rank] | unique == [0, 1]'
ranks=4 checked <<'END'
x = do("log", np.log, f32([-1 if rank == 3 else 1]))
x = do("tensor", lambda x: f32([nan if rank >= 2 else 1]), x, group=f"tp{rank // 2}")
if rank in (1, 2):
    x = do("data", lambda x: f32([nan]), x, group="middle")
if rank == 1:
    do("hand_on", lambda x: None, x, send_to=0)
if rank == 0:
    do("use", np.negative, do("take", lambda: f32([nan]), receive_from=1))
END
only "four ranks in several groups" '.op == "log" and .rank == 3' 'notes[-1] | .op == "use" and .rank == 0'
ranks=2 checked <<'END'
do("broadcast", lambda x: f32([1]), f32([nan if rank == 0 else 1]))
do("all_reduce", lambda x: f32([nan]), f32([nan if rank == 1 else 1]))
END
only "with only the collectives recorded" '.op == "all_reduce" and .rank == 1 and .details.role == "input"'
ranks=2 checked <<'END'
for group in ("a", "b") if rank else ("b", "a"):
    do("sum", lambda x: x + f16(6e4), f16([6e4 if group == "a" else 0]), group=group)
END
json "ranks that disagree on the order still get an answer" 1 'root.op == "sum" and .checked == 8'

done_testing
