#!/usr/bin/env bash
# tenspect.nki: results against NumPy, the hardware's rules, and blame in a recording.
# shellcheck source=capture/lib.sh
source "$TENSPECT_SOURCE/tests/capture/lib.sh"
need_numpy
need_package
need_opencl

# shellcheck disable=SC2154 # need_numpy sets it.
run "$python" "$TENSPECT_SOURCE/tests/nki_cases.py"
ok "all cases ran" test "$status $(tail -n 1 "$out")" = "0 end"
while IFS=: read -r _ name complaint; do
    ok "$name" test -z "$complaint"
done < <(grep ^case: "$out")

cat >softmax.py <<'END'
import sys
import numpy as np
from tenspect import nki
import tenspect.nki.language as nl

@nki.jit
def softmax(a):
    out = nl.ndarray(a.shape, a.dtype, buffer=nl.shared_hbm)
    p, f = nl.mgrid[0:4, 0:8]
    row = 4 * nl.program_id(0) + p
    x = nl.full((4, 10), -np.inf, nl.float32)
    x[p, f] = nl.log(nl.load(a[row, f], mask=row < 6), mask=row < 6)
    e = nl.exp(x - nl.max(x, 1, mask=row < 6))
    nl.store(out[row, f], e[p, f] / nl.sum(e, 1), mask=row < 6)
    return out

a = np.ones((6, 8), np.float32)
a[5, 3] = float(sys.argv[1])
nki._record.MOST_WORDS = int(sys.argv[2])
softmax[2](a)
END
# blames DESCRIPTION FILTER: about the errors in ./run.
blames() {
    run tenspect check run --json
    ok "$1" json_holds 1 "[.findings[] | select(.severity == \"error\")] | length == 1 and (.[0] | $2)"
}
record -- "$python" softmax.py 2 10000
says "masked rows and a padding of -Inf are clean" 0 clean
record -- "$python" softmax.py -2 500
blames "a NaN is blamed on its line, also from a later batch of snapshots" \
    '.op == "softmax/log" and .call == 1 and .line == 12 and .index == [1, 3] and (.file | endswith("softmax.py"))'
record -- "$python" softmax.py nan 10000
blames "a NaN that comes in is the input's" '.details.role == "input" and .tensor == "a"'

cat >padded.py <<'END'
import sys
import numpy as np
from tenspect import nki
import tenspect.nki.language as nl

@nki.jit
def padded(a, rows, least):
    out = nl.ndarray((rows, 4), a.dtype, buffer=nl.shared_hbm)
    p, f = nl.mgrid[0:4, 0:4]
    x = nl.zeros((4, 4), a.dtype)
    x[...] = nl.load(a, mask=p < 2)
    shares = x / nl.sum(x, 1)
    logs = nl.log(x)
    terms = nl.where(x > least, logs, 0)
    logs[...] = nl.matmul(shares, terms)
    nl.store(out[p, f], logs, mask=p < rows)
    return out

a = np.float32([[1, 2, 3, 4], [4, -1, 2, 1], [np.nan] * 4, [np.inf] * 4])
padded(a, int(sys.argv[1]), int(sys.argv[2]))
END
record -- "$python" padded.py 2 0
says "a NaN that a mask or a where drops is no fault" 0 clean
record -- "$python" padded.py 3 0
blames "it is one once its row is stored" '.op == "padded/divide" and .index == [2, 0]'
record -- "$python" padded.py 2 -5
run tenspect check run --json
json "or once the where picks it" 1 '[.findings[] | select(.severity == "error") | .op] == ["padded/log"]'
done_testing
