#!/usr/bin/env bash
# `tenspect extract` on PyTorch's operators.
source "$(dirname "$0")/../capture/lib.sh"
source "$TENSPECT_SOURCE/tests/extract/lib.sh"
need_peers
need_package

cat >model.py <<'END'
import torch

torch.manual_seed(1)
x = torch.randn(6, 8)
calls = {
    "addmm": torch.addmm(x[0, :6].expand(6, 6), x, x.t(), alpha=0.5),
    "masked_fill": x.masked_fill(x > 0, -torch.inf),
    "cat": torch.cat([x.bfloat16()[::2, 1:], torch.empty(0, 7, dtype=torch.bfloat16)]),
    "mul": torch.mul(x, 1j, out=torch.empty(6, 8, dtype=torch.complex64)),
    "full": torch.full((2,), 3, dtype=torch.float8_e4m3fn, device="cpu"),
    "add_": x.clone().add_(torch.tensor(2.0)),
}
torch.save(calls, "results.pt")
print(int(torch.log(x.t()).isnan().sum()))
END
record --keep all -- "$python" model.py
nan=$(<"$out")
cut_out
prints "a PyTorch op becomes a script" 0 "extracted log" "python3 case/replay.py"
run cat "moved case/call.json"
json "with its input's strides" 0 '.args[0].tensor.strides == [1, 8]'
run env -u PYTHONPATH "$python" "moved case/replay.py" --repeat 3
prints "which makes the NaN again, each time" 1 "[8, 6], $nan NaN" "0 of 2 further calls"

for op in addmm masked_fill cat mul full add_; do
    tenspect extract run "$op" -o "$op" >/dev/null
done
cat >verify.py <<'END'
import json, runpy, torch

for name, wanted in torch.load("results.pt").items():
    script = runpy.run_path(f"{name}/replay.py")
    [got], _ = script["call_once"](json.load(open(f"{name}/call.json")), "cpu")
    assert got.dtype == wanted.dtype and torch.equal(*script["bits"]([got, wanted])), name
for name in "aten.save.default", "aten.from_file.default":
    try:
        script["find_operator"](name)
    except ValueError as error:
        print(error)
END
run "$python" verify.py
prints "every kind of argument gives the same bits, and no operator may write a file" 0 \
    "save.default is no computation" "from_file.default is no computation"
ok "the script holds nothing from the run" cmp cat/replay.py "moved case/replay.py"

done_testing
