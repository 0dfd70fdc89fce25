#!/usr/bin/env bash
# What a run keeps, its budget, its folder, and runs that are packed.
source "$(dirname "$0")/lib.sh"

kibibytes() { du -sk "$1" | cut -f1; }
# value NAME INDEX FLAGS...
value() { tenspect show run "$1[$2]" --json "${@:3}" | jq -r '.tensors[0].values[0]'; }

record -- instrumented large 3 1
ok "an input that is overwritten in place is kept as it was" test \
    "$(value x 7 --step 1 --direction input) $(value x 7 --step 1 --direction output)" = "0 nan"
record -- instrumented large 1 0 33
says "one too large to copy is said to be lost" 0 "raise store.copy_limit"
events run "and is not stored with the wrong values" 'of("tensor") | map(.has_values) == [true, false, true]'

record --keep all -- instrumented large 4
ok "equal contents are stored once" test "$(cat run/*/values-* | wc -c)" = $(((8 * 1024 + 256) * 1024))

record --keep all --budget 8M -- instrumented large 1000 900
ok "1,000 steps of 2 MiB stay within 8 MiB" test "$(kibibytes run)" -le 8192
# shellcheck disable=SC2016 # This is jq's variable.
events run "with every summary, and values for the fault, the step before it and the last" 'of("tensor") | length == 3000 and
    all(.stats != null) and ([.[] | select(.name == "x" and .has_values) | .step] as $steps |
    ($steps | map(select(. == 900)) | length) == 2 and ($steps | index(899) and index(999) and min >= 899))'
ok "which are the right ones" test "$(value x 0 --step 900 --direction input) $(value w 2 --step 999)" = "900 3"
run tenspect check run --json
json "the run says what was dropped, and that is no damage" 1 '(.findings | length) == 1 and root.step == 900 and any(.notices[]; test("values of [0-9]+ tensors.*dropped"))'
record --keep all --budget 1 -- instrumented large 3 1
run tenspect check run --json
json "with no room at all, summaries stay" 1 '.checked == 9 and any(.notices[]; contains("no room for the values"))'

record --keep all --last-steps 3 -- instrumented large 50
events run "--last-steps" 'of("tensor") | ([.[].step] | unique) == [47, 48, 49] and all(.has_values)'
ok "frees the rest" test "$(kibibytes run)" -le 9000
run tenspect check run
prints "and says so" 0 CLEAN "steps before 47 were dropped"
rm run/*/log-000048.tsp
run tenspect check run
prints "a log that is missing besides is damage" 1 "log-000048.tsp is missing"
record --last-steps 3 -- instrumented model 50 10
run tenspect check run --json
json "the step of a fault stays" 1 'root.step == 10 and .checked == 32 and all(.findings[]; .kind == "nonfinite")'

record --keep all -- instrumented large 2 1
cp -r run before
run tenspect record -o run -- instrumented model
refused "a run is not overwritten unasked" "holds a run already" --overwrite
run env TENSPECT_RUN=run instrumented model
says "nor by a program, which adds to it and says so" 0 "holds an earlier capture"
ok "so the old one is whole" test -z "$(diff -r before run | grep -v '^Only in run')"
run tenspect record -o run --overwrite -- ./typo
ok "a command that is not there overwrites nothing" test "$status $(find run -name index.tsp | wc -l)" = "127 2"
echo mine >run/notes.txt
run tenspect record -o run --overwrite -- instrumented model 1
ok "--overwrite replaces it, and only it" test "$status $(find run -name index.tsp | wc -l) $(cat run/notes.txt)" = "0 1 mine"
run tenspect record -o run --append --first-step 1 -- instrumented model 1
events run "--append" '[of("op")[].step] | unique == [0, 1]'
mkdir mine && touch mine/thesis.tex
run tenspect record -o mine --overwrite -- instrumented model
refused "another folder is left alone" "is not a run"

rm -rf run
for node in 0 1; do
    run env SLURM_JOB_ID=41 SLURM_PROCID=$node tenspect record -o run -- instrumented model 1
done
events run "the nodes of one job share a folder" '[of("op")[].rank] | unique == [0, 1]'
run env SLURM_JOB_ID=42 SLURM_PROCID=2 tenspect record -o run -- instrumented model 1
refused "and those of another do not" "holds a run already"

mkdir -p packs/deep
cp -r before packs/deep/run
tar -C packs -czf run.tar.gz deep/run
tar -C before -cf flat.tar .
tenspect ls before --json >expected
archives=(run.tar.gz flat.tar)
if python3 -m zipfile -c run.zip packs/deep/run; then archives+=(run.zip); fi
for archive in "${archives[@]}"; do
    run tenspect ls "$archive" --json
    ok "$archive opens as its folder does" cmp -s expected "$out"
    run tenspect diff before "$archive"
    prints "with the same values" 0 "CLEAN"
done
head -c -150 run.tar.gz >cut.tar.gz
run tenspect check cut.tar.gz
ok "an archive that was cut short does not pass" test "$status" != 0 -a "$(cat "$out" "$err" | grep -c cut.tar.gz)" -gt 0
cp -r before packs/other
tar -czf two.tar.gz packs
run tenspect check two.tar.gz
refused "one with two runs is refused" "more than one run"
run tenspect check before/rank0-*
prints "one shard opens alone" 1 "FAILED: update"

mkdir old
for name in b a; do tenspect record -o old/$name -- instrumented model; done >/dev/null 2>&1
tenspect record -o old/died -- instrumented die kill >/dev/null 2>&1
tenspect record -o old/new -- instrumented model 2 1 >/dev/null 2>&1
mkdir old/other && ln -s ../before old/link
run tenspect runs old --json
json "runs lists them, newest last" 0 '[.runs[] | [.path, .state, .ops, .errors]] == [["old/b", "finished", 12, 0],
    ["old/a", "finished", 12, 0], ["old/died", "incomplete", null, null], ["old/new", "finished", 8, 1]]'
ok "--latest" test "$(tenspect runs old --latest)" = old/new
run tenspect runs mine --latest
refused "is an error with none" "holds no runs"
echo mine >old/a/notes.txt
find old/{a,b,died,other} before -exec touch -d '10 days ago' {} +
run tenspect prune old --older-than 7d --dry-run
ok "prune --dry-run" test "$(cut -d' ' -f1-3 "$out" | xargs) $(tenspect runs old | wc -l)" = "would delete old/b would delete old/a 5"
run tenspect prune old --older-than 7d
ok "prune deletes only old, finished runs" test "$(echo old/*) $(echo old/a/*) $(find before -name index.tsp | wc -l)" = \
    "old/a old/died old/link old/new old/other old/a/notes.txt 1"
run tenspect prune old --older-than 7d --incomplete
ok "unless it is told" test ! -e old/died
run tenspect prune old --older-than 7
refused "an age needs its unit" 7d

echo 'void half(const float *x, float *y) { for (int i = 0; i < 32; i++) y[i] = x[i]; }' >half.c
program -o stored <<'END'
backend: cpu
tensors: {x: {dtype: f32, shape: [64], fill: normal}, y: {dtype: f32, shape: [64]}}
launches: [{name: half, kernel: half.c, args: [{in: x}, {out: y}]}]
END
run tenspect run program.yaml -o stored
refused "run -o does not overwrite either" "holds a run already"
plugin analysis-quitter <<'END'
#include <tenspect/plugin.h>
static int event(const TspHost *host, void *state, const TspEvent *e) { return e->tensor ? host->fail(host, "enough") : 0; }
TSP_ANALYSIS(.name = "quitter", .event = event);
END
run tenspect run program.yaml -o broken --set 'analyses=[quitter]'
run tenspect check broken
prints "a run that broke off is not clean" 1 INCOMPLETE enough
run tenspect run program.yaml -o stored --overwrite --json
jq '[.findings[] | [.kind, .severity, .op, .index]] | sort' "$out" >expected
run tenspect check stored --json
json "a stored program has the findings that it had" 1 "([.findings[] | [.kind, .severity, .op, .index]] | sort) == $(cat expected) and root.kind == \"unwritten\""
events stored "with all values, its device and its source" '(of("tensor") | all(.has_values)) and (of("device") | length) == 1 and any(of("artifact")[]; .kind == "source")'

done_testing
