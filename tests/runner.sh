#!/usr/bin/env bash
# Steps, warm-up, tensors, and kernels that crash or hang.
source "$(dirname "$0")/lib.sh"

counter() {
    program --set 'analyses=[list]' "$@" <<'END'
backend: cpu
steps: 3
tensors:
  x: {dtype: f32, shape: [4], fill: 10}
launches:
  - {name: increment, kernel: *c, args: [{inout: x}, {i32: 4}]}
  - {name: increment, kernel: *c, args: [{inout: x}, {i32: 4}]}
END
}
outputs='[.tensors[] | select(.direction == "output")]'
counter
json "tensors persist between steps, and checks add no launch to them" 0 \
    "$outputs | map([.step, .call, .stats.max]) == [[0,0,11], [0,1,12], [1,0,13], [1,1,14], [2,0,15], [2,1,16]]"
counter --set program.warmup=2 --set program.steps=1
json "warm-up is unobserved, and the tensors are restored" 0 "$outputs | map(.stats.max) == [11, 12]"

fills() {
    program --set 'analyses=[list]' "$@" <<'END'
backend: cpu
checks: {types: false}
tensors:
  x: {dtype: f32, shape: [100000], fill: normal, seed: 1}
  y: {dtype: f32, shape: [100000], fill: normal, seed: 1}
launches:
  - {name: copy, kernel: *c, args: [{in: x}, {inout: y}, {i32: 0}]}
END
}
fills
json "normal has mean 0 and std 1, and a seed fixes it" 0 \
    'tensor("x").stats == tensor("y").stats and (tensor("x").stats | (.mean | fabs) < 0.02 and (.std - 1 | fabs) < 0.02)'
fills --set program.tensors.x.seed=null --set program.tensors.y.seed=null
json "tensors with no seed differ" 0 'tensor("x").stats.mean != tensor("y").stats.mean'
fills --set 'program.tensors.x={dtype: bfloat16, shape: [9999], fill: uniform, scale: 4, offset: -1}'
json "uniform takes a scale and an offset, in any dtype" 0 \
    'tensor("x") | .dtype == "bf16" and .stats.min >= -1 and .stats.min < -0.99 and .stats.max > 2.9 and .stats.max <= 3'
fills --set 'program.tensors.x={dtype: i64, shape: [], fill: 9007199254740993}'
prints "an integer fill is exact" 0 '"max":9007199254740993'
fills --set 'program.tensors.x={dtype: u8, shape: [2], fill: 256}'
refused "a fill that does not fit is refused" "at most 255"
fills --set 'program.tensors.x.shape=[1000000, 1000000, 1000]'
refused "so is a tensor beyond the machine's memory" "GiB"

failing() {
    program "${@:3}" <<END
backend: cpu
steps: 5
tensors:
  x: {dtype: f32, shape: [1], fill: 0}
  negative: {dtype: f32, shape: [1], fill: -1}
  y: {dtype: f32, shape: [1]}
launches:
  - {name: earlier, kernel: *c, entry: logarithm, args: [{in: negative}, {out: y}, {i32: 1}]}
  - {name: increment, kernel: *c, args: [{inout: x}, {i32: 1}]}
  - {name: culprit, kernel: *c, entry: $1, args: [$2]}
END
}
failing crash_above '{in: x}, {out: y}, {f32: 2.5}'
json "a crash names its launch and step, and earlier findings still come out" 1 \
    'root.op == "earlier" and (errors[-1] | .kind == "crash" and .op == "culprit" and .step == 2 and
     (.message | contains("SIGSEGV")))'
failing crash_above '{in: x}, {out: y}, {f32: 2.5}' --set program.warmup=5
json "after one during warm-up, the observed steps show what led to it" 1 \
    'root.op == "earlier" and (errors[-1] | .kind == "crash" and .step == 2)'
touch mark
MARK=$PWD/mark failing crash_at_first '{out: y}' --set program.warmup=1 --set program.launches.earlier.entry=copy
json "one that happens only there is still reported" 1 'root | .kind == "crash" and .op == "culprit" and (.message | contains("warm-up"))'
failing quit '{out: y}'
json "a kernel that exits with 0 is no pass" 1 'errors[-1].kind == "crash"'
failing spin '{out: y}' --set program.launches.culprit.timeout=0.3
json "a kernel that hangs is stopped and named" 1 'errors[-1] | .kind == "timeout" and .op == "culprit"'
failing chatter '{out: y}' --set program.launches.earlier.entry=copy
json "what a kernel prints stays out of the JSON" 0 '.verdict == "clean"'
ok "and goes to standard error" grep -q "hello from the kernel" "$err"
failing '{cpu: scale, reference: crash_above}' '' --set program.reference=cpu \
    --set 'program.launches=[{name: r, kernel: suite.c, entry: {cpu: chatter, reference: quit}, args: [{out: y}]}]'
json "a crash in the reference is called that" 1 'root | .kind == "crash" and .details.side == "reference"'

# Waits up to a minute for a command to succeed.
eventually() {
    for _ in {1..600}; do
        "$@" && return
        sleep 0.1
    done
    return 1
}
is_gone() { [[ ! -e /proc/$1 ]] || grep -q '^State:.Z' "/proc/$1/status"; }
has_spun() { worker=$(pgrep -P "$runner") && (($(cut -d' ' -f14 "/proc/$worker/stat") > 20)); } 2>/dev/null
tenspect run program.yaml --set program.reference=null \
    --set 'program.launches=[{name: spin, kernel: suite.c, args: [{out: y}]}]' >/dev/null 2>&1 &
runner=$! worker=
ok "a worker runs the kernel" eventually has_spun
kill -KILL $runner
wait $runner 2>/dev/null
ok "and does not outlive a runner that is killed" eventually is_gone "$worker"

done_testing
