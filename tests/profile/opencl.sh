#!/usr/bin/env bash
# The profile and the trace of an OpenCL program that is not instrumented.
source "$(dirname "$0")/../opencl/lib.sh"

scene healthy --opencl times
run tenspect profile run --json
json "with no tensors, a kernel goes by its work-items" 0 \
    '.ops[] | select(.op == "root") | (.shape | test("^global.[1-9][0-9]*.$")) and .device.count == 1'
json "a transfer has its bytes" 0 '.ops[] | select(.op == "transfer/read") | .bytes == 4 and .shape == "4 B"'
json "building is the host's time" 0 'any(.types[]; .type == "clBuildProgram" and .clock == "host")'
run tenspect export trace run
json "commands are on their queue" 0 \
    '[.traceEvents[].args.name // empty | select(contains("queue"))] | unique == ["calls for queue 0", "queue 0"]'

done_testing
