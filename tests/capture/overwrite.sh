#!/usr/bin/env bash
# An old run stays until the new one has something to check.
source "$(dirname "$0")/lib.sh"

tenspect record -o old -- instrumented model 3 1 >/dev/null 2>&1
restore() { rm -rf run && cp -a old run; }
is_old() { diff -r "$@" old run; }
# is_new SHARDS
is_new() {
    [[ $(find run -name index.tsp | wc -l) == "$1" && ! -e run/.pending ]] && tenspect check run >/dev/null
}
overwrite() { run tenspect record -o run --overwrite "$@"; }
await() { until [[ -e $1 ]]; do sleep 0.01; done; }

restore
overwrite -- sh -c 'exit 5'
says "a command that fails before its first op" 5 "run still holds the old run"
ok "leaves the old run as it was" is_old
overwrite -- true
says "one that ends well with no op is no success" 2 "run still holds the old run"
overwrite --ops nothing -- instrumented model
says "nor is one whose ops are all filtered out" 2 "run still holds the old run"
overwrite -- instrumented fails 0 0
says "or one that reports only memory" 2 "run still holds the old run"
ok "and the old run is the same after each" is_old

# shellcheck disable=SC2016 # The script's shell expands it.
overwrite -- sh -c 'instrumented fails 0 0; kill -KILL $PPID' 2>/dev/null
ok "after a kill too" is_old --exclude=.pending
tar -cf run.tar run
for path in run run.tar; do
    run tenspect check $path --json
    json "and what the kill left is no part of $path" 1 '.checked == 24 and all(.findings[]; .kind == "nonfinite")'
done
cp -a run killed
run env TENSPECT_RUN=run instrumented fails 0
run tenspect check run --json
json "a program that was not told to overwrite then only adds" 1 '.checked == 26'
overwrite -- instrumented fails 0
ok "the next try replaces all of it" is_new 1
run tenspect prune killed --older-than 0s
ok "and prune deletes all of it" test ! -e killed

restore
overwrite -- sh -c 'instrumented fails 0 0; tenspect check run >before; instrumented fails 0; tenspect check run >after'
ok "the first tensor replaces it, and no earlier event" test "$(cut -d: -f1 <(head -qn 1 before after) | xargs)" = "FAILED CLEAN"
ok "a process with no op stays a part of the new run" is_new 2
restore
overwrite -- sh -c 'for i in 1 2 3 4 5 6 7 8; do instrumented fails 0 & done; wait'
ok "processes that start together lose none of theirs" is_new 8
restore
overwrite -- sh -c 'instrumented fails 0; exit 4'
run tenspect check run
prints "the new run has the new command's status" 1 "ended with status 4"

# node NUMBER SCRIPT
node() {
    SLURM_JOB_ID=9 SLURM_PROCID=$1 tenspect record -o run --overwrite -- sh -c "$2" 2>"node$1"
}
restore
node 0 'touch ready0; until [ -e go ]; do sleep 0.01; done; instrumented fails 0' &
await ready0
overwrite -- true
refused "another job is refused meanwhile" "still being written"
run tenspect prune run --older-than 0s --incomplete
ok "and so is prune" is_old --exclude=.pending
node 1 'instrumented fails 0'
touch go
wait
ok "a node whose op comes first keeps the other's place" is_new 2
for round in 1 2 3; do
    for number in 0 1 2 3; do
        SLURM_JOB_ID=1$round SLURM_PROCID=$number tenspect record -o run --overwrite -- instrumented fails 0 2>/dev/null &
    done
    wait
    ok "nodes that start together make one run, round $round" is_new 4
done

echo 'void twice(const float *x, float *y) { y[0] = 2 * x[0]; }' >twice.c
restore
program -o run --overwrite --set program.launches.0.entry=slip <<'END'
backend: cpu
tensors: {x: {dtype: f32, shape: [1], fill: ones}, y: {dtype: f32, shape: [1]}}
launches: [{name: twice, kernel: twice.c, args: [{in: x}, {out: y}]}]
END
json "run -o with a kernel that does not compile" 2 'any(.notices[]; contains("still holds the old run"))'
ok "leaves the old run" is_old
run tenspect run program.yaml -o run --overwrite --compile-only
prints "so does --compile-only" 0 "still holds the old run"
for format in "" --tap --json; do
    CUDA_VISIBLE_DEVICES='' run tenspect run program.yaml -o run --overwrite --set program.backend=cuda \
        --set 'program.launches.0.global=[1]' --set 'program.launches.0.local=[1]' --skip-unavailable $format
    prints "and --skip-unavailable $format" 0 "still holds the old run"
done
echo 'source: {path: old, ops: nothing, steps: "9:"}' >none.yaml
run tenspect run none.yaml -o run --overwrite
refused "a source with no op is no success" "still holds the old run"
ok "and the old run is the same" is_old
run tenspect run program.yaml -o run --overwrite
ok "a program that runs replaces it" is_new 1

done_testing
