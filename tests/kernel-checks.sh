#!/usr/bin/env bash
# The checks that need no reference: guards, poison, inputs and repeats.
source "$(dirname "$0")/lib.sh"

# one ENTRY ARGS [ARGUMENTS...]: one launch on a few ready tensors.
one() {
    program "${@:3}" <<END
backend: cpu
tensors:
  x: {dtype: f32, shape: [100], fill: normal}
  y: {dtype: f32, shape: [100]}
  big: {dtype: f32, shape: [200]}
  grid: {dtype: f32, shape: [10, 12]}
  single: {dtype: f32, shape: [1]}
  bytes: {dtype: u8, shape: [100000]}
  counts: {dtype: i32, shape: [8]}
  none: {dtype: f32, shape: [0]}
launches:
  - {name: $1, kernel: *c, args: [$2]}
END
}

one copy '{in: x}, {out: y}, {i32: 100}'
json "a sound kernel is clean" 0 '.verdict == "clean" and .findings == [] and .checked == 2'
one copy '{in: none}, {out: none}, {i32: 0}'
json "and so is one on an empty tensor" 0 '.findings == []'
one copy '{in: x}, {out: x}, {i32: 100}'
json "a tensor that is both in and out is not poisoned" 0 '.findings == []'

one copy '{in: x}, {out: y}, {i32: 103}'
json "an overrun has its argument, offset and count, even when it copies another guard" 1 \
    '(errors | length == 1) and (root | .kind == "out_of_bounds" and .tensor == "y" and
     (.details | .argument == 1 and .parameter == "y" and .offset == 100 and .count == 3))'
one write_at '{out: y}, {i32: 100}, {i32: -2}'
json "an underrun has a negative offset" 1 'root.details | .offset == -2 and .byte_offset == -8'
one write_at '{out: y}, {i32: 100}, {i32: 9000}'
json "a write far into the guard is placed exactly" 1 'root.details | .offset == 9000 and .count == 1'
one write_at '{out: y}, {i32: 100}, {i32: 900000}'
json "a write that jumps the guard is a crash, never a pass" 1 'root.kind == "crash"'
one write_at '{out: y}, {i32: 100}, {i32: 900000}' --set program.checks.guard_bytes=4000000
json "and a wider guard places it" 1 'root.details.offset == 900000'
one increment '{inout: x}, {i32: 101}'
json "an update of the guard in place is seen" 1 'root | .kind == "out_of_bounds" and .details.offset == 100'

one sum_rows '{in: x}, {out: single}, {i32: 1}, {i32: 102}'
# shellcheck disable=SC2016
json "a read past the end is named, and explains the NaN" 1 \
    'root.id as $id | (root | .kind == "out_of_bounds" and .tensor == "x" and
     .details.access == "read" and .details.offset == 100) and (errors | length == 1) and
     any(notes[]; .kind == "nonfinite" and .cause == $id)'
for entry in maximum minimum; do
    one $entry '{in: x}, {out: single}, {i32: 101}'
    json "a read that $entry swallows is still found" 1 \
        'root | .kind == "out_of_bounds" and .details.access == "read" and .details.offset == 100'
done

one copy '{in: x}, {out: y}, {i32: 96}'
json "an unwritten tail has its region, and explains the NaN" 1 \
    '(errors | length == 1) and (root | .kind == "unwritten" and .index == [96] and
     .details.region == "[96:100]" and .details.count == 4)'
one fill_but_corner '{out: grid}, {i32: 10}, {i32: 12}'
json "an unwritten tile too" 1 'root.details | .region == "[8:10, 9:12]" and .count == 6'
one count_bytes '{out: bytes}, {i32: 100000}'
json "bytes that happen to equal the poison are no alarm" 0 '.findings == []'
one count_bytes '{out: bytes}, {i32: 99990}'
json "and do not swell the count of unwritten ones" 1 'root.details | .count == 10 and .region == "[99990:100000]"'
one copy '{in: x}, {inout: big}, {i32: 100}'
json "an inout tensor may be written in part" 0 '.findings == []'
one copy '{in: x}, {out: big}, {i32: 100}' --set program.checks.poison=false
json "and so may any, with poison off" 0 '.findings == []'

one accumulate '{in: x}, {out: y}, {i32: 100}'
json "adding to an output is a read before the write" 1 \
    '(errors | length == 1) and (root | .kind == "unwritten" and .details.access == "read")'
one tally '{out: counts}, {i32: 8}'
json "also in integers, where no NaN shows it" 1 'any(errors[]; .kind == "unwritten")'

one copy_and_clobber '{in: x}, {out: y}, {i32: 100}'
json "a changed input has its index" 1 \
    '(.findings | length == 1) and (root | .kind == "input_modified" and .tensor == "x" and .index == [3])'
one copy_and_clobber '{in: x}, {out: y}, {i32: 100}' --set program.checks.inputs=false
json "unless that check is off" 0 '.findings == []'

cat >late.c <<'END'
#include <math.h>
/* As a sum by atomics does, it varies in its last digits. */
void noisy_maximum(const float *x, float *y, int n) {
    static int calls;
    *y = 0;
    for (int i = 0; i < n; i++) *y = fmaxf(*y, x[i]);
    *y += 1e-6f * (calls++ * 7 % 11);
}
void look_ahead(const float *x, float *position) { *position += 60 + (fmaxf(x[(int)*position], 0) > 9); }
END
late=(--set program.launches.0.kernel=late.c)
one noisy_maximum '{in: x}, {out: single}, {i32: 100}' "${late[@]}"
json "results that vary by themselves are no stray read" 0 '.findings == []'
one noisy_maximum '{in: x}, {out: single}, {i32: 101}' "${late[@]}"
json "and do not hide one" 1 'root | .kind == "out_of_bounds" and .details.offset == 100'
one look_ahead '{in: x}, {inout: single}' "${late[@]}" --set program.steps=3 --set program.tensors.single.fill=0
json "a hidden read that a float causes in a later step" 1 \
    'root | .kind == "out_of_bounds" and .step == 2 and .details.offset == 120'

one drift '{inout: y}'
json "varying results are no finding unless asked for" 0 '.findings == []'
one drift '{inout: y}' --set program.repeat=3
json "with repeat, they are" 1 'root | .kind == "nondeterministic" and .index == [1]'
one increment '{inout: x}, {i32: 100}' --set program.repeat=5
json "a kernel that works in place is repeated on the same inputs" 0 '.findings == []'

program <<'END'
backend: cpu
reference: cpu
tensors:
  x: {dtype: f32, shape: [100], fill: normal}
  y: {dtype: f32, shape: [100]}
launches:
  - {name: a, kernel: *c, entry: {cpu: copy, reference: accumulate}, args: [{in: x}, {out: y}, {i32: 100}]}
END
json "a fault in the reference is called that, and the device is not blamed" 1 \
    '(errors | length == 1) and root.details.side == "reference" and .unchecked == 1'

done_testing
