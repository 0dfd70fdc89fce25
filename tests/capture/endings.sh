#!/usr/bin/env bash
# A program or a recorded command that fails leaves one gap, which every form of output names.
source "$(dirname "$0")/lib.sh"

# one_gap DESCRIPTION REASON STATUS [RUN]
one_gap() {
    run tenspect check "${4:-run}" --json
    json "$1" 1 ".verdict == \"incomplete\" and [.findings[].details | [.reason, .status]] == [[\"$2\", $3]]"
}
first_line_is() { [[ $(head -n 1 "$out") == "$1"* ]]; }

cause="the process exited with status 3 after done, step 0; mend that"
record -- instrumented fails 3
says "record names the failure, and passes its status on" 3 "INCOMPLETE: $cause"
one_gap "it is one gap, though the command failed too" exit 3
run tenspect check run
ok "the first line has the cause and the remedy" first_line_is "INCOMPLETE: $cause"
ok "and nothing repeats it" test "$(grep -c 'status 3' "$out")" = 1
run tenspect check run --tap
prints "TAP names it" 0 "not ok 1 - run: incomplete: $cause"
run tenspect report run
prints "and so does report" 0 "INCOMPLETE: $cause"
run tenspect check run --ignore "done" --ignore x --json
json "it cannot be ignored" 1 '.verdict == "incomplete" and .findings[0].kind == "incomplete"'
mv run failed

record -- instrumented fails 0
says "a program that ends well is clean" 0 "clean, 2 tensors"
mv run passed
# shellcheck disable=SC2016 # This is the pipeline's placeholder.
printf '%s\n' 'cases: {RUN: [passed, failed]}' 'source: "${RUN}"' >cases.yaml
run tenspect run cases.yaml
ok "cases name the gap" first_line_is "INCOMPLETE: 1 of 2 cases passed; in case 2, $cause"
ok "and call it no failure" test "$(grep -c FAILED "$out")" = 0
run tenspect run cases.yaml --tap
prints "also in TAP" 0 "not ok 2 - RUN=failed: incomplete: $cause"

rm -rf run
run env TENSPECT_RUN=run instrumented fails 3
one_gap "a program that fails without record" exit 3
record -- sh -c 'instrumented fails 3; true'
one_gap "or in a script that goes on" exit 3
record -- instrumented die kill
one_gap "a killed one" exit null
echo 'analyses: [origin, {plugin: jsonl, output: live.jsonl}]' >live.yaml
record -p live.yaml -- instrumented fails 3
ok "the analyses in the program hear of it" grep -q "exited with status 3" live.jsonl

record -- sh -c 'instrumented fails 0; exit 4'
says "a script that fails after its program" 4 "INCOMPLETE: the recorded command ended with status 4"
one_gap "is a gap" command 4
tar -czf run.tar.gz run
one_gap "also in an archive" command 4 run.tar.gz
run tenspect diff passed run
prints "and in diff" 1 "INCOMPLETE: the recorded command"
# shellcheck disable=SC2016 # The script's shell expands these.
{
    record -- sh -c 'instrumented fails 0; kill -KILL $$'
    one_gap "a script that is killed" command 137
    record -- sh -c 'instrumented fails 0; kill -KILL $PPID' 2>/dev/null
    one_gap "a record that is killed" command null
}
record -- sh -c 'instrumented fails 0 && tenspect check run'
prints "a script may check its own run" 0 CLEAN "still running"

rm -rf run
for node in 0 1; do
    run env SLURM_JOB_ID=7 SLURM_PROCID=$node tenspect record -o run -- sh -c "instrumented fails 0; exit $((1 - node))"
done
one_gap "a command that failed on another node" command 1

run tenspect record -o passed --append -- sh -c 'exit 2'
says "a command that appends nothing" 2 "nothing was captured"
run tenspect check passed
prints "does not spoil the run" 0 CLEAN
run tenspect record -o passed --append -- sh -c 'instrumented fails 0; exit 2'
one_gap "one that appends and then fails does" command 2 passed

done_testing
