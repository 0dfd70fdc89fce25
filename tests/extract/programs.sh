#!/usr/bin/env bash
# `tenspect extract` on what `tenspect run -o` stored.
source "$(dirname "$0")/../lib.sh"
source "$TENSPECT_SOURCE/tests/extract/lib.sh"

# The sources are gone by the time that the case is cut out.
stored() {
    program -o run --overwrite "$@"
    cp "$out" original.json
    rm suite.*
}

# one ENTRY ARGS [ARGUMENTS...]
one() {
    stored "${@:3}" <<END
backend: cpu
tensors:
  x: {dtype: f32, shape: [100], fill: normal}
  y: {dtype: f32, shape: [10, 10]}
launches:
  - {name: first, entry: magnitude, kernel: *c, args: [{in: x}, {out: y}, {i32: 100}]}
  - {name: $1, kernel: *c, args: [$2]}
END
}

same_fault() {
    local fault='root | [.kind, .op, .tensor, .index, .details.count, .details.nan]'
    cut_out
    replays "$1" 1 "($fault) == $(jq -c "def root: first(.findings[] | select(.severity == \"error\")); $fault" original.json) and root.kind == \"$2\""
}

one logarithm '{in: x}, {out: y}, {i32: 100}'
same_fault "a NaN is born again" nonfinite
run tenspect run "moved case/pipeline.yaml" --tap
prints "with --tap the case is a test that fails" 0 "not ok 1"
sed -i 's/logf(x\[i\])/logf(fabsf(x[i]))/' "moved case/suite.c"
run tenspect run "moved case/pipeline.yaml" --tap
ok "and passes once the kernel is fixed" grep -q '^ok 1' "$out"
run tenspect extract run -o "moved case"
refused "a folder that holds files is refused" "moved case is not empty"
ok "and the fix is still there" grep -q 'logf(fabsf' "moved case/suite.c"
cut_out first --json
json "an op is chosen by its name" 0 '.extracted[0].op == "first"'
replays "and a sound one passes" 0 '.checked == 2'
cut_out nothing
refused "a name that matches nothing lists the ops" "no op matches" first logarithm
tar czf run.tar.gz run
run tenspect extract run.tar.gz -o from-archive
prints "a packed run will do" 0 "extracted logarithm" "tenspect run from-archive/pipeline.yaml"

one copy '{in: x}, {out: y}, {i32: 103}'
same_fault "an overrun" out_of_bounds
one copy '{in: x}, {out: y}, {i32: 97}'
same_fault "an output that is left unwritten" unwritten
one write_at '{out: y}, {i32: 100}, {i32: 900000}'
same_fault "a crash" crash
ok "whose output keeps its shape" grep -qF 'y: {dtype: f32, shape: [10, 10]}' "moved case/pipeline.yaml"
cut_out --expect
refused "and which has no results to expect" "no results"
one drift '{inout: y}' --set program.repeat=3 --set 'program.checks={guards: false}'
same_fault "a fault that takes repeats" nondeterministic
one spin '{inout: y}' --set program.launches.spin.timeout=0.2
same_fault "a hang" timeout
ok "with its time limit" grep -qx '  timeout: 0.2' "moved case/pipeline.yaml"

one copy '{in: x}, {out: y}, {i32: 100}' --set program.reference=cpu \
    --set 'program.launches.copy.entry={cpu: copy_one_ulp_up, reference: copy}' \
    --set 'analyses=[{plugin: compare, rtol: 0, atol: 0}]'
same_fault "a mismatch has its reference and its tolerance" mismatch
one copy '{in: x}, {out: y}, {i32: 100}' --set program.steps=3
cut_out
refused "with no finding, the op must be named" "no op has a finding" copy
cut_out '*'
refused "and be one" "several ops match"
cut_out copy --step 2 --expect
prints "--step chooses a call" 0 "extracted copy, step 2"
replays "--expect passes on the same kernel" 0 '.findings == []'
replays "and fails on another" 1 'root.kind == "mismatch"' \
    --set program.launches.copy.entry=copy_one_percent_up
cp "moved case/expected/y.npy" golden.npy
one copy_one_percent_up '{in: x}, {out: y}, {i32: 100}' --set program.tensors.y.expect=golden.npy
rm golden.npy
same_fault "a program's own expect goes with it" mismatch
one logarithm '{in: x}, {out: y}, {i32: 100}' --set store.keep=summary
cut_out
refused "values that were not kept are asked for" "lacks the values of x" "--keep all"
ok "and nothing is left behind" test ! -e "moved case"
one logarithm '{in: x}, {out: y}, {i32: 100}'
for segment in run/*/values-*; do
    printf damage | dd of="$segment" conv=notrunc status=none
done
cut_out
refused "damaged values are never written" "'x' cannot be read"
one logarithm '{in: x}, {out: y}, {i32: 100}' --set 'analyses=[origin, {plugin: extract, output: live}]'
run tenspect run live/pipeline.yaml --json
json "the analysis also works within the program's pipeline" 1 'root.op == "logarithm"'

scalars='{i8: -128}, {u8: 255}, {i16: -3}, {u16: 65535}, {i32: -7}, {u32: 4294967295}, '
scalars+='{i64: -9223372036854775808}, {u64: 18446744073709551615}, {f32: 0.1}, '
scalars+='{f64: 0.30000000000000004}, {c64: [-0.0, 1.4013e-45]}'
stored <<END
backend: cpu
tensors: {whole: {dtype: i64, shape: [8]}, real: {dtype: f64, shape: [4]}}
launches: [{name: scalars, kernel: *c, args: [{out: whole}, {out: real}, $scalars]}]
END
cut_out scalars
ok "scalars are exact" grep -qF "$scalars" "moved case/pipeline.yaml"

mkdir -p include/deep
echo '#include "../two (2).h"' >include/deep/one.h
echo '#define TWO 2' >"include/two (2).h"
cat >small.c <<'END'
#include <deep/one.h>
void f(const unsigned short *a, const unsigned char *b, float *y, unsigned short c, unsigned char d)
{ y[0] = a[0] + b[0] + TWO; y[1] = c; y[2] = d; }
END
stored <<'END'
backend: cpu
tensors:
  ../../a: {dtype: bf16, shape: [1], fill: 3}
  "null": {dtype: f8e5m2, shape: [1], fill: 3}
  "y: ${y}\u2028": {dtype: f32, shape: [3]}
launches:
  - name: "x\"\nstore: here\u0085store: here"
    entry: f
    kernel: small.c
    options: -Iinclude
    args: [{in: ../../a}, {in: "null"}, {out: "y: ${y}\u2028"}, {bf16: -inf}, {f8e4m3fn: 448}]
END
rm -r small.c include
cut_out 'x*' --expect
replays "headers, small floats and odd names survive" 0 '.findings == [] and .checked == 3'
ok "and names choose no place" test -f "moved case/inputs/_._.._a.npy" -a ! -e "moved case/here"

cat >twice.hip <<'END'
__global__ void twice(const float *x, float *y) { y[threadIdx.x] = sqrtf(x[threadIdx.x]); }
END
stored <<'END'
backend: {plugin: cpu, warp_size: 32}
tensors: {x: {dtype: f32, shape: [8], fill: normal}, y: {dtype: f32, shape: [8]}}
launches: [{name: twice, kernel: {hip: twice.hip}, global: [8], local: [8], args: [{in: x}, {out: y}]}]
END
rm twice.hip
same_fault "a HIP kernel" nonfinite
ok "with the backend's options" grep -qF "{plugin: cpu, warp_size: 32}" "moved case/pipeline.yaml"

need_numpy
echo 'def magnitude(x): return abs(x)' >first.py
echo 'def same(x): return x' >helper.py
printf 'from helper import same\ndef copy_one_percent_up(x): return same(x).reshape(10, 10)\n' >plain.py
one copy_one_percent_up '{in: x}, {out: y}, {i32: 100}' \
    --set "program.reference={plugin: python, interpreter: $python}" \
    --set 'program.launches.first.kernel={cpu: suite.c, python: first.py}' \
    --set 'program.launches.1.kernel={cpu: suite.c, python: plain.py}'
rm -r ./*.py
same_fault "a reference in Python, with the module that it imports" mismatch

done_testing
