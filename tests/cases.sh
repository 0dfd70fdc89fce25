#!/usr/bin/env bash
# `cases`, `expect` and --compile-only.
source "$(dirname "$0")/lib.sh"
need_numpy

echo 'void scale(const float *x, float *y, int n, float by) { for (int i = 0; i < n; i++) y[i] = x[i] * (n == 5 ? 1 : by); }' >k.c
# sweep CASES [FLAGS...]
sweep() {
    cat >sweep.yaml <<END
cases: $1
program:
  backend: cpu
  tensors:
    x: {dtype: f32, shape: [\${N}], fill: 1}
    y: {dtype: f32, shape: [\${N}], expect: "threes-\${N}.npy"}
  launches:
    - {name: scale, kernel: k.c, args: [{in: x}, {out: y}, {i32: \${N}}, {f32: \${max(cdiv(7, 3), 2)}}]}
END
    run tenspect run sweep.yaml "${@:2}"
}
numpy <<'END'
for n in (4, 5, 6): np.save(f"threes-{n}", np.full(n, 3.0))
np.save("nines", np.full((1, 4), 9, "f4"))
END

sweep '[{N: 4}, {N: 5}, {N: 6, name: "big # TODO"}]' --tap
ok "one TAP line for each case" test "$status $(grep -v '^#' "$out")" = '0 1..3
ok 1 - N=4: 2 tensors checked
not ok 2 - N=5: mismatch in scale, step 0
ok 3 - big \x23 TODO: 2 tensors checked'
sweep '{N: [4, 5, 5]}' --json
json "JSON has the cases, and each finding its own id and its case" 1 \
    '(.cases | map(.verdict)) == ["clean", "failed", "failed"] and .checked == 6 and
     (errors | map([.id, .details.case])) == [[1, 2], [2, 3]] and (root.message | test("threes-5.npy"))'
sweep '{N: [4, 5], M: [a, b]}'
prints "people get a table of all combinations, and the first failure in full" 1 "2 of 4 cases passed" "case 3: N=5 M=a" "0.333333 x"
sweep '{N: [4, 5]}' --set 'analyses=[compare, {plugin: csv, output: out.csv}]'
ok "each case writes its own files" test "$(grep -c '\[4\]' out-case-1.csv) $(grep -c '\[5\]' out-case-2.csv)" = "2 2"
sweep '{N: [4, 5]}' --set "analyses=[compare, {plugin: csv, output: 'own-\${case}.csv'}, {plugin: npy, output: arrays/}]"
ok "under the name that it was given, or in its folder" test -s own-1.csv -a -s own-2.csv -a -d arrays/case-2
sweep '{N: [4, 5]}' --case 1 --json
json "--case runs one" 0 '.cases | length == 1'
iconv -t UTF-16 <(sed 's/$/\r/' sweep.yaml) >windows.yaml
run tenspect run windows.yaml --case 2 --json
json "also from UTF-16 with CRLF" 1 'root.details.case == 2'
sweep '{N: [4, 5]}' --case 3
refused "a case that is not there" "at most 2"
sweep '[]'
refused "no cases" "nothing would be checked"
sweep '[{M: 4}, {N: 5}, {N: 4}]' --tap
prints "a case that cannot run does not stop the others" 2 "not ok 1" "sweep.yaml:5:29: \${N}: this case has no 'N'" "ok 3"
sweep '[{N: 4, B: cpu}, {N: 4, B: {plugin: cpu, compiler: no-cc}}]' --set "program.backend=\${B}" --skip-unavailable --tap
prints "an unavailable case is skipped" 0 "ok 1" "ok 2 # SKIP"
sweep '[{N: 5, B: cpu}, {N: 4, B: {plugin: cpu, compiler: no-cc}}]' --set "program.backend=\${B}" --skip-unavailable
ok "which does not hide another's failure" test "$status" = 1 -a ! -s "$err"
for bad in "N +:is missing" "N / 0:not a finite" "root(N):unknown function" "N N:expected an operator" "$(printf '(%.0s' {1..99}):nested"; do
    sweep '[{N: 4}]' --set "program.steps=\${${bad%:*}}"
    refused "a bad expression: ${bad#*:}" "${bad#*:}"
done
sweep "[{N: 4, L: $(printf '%020000d' 0)}]" --set "program.launches.0.name=$(printf "\${L}%.0s" {1..1000})"
refused "a text that grows too long is not left half filled in" "over 16 MiB once it is filled in"
sweep '[{N: 4}]' --json --set 'analyses=[compare, list]' --set program.launches.0.entry=scale \
    --set "program.launches.0.name=\$\${N} \${-N + 2 * (7 // 2) - 7 % 4} \${N / 8} \${case}"
json "arithmetic, the case's number and a literal" 0 ".tensors[0] | .op == \"\${N} -1 0.5 1\" and .case == 1"
sweep '{N: [4, 6]}' -o runs
run tenspect ls runs/case-2 --json
json "each case is stored as a run of its own" 0 'tensor("y").shape == [6]'
sweep '{N: [4, 5]}' --compile-only
prints "--compile-only runs nothing" 0 "COMPILED: 2 of 2"

golden() {
    program "$@" <<END
backend: cpu
steps: 2
tensors:
  x: {dtype: f32, shape: [4], fill: 1, expect: nines.npy}
  y: {dtype: f32, shape: [4]}
launches:
  - {name: first, kernel: k.c, entry: scale, args: [{in: x}, {out: y}, {i32: 4}, {f32: 3}]}
  - {name: second, kernel: k.c, entry: scale, args: [{in: y}, {out: x}, {i32: 4}, {f32: 1}]}
END
}
golden
json "expect is for the end of the last step" 0 '.findings == []'
golden --set program.steps=1
json "and a difference is on the last launch that wrote" 1 'root | .op == "second" and .kind == "mismatch" and .details.basis == "expected"'
golden --set program.steps=1 --set program.reference=cpu
json "also where the reference agrees" 1 'root.details.basis == "expected"'
echo 'void scale(const float *x, float *y, int n, float by) { while (n--) y[n] = x[n] * 4; }' >wrong.c
golden --set program.reference=cpu --set 'program.launches.0.kernel={cpu: wrong.c, reference: k.c}'
json "an earlier fault explains it" 1 'errors | map(.op) | unique == ["first"]'
golden --set 'analyses=[origin]'
refused "expect with nothing to check it" "no analysis compared"
golden --set program.launches.1.args.1.out=y
refused "expect on a tensor that nothing writes" "no launch writes it"
golden --set program.tensors.x.expect=threes-5.npy
refused "a file of another shape" "has the shape [5], and tensor 'x' has [4]"
golden --set program.tensors.x.expect=absent.npy
refused "a missing file" "absent.npy"
golden --case 1
refused "--case without cases" "has no 'cases'"

plugin analysis-stop <<'END'
#include <tenspect/plugin.h>
static int see(const TspHost *host, void *state, const TspEvent *event) {
    TspFinding finding = {.kind = "acme.stop", .message = "stop", .op = event->op, .flags = TSP_FINDING_STOP};
    return event->type != TSP_EVENT_OP_BEGIN || host->report(host, &finding) != 0 ? 0 : -1;
}
TSP_ANALYSIS(.name = "stop", .summary = "", .event = see);
END
golden --set program.tensors.x.expect=null --set 'analyses=[stop, list]'
json "a finding that says stop lets its launch end, and runs no other" 1 '.tensors | map(.op) == ["first", "first"]'

if command -v c++ >/dev/null; then
    export PYTHON=$python
    example=$TENSPECT_SOURCE/etc/examples/attention/attention.yaml
    run tenspect run "$example" --json
    json "the attention example fails on its odd shapes, and only there" 1 \
        '.cases | length == 20 and all((.verdict == "failed") == (.name | test("^S=[0-9]*[13579] ")))'
    run tenspect run "$example" --json --case 16 --set program.launches.attention.options=-DFIXED
    json "and passes once it is fixed" 0 '.cases[0].name == "S=197 D=64" and .findings == []'
fi

done_testing
