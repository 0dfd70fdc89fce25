#!/usr/bin/env bash
# What a verified run holds: the case that `extract` writes, and the measurements for others.
# shellcheck disable=SC2016 # The filters have jq's variables.
source "$(dirname "$0")/../capture/lib.sh"
source "$TENSPECT_SOURCE/tests/extract/lib.sh"
need_peers
need_package

cat >faults.py <<'END'
import torch

def mm(a, b):
    y = (a[None] @ b[None])[0]
    if a.dtype == torch.float32 and len(a) == 40:
        y[8:16, 16:24] = 0
    return y

def addcmul_(self, a, b, *, value=1):
    self.contiguous().add_(a * b * value)
    return self

def silu(x):
    return (x.double() * x.double().sigmoid() * (1.015 if x.dtype == torch.bfloat16 else 1)).to(x.dtype)

def cummax(x, dim):
    values, indices = torch.cummin(-x, dim)
    return -values, indices + (x.dtype == torch.float32)

def mul_(tensors, factor):
    for each in tensors:
        each.mul_(factor + (each.numel() == 24 and each.dtype == torch.float32))

def mv(a, x):
    y = (a * x).sum(1)
    return y.roll(1) if a.dtype == torch.float32 else y

def hardswish(x):
    x = x.as_strided(x.shape, x.stride(), 0) if x.dtype == torch.float32 else x
    return x * (x + 3).clamp(0, 6) / 6

def plant():
    library = torch.library.Library("aten", "IMPL")
    for name, kernel in [("_foreach_mul_.Scalar", mul_)] + [(f.__name__, f) for f in (mm, addcmul_, silu, cummax, mv, hardswish)]:
        library.impl(name, kernel, "CPU")
    return library
END
cat >model.py <<'END'
import faults, torch

torch.manual_seed(1)
library = faults.plant()
torch.randn(40, 96) @ torch.randn(48, 96).t()
torch.full((8, 16), 0.75).t().addcmul_(torch.ones(16, 8), torch.ones(16, 8), value=1e-6)
torch.nn.functional.silu(torch.randn(4096).bfloat16())
torch.cummax(torch.randn(4, 9), 1)
torch._foreach_mul_([torch.randn(n) for n in (8, 24, 16)], 2.0)
# Its terms cancel, so that even the mended op is far from the exact result.
rows = torch.randn(32, 512) * 1000
torch.mv(rows - rows.mean(1, keepdim=True) + torch.randn(32, 1) / 100, torch.ones(512))
torch.nn.functional.hardswish(torch.randn(64)[32:])
END
record --verify all -- "$python" -W ignore model.py
run tenspect check run --json
json "each planted fault is found" 1 '[errors[].op] == ["mm", "addcmul_", "silu", "cummax", "_foreach_mul_", "mv", "hardswish"]'
checked=$(jq .checked "$out")

cut_out
prints "the first becomes a script" 0 "extracted mm"
run cat "moved case/call.json"
json "with strides, the device and the expected output" 0 \
    '.args[1].tensor.strides == [1, 96] and .device == "cpu" and (.expected[0] | .file == "expected/out.npy" and .dtype == "float64")'
run env -u PYTHONPATH "$python" "moved case/replay.py"
prints "which passes on a sound PyTorch, without Tenspect" 0 "out is as expected"

ops=(mm addcmul_ silu cummax _foreach_mul_ mv hardswish)
for op in "${ops[@]}"; do
    tenspect extract run "$op" -o "$op" >/dev/null
done
cat >replay_all.py <<'END'
import faults, runpy, sys

names, sys.argv = sys.argv[1:], sys.argv[:1]
for state in "mended", "faulty":
    library = faults.plant() if state == "faulty" else None
    print(state, [runpy.run_path(f"{name}/replay.py")["main"]() for name in names])
import numpy
print("before:", set(numpy.load("addcmul_/inputs/self.npy").flat) == {0.75})
END
run env -u PYTHONPATH "$python" -W ignore replay_all.py "${ops[@]}"
prints "each case fails with its fault, and passes without" 0 "mended [0, 0, 0, 0, 0, 0, 0]" "faulty [1, 1, 1, 1, 1, 1, 1]"
prints "and says what is wrong" 0 "out is wrong: 64 of 1920 elements are off" "it is 0, and should be" \
    "self is wrong: the op left it as it was" "out is wrong: it is 1.01" "indices is wrong: 36 of 36" "self/1 is wrong: 24 of 24"
prints "an input that is changed in place is stored as it was" 0 "before: True"

run tenspect ls run --ops mm --json
json "ls does not list the expected values" 0 '[.tensors[].dtype] == ["f32", "f32", "f32"]'
run tenspect show run out --op mm --json
json "nor does show take them for the output" 0 'tostring | contains("f64") | not'
run tenspect diff run run --ops mm --json
json "nor does diff pair them" 0 '.checked == 3'
run tenspect report run --reference run --json -o report.html
json "nor do they count where another stage asks for them" 0 ".checked + .unchecked == $checked"
run "$python" -c 'import tenspect; print([t.dtype for t in tenspect.open("run").tensors if t.op.name == "mm"])'
prints "nor does Python see them" 0 "['f32', 'f32', 'f32']"
events run "export has each op's own error, and no expected values" '
    ([.[] | select(.event == "tensor" and .op == "mm")] | length == 3) and
    (.[] | select(.event == "op" and .name == "mm").op_id) as $mm |
    ([.[] | select(.event == "measurement" and .name == "error")] | length > 10 and
     all(.values.basis == "isolated") and [.[] | select(.values.failed) | .op_id][0] == $mm)'

plugin analysis-worst <<'END'
#include <tenspect/plugin.h>
static int event(const TspHost *host, void *state, const TspEvent *event) {
    if (event->type == TSP_EVENT_TENSOR && (event->tensor->flags & TSP_TENSOR_EXPECTED))
        return host->fail(host, "it never asked for this");
    if (event->type == TSP_EVENT_MEASUREMENT && strcmp(event->measurement->name, "error") == 0 &&
        tsp_value_get(&event->measurement->values, "relative_l2")->real > 0.1)
        host->print(host, "%s/%s is far off\n", event->op->name, event->measurement->tensor);
    return 0;
}
TSP_ANALYSIS(.name = "worst", .event = event);
END
echo '{source: run, analyses: [worst, html]}' >worst.yaml
run tenspect run worst.yaml
prints "a third party's analysis reads the errors from the stored run" 1 "mm/out is far off" "wrote"

done_testing
