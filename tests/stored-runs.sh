#!/usr/bin/env bash
# What later commands make of a run that went wrong, and that none destroys a run that it reads.
source "$(dirname "$0")/capture/lib.sh"

cat >kernels.c <<'END'
void first(const float *x, float *y) { for (int i = 0; i < 8; i++) y[i] = FACTOR * x[i]; }
void second(const float *y, float *z) { for (int i = 0; i < 8; i++) (CRASH ? (volatile float *)8 : z)[i] = y[i]; }
END
cat >two.yaml <<'END'
program:
  backend: cpu
  reference: cpu
  steps: 2
  tensors: {x: &t {dtype: f32, shape: [8], fill: normal}, y: *t, z: *t}
  launches:
    - {name: first, kernel: kernels.c, options: &right -DFACTOR=1 -DCRASH=0, args: [{in: x}, {out: y}]}
    - {name: second, kernel: kernels.c, options: *right, args: [{in: y}, {out: z}]}
END
# wrong LAUNCH OPTIONS [ARGUMENTS...]
wrong() {
    run tenspect run two.yaml --set "program.launches.$1.options={cpu: $2, reference: -DFACTOR=1 -DCRASH=0}" "${@:3}"
}
tenspect run two.yaml -o good >/dev/null
wrong second '-DFACTOR=1 -DCRASH=1' -o crashed
wrong first '-DFACTOR=2 -DCRASH=0' -o scaled

unfinished='.verdict == "incomplete" and any(.findings[]; .kind == "incomplete" and (.message | contains("SIGSEGV")))'
run tenspect diff good crashed --json
json "a run whose kernel crashed is no pass in diff" 1 "$unfinished"
run tenspect diff crashed good --json
json "nor as the reference" 1 "$unfinished"
run tenspect diff good crashed --require-paired
prints "what it lacks is no fault of the reference" 1 "FAILED: second is the first"
run tenspect check crashed --ignore second --json
json "and the crash cannot be ignored" 1 'root.kind == "crash"'

run tenspect check scaled --json
json "a stored mismatch is an error" 1 'root.op == "first"'
for flag in --ignore=first --ignore=y --ops=second; do
    run tenspect check scaled $flag --json
    json "but only a note with $flag" 0 'any(notes[]; .op == "first" and .kind == "mismatch")'
done
run tenspect check scaled --ignore second --json
json "unless that is for another op" 1 'root.op == "first"'
echo 'analyses: [list]' >list.yaml
run tenspect check scaled -p list.yaml --ignore first
prints "--ignore needs no particular analysis" 0 CLEAN

wrong first '-DFACTOR=2 -DCRASH=0' --set analyses.compare.rtol=2 --set analyses.origin.ignore=x --json
json "--set reaches the default analyses" 0 '.unchecked == 2'
run tenspect run two.yaml --set analyses.compar.rtol=2
refused "and knows their names" "did you mean 'compare'"

cat >steps.c <<'END'
#include <stdlib.h>
#include <tenspect/capture.h>
int main(int count, char **words) {
    for (int i = 0; i < atoi(words[1]); i++) {
        TspOp *op = tsp_op_begin("op");
        tsp_op_output(op, "i", &(TspView){.data = &i, .dtype = TSP_I32});
        tsp_op_end(op);
    }
    return atoi(words[2]);
}
END
# shellcheck source=releases/lib.sh
source "$TENSPECT_SOURCE/tests/releases/lib.sh"
build_program steps.c "$TENSPECT_SOURCE/include"
for ending in "3 0" "3 1" "2 0" "2 1"; do
    # shellcheck disable=SC2086 # These are two arguments.
    tenspect record -o "ends-${ending/ /-}" --keep all -- ./program $ending 2>/dev/null
done
exits='[.findings[] | select(.kind == "incomplete")]'
run tenspect diff ends-3-0 ends-2-1 --json
json "a program that failed before its last op is no pass" 1 "$exits | length == 1"
run tenspect diff ends-2-1 ends-3-0 --json
json "nor is such a reference" 1 "$exits | length == 1 and (.[0].message | contains(\"ends-2-1\"))"
run tenspect diff ends-3-0 ends-3-1 --json
json "nor one that failed after it" 1 "$exits | length == 1"
run tenspect diff ends-3-0 ends-2-0 --json
json "but a shorter program lacks the reference's result" 1 '[.findings[].details | .reason // .only_in] == ["unpaired", "reference"]'

cp -r good before
ln -s good link
# spares DESCRIPTION COMMAND...
spares() {
    run "${@:2}"
    refused "$1 is not overwritten" "is being read"
    ok "and is whole" diff -r before good
}
echo 'source: link' >again.yaml
spares "a source" tenspect run again.yaml -o good --overwrite
spares "the run around one" tenspect run again.yaml --set "source=$(echo good/rank*)" -o good --overwrite
spares "a reference" tenspect run two.yaml --set analyses.compare.reference=good -o good --overwrite
echo 'analyses: [{plugin: compare, reference: good}]' >live.yaml
spares "a recorded program's reference" tenspect record -o good --overwrite -p live.yaml -- ./program 3 0

run tenspect run two.yaml --set program.launches.first.entry=slip -o retried
refused "a program that does not compile" "no function 'slip'"
run tenspect run two.yaml -o retried
prints "leaves no run in the way of the next try" 0 CLEAN

done_testing
