#!/usr/bin/env bash
# The python backend: NumPy and PyTorch functions as kernels and references.
source "$(dirname "$0")/lib.sh"
need_numpy
export PYTHON=$python

echo 'TWO = 2' >helper.py
echo 'raise ImportError("this json.py hides the real one")' >json.py
cat >ref.py <<'END'
import os, time
import numpy as np
from helper import TWO
def in_place(x, result, n): result[...] = x * n
def named(x, y): y[...] = x * 3
def returns(x, n): return x * n
def tensors_only(x): print("hello"); return x * 3
def with_default(x, n=100): return x * n
def defined(x): return x * (FACTOR + TWO)
def two(x, n): return x.T, x * n
def transposed(x): return x.T
def forgets(x, n): x * n
def raises(x): return helper_that_fails(x)
def helper_that_fails(x): raise ValueError("no luck")
def dies(x): os.abort()
def sleeps(x): time.sleep(1000)
def too_many(a, b, c, d): pass
def changes(x): x *= 3; return x
def with_epsilon(x, eps=1e-5): return x * 3 + eps
def keeps_default(x, *, by=3.0): return x * by
def total(x): return np.cumsum(x)[-1]
END

# call ENTRY [FLAGS...]
call() {
    program --set 'analyses=[list]' "${@:2}" <<END
backend: python
tensors:
  x: {dtype: ${dtype:-f32}, shape: [2, 3], fill: 1.5}
  y: {dtype: ${dtype:-f32}, shape: [2, 3]}
  z: {dtype: f32, shape: [3, 2]}
launches: [{name: $1, kernel: ${file:-ref.py}, options: -O2 -D FACTOR=1, args: [{in: x}, {local: 4}, {out: y}, {i32: 3}]}]
END
}
right='.findings == [] and (tensor("y").stats | .min == 4.5 and .max == 4.5)'

for entry in in_place named returns tensors_only with_default keeps_default defined; do
    call "$entry"
    json "$entry" 0 "$right"
done
call with_epsilon
refused "a count does not replace a float's default" "i32 scalar would replace eps=1e-05"
for dtype in f16 bf16 f64; do
    for entry in in_place returns; do
        call "$entry"
        json "$entry in $dtype" 0 "$right"
    done
done
unset dtype
call two --set 'program.launches.0.args=[{in: x}, {out: z}, {out: y}, {f16: 3}]'
json "several results" 0 "$right and tensor(\"z\").stats.max == 1.5"
ok "nothing is written beside the user's files" test ! -e __pycache__

call raises
json "an exception is a finding, with the user's frames" 1 \
    'root | .kind == "crash" and (.message | test("raised ValueError: no luck") and test("ref.py\", line 14"))'
call dies
json "so is a crash" 1 'root | .kind == "crash" and (.message | test("SIGABRT"))'
call sleeps --set program.timeout=0.3
json "and a hang" 1 'root.kind == "timeout"'
call changes
json "and a changed input" 1 'root.kind == "input_modified"'
call transposed
refused "a result of another shape" "returned the shape [3, 2] for 'y'"
call returns --set program.tensors.y.dtype=i32
refused "floats for an integer tensor" "returned float32 for 'y', which is i32"
call forgets
refused "no result" "returned nothing"
call two
refused "too many results" "returned 2 values"
call too_many
refused "a function that takes something else" "too_many(a, b, c, d) takes neither"
call absent
refused "a missing function" "no function 'absent'" "in_place"
echo 'def broken(:' >broken.py
file=broken.py call broken
refused "a syntax error" "SyntaxError" 'broken.py", line 1'
echo 'import no_such_module' >lacks.py
file=lacks.py call lacks --skip-unavailable
refused "a wrong import is not skipped" "no_such_module"
call returns --set program.backend.interpreter=no-such-python --skip-unavailable
json "a missing interpreter is" 0 '.skipped | test("no-such-python")'

echo 'void total(const float *x, float *y) { double s = 0; for (int i = 0; i < 200000; i++) s += x[i]; *y = s; }' >total.c
program <<END
backend: cpu
reference: python
tensors:
  x: {dtype: f32, shape: [200000], fill: 0.1}
  y: {dtype: f32, shape: []}
launches: [{name: total, kernel: {cpu: total.c, python: ref.py}, args: [{in: x}, {out: y}]}]
END
json "a reference that rounds too much is run again in f64" 0 '.findings == []'

if [[ -z ${TENSPECT_PEERS:-} ]]; then
    skip "PyTorch" "./dev check --all has it"
else
    need_peers
    cat >with_torch.py <<'END'
import numpy as np
import torch.nn.functional as F
def relu(x, n): return F.relu(x.float()) * n
def annotated(x: np.ndarray, n): return x.astype("f4") * n
END
    for test in relu:bf16 annotated:f8e4m3fn; do
        PYTHON=$python file=with_torch.py dtype=${test#*:} call "${test%:*}"
        json "with PyTorch and ml_dtypes: $test" 0 "$right"
    done
fi

done_testing
