#!/usr/bin/env bash
# `export trace`, by the rules of Chrome's trace event format.
source "$(dirname "$0")/lib.sh"
write_timeline

# trace DESCRIPTION FILTER: about the list of events.
trace() {
    # shellcheck disable=SC2016 # These are jq's variables.
    json "$1" 0 '.traceEvents | def of($phase): map(select(.ph == $phase));
        def on($side; $name): of("X")[] | select(.cat == $side and .name == $name); '"$2"
}

run tenspect export trace timeline.script
trace "each event has what the format requires" \
    'all(has("ph") and has("name") and has("pid") and has("tid") and .ts >= 0) and all(of("X")[]; .dur >= 0)'
trace "times are in microseconds" 'on("host"; "forward/block") | .ts == 2 and .dur == 48'
trace "ranks are processes, and queues are threads" '
    of("M") | map(.args.name) | unique ==
        ["queue 1", "queue 2", "rank 0", "rank 1", "thread 0", "thread 1", "thread 2", "thread 7"]'
trace "nested ops share a row" 'of("X") | map(select(.name | startswith("forward")).tid) | unique | length == 1'
trace "ops that overlap do not" 'on("host"; "first").tid != on("host"; "overlapping").tid'
trace "a queue's clock is moved to the host's, and keeps its intervals" \
    'on("device"; "copy").ts == 100 and (on("device"; "kernel") | .ts == 130 and .dur == 40)'
trace "memory is counters" \
    'of("C") | map(.args) | unique == [{allocated: 100, reserved: 400}, {buffers: 0}, {buffers: 64}]'
trace "a finding is a mark on its op" \
    'of("i") | map([.name, .ts, .args.op]) == [["error: nonfinite", 60, "forward/softmax"]]'
trace "a name stays text" 'any(.name == "forward/block/\"<mm>\\" and .args.inputs == "f32[4]")'

echo "op late begin=1760000000000000001 end=1760000000000000251" >epoch.script
run tenspect export trace epoch.script
trace "times since 1970 keep their nanoseconds" 'on("host"; "late") | .dur == 0.25 and .ts < 2e12'
printf '%s\n' "op wild begin=-5 end=0x7fffffffffffffff start=0x7fffffffffffffff stop=1" >wild.script
run tenspect export trace wild.script
trace "times from a damaged file stay valid" 'all(.ts >= 0 and (.dur // 0) >= 0)'

printf '%s\n' "op a begin=1 end=2" "allocate gpu0/l1 id=1 bytes=8" "allocate gpu1/l1 id=1 bytes=4" "release gpu0 id=1" >kindless.script
run tenspect export trace kindless.script
trace "a release need not repeat the kind" 'of("C") | map([.name, .args.buffers]) | map(select(.[0] | test("gpu0"))) | last[1] == 0 and length == 2'

echo "op a size=1" >untimed.script
run tenspect export trace untimed.script -o none.json
refused "with no times there is no trace" "no op was timed"
ok "and no file" test ! -e none.json

done_testing
