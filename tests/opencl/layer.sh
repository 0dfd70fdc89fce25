#!/usr/bin/env bash
# `tenspect record` on an OpenCL program that is not instrumented.
source "$(dirname "$0")/lib.sh"

run "${program[@]}" healthy
cp "$out" plain.txt
scene healthy
says "a healthy program is clean" 0 "recorded 5 ops" "clean, 6 tensors checked"
ok "its results, its queue's properties and its options are as without us" cmp plain.txt "$out"
events run "builds, launches and transfers are ops" \
    'of("op") | map(.name) == ["build", "minus_one", "root", "copy", "transfer/read"]'
events run "launches and transfers have the device's times" \
    'of("op")[1:] | all(.device_begin > 0 and .device_end >= .device_begin)'
events run "allocations and releases are there" \
    'of("memory") | map([.action, .bytes]) == [range(4) | ["allocate", 256]] + [["release", 256]]'
run tenspect ls run --json
json "integers stay integers, and a typedef is resolved" 0 \
    '(tensor("out") | .dtype == "i32" and .stats.max == -1) and tensor("x").dtype == "f32"'

scene faulty --fail-on error
says "a NaN is told as it happens" 1 "tenspect: error: nonfinite in root"
checked "the kernel and the argument are named, and a copy is not to blame" 1 \
    '(errors | map([.op, .tensor, .index])) == [["root", "y", [0]]] and notes[0].op == "copy"'
events run "a launch has its number" 'of("op")[2].attributes.enqueue == 1'
scene faulty --stop-on error
ok "--stop-on ends the program at that launch" test "$status:$(cat "$out")" = 1:
scene faulty --ops copy
checked "--ops leaves the other kernels out, but not what they wrote" 1 \
    'root | .op == "copy" and .details.role == "input" and .details.nan == 3'
scene given
checked "a NaN from the host is in the input" 1 'root | .details.role == "input" and .index == [2]'

scene uninitialized
says "uninitialised memory is mentioned" 0 "y of root has NaN or Inf where nothing was seen to write"
ok "and it stays in the program's buffer" grep -qx nan "$out"
checked "uninitialised memory raises no alarm, nor does a NaN that is there to be overwritten" 0 \
    '.findings == [] and .unchecked > 0'
scene fault_in_uninitialized
checked "a NaN among uninitialised memory is found" 1 'root | .op == "root" and .details.nan == 3'
scene pooled
checked "nor is a copy of uninitialised memory an alarm, or integers that were left in a buffer" 0 '.findings == []'
scene pooled_faults
checked "but a NaN that a kernel or the host puts among those is" 1 \
    '[.findings[] | select(.details.role != "carrier") | [.call, .tensor, .details.nan]] ==
     [[0, "x", 1], [1, "y", 1]]'
scene arena
checked "the same holds for the parts of one buffer" 1 \
    '[.findings[] | [.call, .details.nan]] == [[2, 3]]'
scene host_room
checked "host memory that is only room for results is uninitialised memory" 0 '.findings == [] and .checked == 2'
scene half_written
says "NaN from the host that a kernel leaves is explained" 0 FAILED "y of root was all NaN before"
scene read_only
says "a write to a read-only buffer is mentioned" 0 "y of root changed while it ran"
checked "and checked" 1 '(errors | map([.op, .details.nan])) == [["root", 3]] and
    (.notices | map(select(contains("READ_ONLY"))) | length) == 1'
scene large
checked "each launch on large buffers has its own values" 1 \
    '[.findings[] | [.call, .details.nan]] == [[0, 524288], [2, 524286]]'

scene parts
checked "a sub-buffer that the host may not read is checked" 1 \
    '(errors | map(.op)) == ["root"] and .unchecked == 0'
events run "its memory is released with the last of it" \
    'map(.name // .action)[-2:] == ["copy", "release"]'

scene untyped
says "an unknown type is said to be so" 0 \
    "the type Settings is unknown" "as_bytes takes bytes" "--types as_bytes:uchar=f32"
scene untyped --types as_bytes:0=f32 --types Settings=float32,nothing=f16
says "a rule that matches nothing is mentioned" 0 "matches *:nothing"
checked "--types gives a type" 1 '(errors | map(.op)) == ["as_bytes", "in_struct"]'
scene untyped --types out=f33
refused "a wrong type is refused before the program starts" "--types takes" "out=f33"

scene from_binary
checked "a program from its own binary keeps its types" 1 'root.op == "root" and .unchecked == 0'

scene linked
checked "and so does a linked one" 1 'root | [.op, .tensor] == ["inverse", "x"]'

scene gated
ok "a kernel behind a user event blocks nothing" test "$status:$(xargs <"$out")" = "0:5 7"
checked "and is checked before another queue overwrites its result" 1 \
    'root | .op == "root" and .details.nan == 3'
scene called_back
checked "a launch from a callback is checked" 1 'root | .op == "root" and .call == 1'
scene threads
checked "threads, queues and user events together" 1 \
    '(errors | length) == 1 and .checked == 200 and .unchecked == 0'
scene never
says "a kernel that never ran is not checked" 0 "3 tensors checked, 2 not" "ended before root did"

scene foreign
ok "images and SVM are passed through" test "$(cat "$out")" = "2 4"
scene refused
ok "the program gets the driver's error" grep -qx -- -54 "$out"
says "which is noted" 0 "copy failed with the OpenCL error -54"
scene crash
checked "a kernel that ends the process is named" 1 '.findings[0] | [.kind, .op] == ["incomplete", "stray"]'

scene faulty --opencl times --fail-on error
says "times alone are no clean run" 2 "timed 5 ops" "no value was read" "tenspect profile"
events run "they are those of the device" \
    'of("tensor") == [] and (of("op")[1:] | length == 4 and all(.device_end > 0))'

cp -a run timed
mkdir broken
echo 'kernel void k( {' >broken/kernels.cl
run tenspect record -o run --overwrite -- "${program[0]}" broken healthy
ok "a build that fails replaces no run" diff -r timed run
run tenspect record -o run --overwrite -- sh -c '"$@"; true' - "${program[@]}" absent
says "nor does one that is all that happens" 2 "still holds the old run"

echo 'kernel void pole(global const float *a, global float *b) { *b = 1 / (*a - *a); }' >pole.cl
cat >pole.yaml <<'END'
program:
  backend: opencl
  warmup: 1
  tensors: {a: {dtype: f32, shape: [1], fill: 2}, b: {dtype: f32, shape: [1]}}
  launches:
    - {name: pole, kernel: pole.cl, entry: pole, global: [1], repeat: 2, args: [{in: a}, {out: b}]}
analyses: [profile]
END
record -- tenspect run pole.yaml
checked "a pipeline's launch is recorded once, without the reruns of its checks" 1 \
    '[.findings[] | select(.severity == "error") | .op] == ["pole"]'

OPENCL_LAYERS=$PWD/mine.so record -- printenv OPENCL_LAYERS
ok "the user's own layers stay" grep -qx "$PWD/mine.so:/.*/attach-opencl.so" "$out"
layer=$(cut -d: -f2 "$out")
run env OPENCL_LAYERS="$layer" "${program[@]}" healthy
ok "with capture off the layer does nothing" cmp plain.txt "$out"

done_testing
