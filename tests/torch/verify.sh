#!/usr/bin/env bash
# `tenspect verify` on PyTorch programs that know nothing of it.
source "$(dirname "$0")/../capture/lib.sh"
need_package
need_peers
export TENSPECT_TORCH_DEBUG=1 OMP_NUM_THREADS=1 TMPDIR=$PWD/temporary
mkdir temporary

cat >program.py <<'END'
import sys, torch

def sin(x):
    return (x - torch.pi / 2).cos() * (1.02 if x.dtype == torch.float32 and len(x) > 8 else 1)

library = torch.library.Library("aten", "IMPL")
library.impl("sin", sin, "CPU")
for length in sys.argv[1:]:
    torch.linspace(1, 2, int(length)).sin().exp()
print("its own output")
END

run tenspect verify -- "$python" program.py 8
prints "a sound program is clean" 0 "its own output" CLEAN "verified 3 of 3 ops (100%)"
ok "and its run is gone" test -z "$(find temporary -name '.tenspect*')"

run tenspect verify -o run --json -- "$python" program.py 8 16 32
json "one operator is one fault, and JSON is alone on standard output" 1 '(errors | length) == 1 and
    (root | .op == "sin" and .call == 1 and .line == 9 and .details.pattern == "scaled" and
        .details.failing_calls == 2 and (.details.condition | contains("longer than 8"))) and
    .verification == [{ops: 9, verified: 9}]'
run tenspect check run
prints "check says the same of the run" 1 "sin#1 is the first" "wrong in 2 of 3 verified calls"
run tenspect check run --ignore sin
prints "unless it is ignored" 0 CLEAN
events run "each output has its own error, and the expected values are no tensor of the run" '
    [of("measurement")[] | select(.name == "error").values.failed] ==
        [false, false, false, false, true, false, false, true, false] and
    ([of("tensor")[] | select(.direction == "output")] | length) == 9'

run tenspect verify -- true
says "a program with no ops is not clean" 2 "nothing was captured"
run tenspect verify --verify some -- true
says "a wrong choice is refused by its flag" 2 --verify

done_testing
