#!/usr/bin/env bash
# Which launch is blamed: origin and compare on programs.
# shellcheck disable=SC2016 # The filters have jq's variables.
source "$(dirname "$0")/lib.sh"

# chain X LAUNCH...: each launch is "NAME DEVICE-ENTRY REFERENCE-ENTRY [ARGUMENT]", and reads the last one's result.
chain() {
    local tensors="t0: {dtype: f32, shape: [4096], $1}" launches='' i=0 name device reference extra
    shift
    for launch; do
        read -r name device reference extra <<<"$launch"
        tensors+=", t$((i + 1)): {dtype: f32, shape: [4096]}"
        launches+="{name: $name, kernel: suite.c, entry: {cpu: $device, reference: $reference},"
        launches+=" args: [{in: t$i}, {out: t$((++i))}, {i32: 4096}${extra:+, {f32: $extra\}}]},"
    done
    program <<<"{backend: cpu, reference: ${with:-cpu}, tensors: {$tensors}, launches: [$launches]}"
}
normal='fill: normal'

chain "$normal" "a copy copy" "b copy_one_percent_up copy" "c exponential exponential" "d copy copy"
json "the op that is wrong on its own inputs is the only error" 1 \
    '(errors | length == 1) and (root | .op == "b" and .kind == "mismatch" and
     .details.pattern == "scaled" and (.details.factor | near(1.01)))'
json "the ops after it carry its error" 1 'root.id as $id | [notes[] | select(.cause == $id) | .op] == ["c", "d"]'
chain "$normal" "a copy_one_percent_up copy" "b copy copy" "c copy_one_percent_up copy"
json "two faults are two errors" 1 '[errors[].op] == ["a", "c"]'

chain "$normal, offset: 1000, scale: 0.01" "round copy_one_ulp_up copy" "norm normalize normalize"
json "an op that amplifies rounding is noted, not blamed" 0 \
    '.verdict == "clean" and ([notes[] | [.op, .details.role]] == [["norm", "amplifier"]])'
chain "$normal, offset: 1000" "norm normalize_in_one_pass normalize"
json "a formula that cancels is blamed, though the problem is sensitive" 1 'root.kind == "mismatch"'
chain "$normal, scale: 10" "exp exponential_of_positives exponential"
json "huge elements do not excuse errors in ordinary ones" 1 'root.kind == "mismatch"'
for entry in magnitude_by_bits round_by_magic; do
    chain "$normal" "a copy $entry"
    json "a reference that works on a float's bits is not taken for rounding: $entry" 1 'root.kind == "mismatch"'
done
chain 'fill: 0.1' "a threshold_strictly threshold"
json "nor is a threshold" 1 'root.kind == "mismatch"'
chain "$normal" "a mask_ones mask_zeros"
json "a mask beside nothing but zeros excuses nothing" 1 'root.kind == "mismatch"'
chain "$normal, offset: 3" "log logarithm logarithm" "again logarithm magnitude"
json "an op that makes NaNs of its own behind another's is a second fault" 1 '[errors[].op] == ["log", "again"]'
chain "$normal" "mask mask_tail mask_tail -inf" "flip scale scale -1" "back scale scale -1" "soft softmax softmax"
json "a mask may be negated on its way" 0 '.findings == []'
chain "$normal" "sign copy magnitude" "log logarithm logarithm"
json "a NaN that follows from an earlier wrong result is no second fault" 1 \
    'root.id as $id | [errors[].op] == ["sign"] and any(notes[]; .kind == "nonfinite" and .cause == $id)'
chain "$normal" "a copy_one_percent_up copy_only_floats" "b copy copy"
json "a reference that crashes in double precision is no finding, and goes on" 1 '[errors[].op] == ["a"] and .unchecked == 0'
for mask in -100 -1e4 -1e9 -3.4e38 3.4e38; do
    chain "$normal" "mask mask_tail_badly mask_tail $mask"
    json "a mask of $mask does not excuse a small error beside it" 1 'root | .index == [1] and .details.pattern == "sparse"'
done

chain "$normal" "log logarithm logarithm" "next copy copy" "relu rectify rectify_keeping_nan"
json "a NaN is blamed where it was born, also where the reference makes it too" 1 \
    '[errors[].op] == ["log"] and root.details.reference == "nan"'
json "the op that swallows it is noted, and its disagreement on NaN is no error" 1 \
    '[notes[] | select(.kind == "nonfinite") | [.op, .details.role]] == [["next", "carrier"], ["relu", "swallowed"]]'
chain "$normal, offset: 3" "log logarithm logarithm" "second copy_one_percent_up copy"
json "a few NaNs in its input do not excuse an op's own fault" 1 '[errors[].op] == ["log", "second"]'
chain "$normal, scale: 100" "exp exponential exponential" "soft softmax softmax"
json "an overflow is blamed, not the NaN that follows" 1 '[errors[].op] == ["exp"] and root.details.pos_inf > 0'
chain 'fill: nan' "first copy_one_percent_up copy"
json "a NaN that was given is said to be in the input" 1 \
    '(errors | length == 1) and (root | .tensor == "t0" and .details.role == "input")'

for with in cpu null; do
    chain "$normal" "mask mask_tail mask_tail -inf" "move copy copy" "soft softmax softmax"
    json "a -Inf mask that a softmax absorbs is clean (reference: $with)" 0 '.findings == []'
    chain 'fill: -inf' "soft softmax softmax"
    json "a fully masked row is blamed on the softmax (reference: $with)" 1 '[errors[] | [.op, .details.role]] == [["soft", "origin"]]'
done
with=null chain 'fill: -3e38' "sum scale scale 2" "move copy copy"
json "a -Inf that ends up in a result is blamed where it was made" 1 '[errors[].op] == ["sum"]'
run tenspect run program.yaml --json \
    --set 'program.launches.1={name: quit, kernel: suite.c, args: [{out: t2}]}'
json "but not if a crash kept it from being read" 1 '[errors[].kind] == ["crash"]'
with=cpu
chain "$normal" "mask mask_tail mask_tail -inf"
json "if the reference makes it too, that is only a warning" 0 '[.findings[].severity] == ["warning"]'
chain 'fill: inf' "move copy copy"
json "a given +Inf that reaches a result is an error" 1 'root.details.role == "input"'
chain "$normal" "log logarithm logarithm" "move copy copy"
run tenspect run program.yaml --json --set 'analyses=[{plugin: origin, ignore: log}]'
json "ignoring an op does not move its NaN to the next" 0 '.findings == []'

# sums ENTRY ROWS WIDTH FILL [ARGUMENTS...]
sums() {
    program "${@:5}" <<END
backend: cpu
reference: cpu
tensors:
  x: {dtype: f32, shape: [$2, $3], $4}
  y: {dtype: f32, shape: [$2]}
launches:
  - name: sum
    kernel: *c
    entry: {cpu: $1, reference: sum_rows}
    args: [{in: x}, {out: y}, {i32: $2}, {i32: $3}]
END
}
for shape in "1 1000000" "1000 1000" "20000 3"; do
    for fill in "$normal" "fill: uniform" "$normal, scale: 1e20" "$normal, scale: 1e-20"; do
        # shellcheck disable=SC2086
        sums sum_rows_backwards $shape "$fill"
        json "a sum in another order passes: $shape, $fill" 0 '.findings == []'
    done
done
for fill in "$normal" "fill: uniform" "$normal, scale: 1e-20"; do
    sums sum_rows_but_last 64 1000 "$fill"
    json "a sum that drops one term of 1000 fails: $fill" 1 'root.kind == "mismatch"'
done
sums sum_rows_backwards 1000 1000 "$normal" --set 'analyses=[{plugin: compare, rtol: 0, atol: 0}]'
json "the user's tolerance is the rule, with no widening" 1 'root.details | .rtol == 0 and .atol == 0'
sums sum_rows_but_last 64 1000 "$normal" --set 'analyses=[{plugin: compare, tolerances: {ops: "s*", atol: 10}}]'
json "and can be set for one op" 0 '.findings == []'
sums sum_rows 4 4 "$normal" --set 'analyses=[{plugin: compare, ignore: "*"}]'
refused "comparing nothing is never a pass" "no output was compared"

program <<'END'
backend: cpu
reference: cpu
tensors:
  x: {dtype: f32, shape: [4096], fill: normal}
  centred: {dtype: f32, shape: [4096]}
  total: {dtype: f32, shape: [1]}
launches:
  - {name: normalize, kernel: *c, args: [{in: x}, {out: centred}, {i32: 4096}]}
  - name: sum
    kernel: *c
    entry: {cpu: sum_rows_backwards, reference: sum_rows}
    args: [{in: centred}, {out: total}, {i32: 1}, {i32: 4096}]
END
for factor in 1 1e12; do
    run tenspect run program.yaml --json --set program.launches.sum.args.0.in=x \
        --set "program.launches.2=$(grep -A3 'name: sum' program.yaml | sed '1s/- /  /; s/centred/x/')" \
        --set "program.launches.1={name: scale, kernel: suite.c, args: [{in: centred}, {out: x}, {i32: 4096}, {f32: $factor}]}"
    json "a sum that cancels to nothing but rounding passes (x $factor)" 0 '.findings == []'
done
run tenspect run program.yaml --json --set program.launches.sum.entry.cpu=sum_rows_but_last
json "but not if it drops a term" 1 'root.op == "sum"'

# launches TENSORS LAUNCHES [ARGUMENTS...]: all launches use suite.c.
launches() {
    program "${@:3}" <<<"{backend: cpu, reference: cpu, tensors: {$1}, launches: [${2//\{name:/\{kernel: suite.c, name:}]}"
}
vocabulary='x: {dtype: f32, shape: [131072], fill: normal, scale: 4}, y: {dtype: f32, shape: [131072]}'
softmax='args: [{in: x}, {out: y}, {i32: 131072}]'
launches "$vocabulary" "{name: s, entry: {cpu: softmax_in_double, reference: softmax}, $softmax}"
json "a device is not blamed for the rounding of a plain reference" 0 '.findings == []'
launches "${vocabulary/scale: 4/scale: 1}" "{name: s, entry: {cpu: softmax_dropping_tail, reference: softmax}, $softmax}"
json "which excuses no real fault" 1 'root.kind == "mismatch"'
sums sum_rows_but_last 1 3000 "fill: 1"
json "one term of 3000 equal ones is an error" 1 'root.kind == "mismatch"'
sums sum_rows_backwards 1 65536 "fill: 0.1"
json "so is a long plain sum whose roundings all go one way" 1 'root.details.relative_l2 | . > 5e-4 and . < 7e-4'

update='{name: update, entry: {cpu: DEVICE, reference: increment}, args: [{inout: x}, {i32: 100}]}'
launches 'x: {dtype: f32, shape: [100], fill: normal, offset: 1e6}' "${update/DEVICE/increment}"
json "an update far below the tolerance passes" 0 '.findings == []'
launches 'x: {dtype: f32, shape: [100], fill: normal, offset: 1e6}' "${update/DEVICE/do_nothing}"
json "but not if it is left out" 1 'root.details | .pattern == "unchanged" and .count == 100'

cat >narrow.c <<'END'
void sound(const unsigned char *x, unsigned char *y) { for (int i = 0; i < 256; i++) y[i] = x[i]; }
void zeroes_one(const unsigned char *x, unsigned char *y) { sound(x, y), y[7] = 0; }
END
program <<'END'
backend: cpu
reference: cpu
tensors: {x: {dtype: f8e5m2, shape: [256], fill: 1.5}, y: {dtype: f8e5m2, shape: [256]}}
launches: [{name: cast, kernel: narrow.c, entry: {cpu: zeroes_one, reference: sound}, args: [{in: x}, {out: y}]}]
END
json "a lost element is no rounding, even in 8 bits" 1 'root.index == [7]'

floats='x: {dtype: f32, shape: [100], fill: normal, scale: 100}, y: {dtype: f32, shape: [100]}, z: {dtype: f32, shape: [100]}'
launches "$floats" '{name: mask_tail, args: [{in: x}, {out: y}, {i32: 100}, {f32: -inf}]},
    {name: exponential_of_sum, args: [{in: x}, {in: y}, {out: z}, {i32: 100}]}'
json "a mask among the inputs does not hide an overflow" 1 '[errors[].op] == ["exponential_of_sum"]'
launches "$floats" '{name: fill, args: [{out: y}, {i32: 100}, {f32: inf}]}, {name: lower, args: [{inout: y}, {in: x}, {i32: 100}]}'
json "a minimum may start from +Inf" 0 '.findings == []'
launches "${floats/scale: 100/scale: 1e-40}" '{name: add, options: {cpu: -ffast-math, reference: -ffast-math -O1}, args: [{in: z}, {in: z}, {out: y}, {i32: 100}]},
    {name: scale, args: [{in: x}, {out: y}, {i32: 100}, {f32: 2}]}' --set 'analyses=[list]'
json "one launch's -ffast-math does not flush another's subnormals" 0 '.tensors[-1].stats.subnormal > 90'

for warmup in 0 1; do
    launches "$floats, at: {dtype: i32, shape: [100]}" '{name: number, entry: number, args: [{out: at}, {i32: 96}]},
        {name: gather, args: [{in: x}, {in: at}, {out: y}, {i32: 100}]}' --set program.warmup=$warmup
    json "a crash on unwritten indices follows from them (warmup: $warmup)" 1 \
        'root.id as $id | [errors[].op] == ["number"] and any(notes[]; .kind == "crash" and .cause == $id)'
done
launches "$floats, length: {dtype: i32, shape: [1]}, top: {dtype: f32, shape: [1]}" '{name: advance, args: [{inout: length}]},
    {name: maximum_so_far, args: [{in: x}, {in: length}, {out: top}]}' --set program.steps=3
json "a hidden read out of bounds is found in the step where it starts" 1 'root | .kind == "out_of_bounds" and .step == 2'

done_testing
