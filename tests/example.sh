#!/usr/bin/env bash
# The transformer example, as the README shows it.
source "$(dirname "$0")/lib.sh"
need_opencl
pipeline=$TENSPECT_SOURCE/etc/examples/transformer/block.yaml
fix=program.launches.softmax.kernel.opencl=softmax-fixed.cl

run tenspect run "$pipeline" --json
json "the softmax is the only error" 1 \
    '.verdict == "failed" and (errors | length == 1) and
     (root | .op == "softmax" and .kind == "nonfinite" and .step == 0 and .tensor == "probs")'
json "its evidence: the index, a score that exp cannot take, and a finite reference" 1 \
    'root | .index == [6, 58] and .details.inputs[0].max > 88.73 and .details.reference > 0.99'
# shellcheck disable=SC2016
json "every later launch is a carrier that names it as the cause" 1 \
    'root.id as $id | all(notes[]; .cause == $id) and
     ([notes[] | select(.details.role == "carrier") | .op] | unique | length == 8)'

run tenspect run "$pipeline"
ok "people get the verdict on the first line" grep -q '^FAILED: softmax is the first' <(head -n 1 "$out")
prints "and then the evidence and the carriers" 1 "step 0" "first at [6, 58]" "input scores:" \
    "the reference got" "8 carriers" "mlp/residual"

run tenspect run "$pipeline" --set "$fix" --set program.steps=3 --json
json "the corrected block is clean for three steps" 0 \
    '.verdict == "clean" and errors == [] and .checked == 126 and .unchecked == 0'

done_testing
