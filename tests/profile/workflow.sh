#!/usr/bin/env bash
# The working directory of a profile, as AWS Neuron lays it out.
source "$(dirname "$0")/../lib.sh"

cat >add.c <<'END'
#include <stdio.h>
void add(const float *x, float *y) { puts("it ran"); y[0] = x[0] + 1; }
void crash(const float *x, float *y) { *(volatile int *)0 = 0; }
END
echo 'void add(const float *x, float *y) { const volatile char *name = "plain version"; y[0] = x[0] + (*name > 0); }' >plain.c
cat >add.yaml <<'END'
program:
  backend: cpu
  steps: 20
  tensors: {x: {dtype: f32, shape: [1], fill: ones}, y: {dtype: f32, shape: [1]}}
  launches: [{name: add, kernel: {cpu: add.c, reference: plain.c}, args: [{in: x}, {out: y}]}]
analyses:
  - {plugin: profile, working_directory: deep/out, save_trace_name: profile-custom.ntff, profile_nth: 10}
END

# again SETTING...: settings with no dot are the profile's.
again() {
    local settings=() setting
    for setting; do
        [[ ${setting%%=*} == *.* ]] || setting=analyses.0.$setting
        settings+=(--set "$setting")
    done
    run tenspect run add.yaml "${settings[@]}"
}
anew() {
    rm -rf deep
    again "$@"
}
# holds DESCRIPTION FILE...
holds() {
    ok "$1" test "$status:$(find deep/out -type f -printf '%P\n' | sort | xargs)" = "0:${*:2}"
}

anew
holds "every tenth of 20 executions is traced" file.neff json_reports/profile-custom_exec_{10,20}.json \
    profile-custom_exec_{10,20}.ntff
ok "the binary is the backend's" grep -qaP '^\x7fELF' deep/out/file.neff
run cat deep/out/profile-custom_exec_10.ntff
json "execution 10 is step 9, and alone in its trace" 0 \
    '[.traceEvents[] | select(.ph == "X") | .args.step] | unique == [9]'
run cat deep/out/json_reports/profile-custom_exec_20.json
json "so is each in its report" 0 '.execution == 20 and (.ops | map([.op, .count, .bytes])) == [["add", 1, 8]]'

before=$(cksum deep/out/*.n*)
again
refused "existing artifacts are refused" "exists already; to replace it, set 'overwrite'"
ok "before anything runs" test "$(grep -c 'it ran' "$err"):$(cksum deep/out/*.n*)" = "0:$before"
again overwrite=true program.launches.add.entry=absent
ok "a kernel that does not compile replaces nothing" test "$status:$(cksum deep/out/*.n*)" = "2:$before"

echo mine | tee deep/out/{notes.txt,profile-custom_exec_5.ntff,json_reports/mine.json} >/dev/null
again overwrite=true profile_nth=15
holds "overwrite replaces our files, and no others" file.neff json_reports/mine.json \
    json_reports/profile-custom_exec_15.json notes.txt profile-custom_exec_{15,5}.ntff

anew program.steps=2 profile_nth=1 save_neff_name=add.so
holds "execution 1 has no suffix" add.so json_reports/profile-custom{,_exec_2}.json profile-custom{,_exec_2}.ntff
anew program.steps=3 save_binary_name=add.so save_trace_name=../up/trace.json
holds "with fewer executions it runs on to the nth, and a trace stays in the folder" add.so \
    json_reports/trace_exec_10.json trace_exec_10.json
anew program.reference=cpu analyses.1=compare program.steps=10
holds "a reference adds no binary" file.neff json_reports/profile-custom_exec_10.json profile-custom_exec_10.ntff
ok "nor replaces the backend's" grep -qa 'it ran' deep/out/file.neff

anew program.launches.add.entry=crash
prints "a crash is the finding" 1 "crash in add" "execution 10 was not reached"
anew profile_nth=0
refused "profile_nth counts from 1" "profile_nth must be from 1"
anew save_neff_name=../add.so
refused "a binary cannot leave the folder" "cannot name a file"
anew save_neff_name=a save_binary_name=b
refused "the two spellings must agree" "are one option"
anew save_neff_name=profile-custom_exec_10.ntff
refused "a binary cannot take a trace's name" "the same name"
anew working_directory=add.c
refused "a file is no folder" "add.c" "Not a directory"
anew working_directory=null
refused "names need a folder" "needs 'working_directory'"

run tenspect run add.yaml --set 'analyses=[profile]' -o stored --json
json "compilation and the first call are apart" 0 \
    '.time[0].compile_ns > 0 and (.ops[0].device | .count == 20 and .steady_count == 19)'
jq .ops "$out" >live.json
run tenspect profile stored --json
json "the stored run gives the same profile" 0 ".ops == $(cat live.json) and .memory[0].peak_bytes == 8"
run tenspect run add.yaml --set 'analyses=[profile]' --set program.warmup=2 --json
json "after a warm-up no call is a first one" 0 '.ops[0].device | .steady_count == 20 and .first_ns == null'

done_testing
