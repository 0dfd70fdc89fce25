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
for mask in -1e4 -1e9 -3.4e38; do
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
json "nor if the reference makes it too" 0 '.findings == []'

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
json "a sum that cancels to nothing but rounding passes, and says why" 0 \
    '.findings == [] and any(.notices[]; contains("sensitive to rounding"))'
run tenspect run program.yaml --json --set program.launches.sum.entry.cpu=sum_rows_but_last
json "but not if it drops a term" 1 'root.op == "sum"'

done_testing
