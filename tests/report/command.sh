#!/usr/bin/env bash
# `tenspect report` and the html analysis, as far as no browser is needed.
source "$(dirname "$0")/../capture/lib.sh"
need_numpy

# holds PAGE DESCRIPTION FILTER: about the JSON at the start of the page's data.
holds() {
    run "$python" -c 'import base64, re, sys, zlib
data = re.search("octet-stream\">([^<]*)", open(sys.argv[1]).read())[1]
print(zlib.decompress(base64.b64decode(data)).split(b"\n")[0].decode())' "$1"
    json "$2" 0 "$3"
}

numpy <<'END'
for side in "good", "bad":
    os.mkdir(side)
    for layer in range(200):
        values = np.full((40, 300), layer + 1, "f4")
        values[7, 9] *= -1 if (side, layer) == ("bad", 77) else 1
        np.save(f"{side}/layer.{layer}.npy", values)
os.mkdir("odd")
for name, values in {"empty": np.zeros((0, 3)), "scalar": np.float32(2), "complex": np.ones(3, "c8"),
        "flags": np.ones(3, bool), "huge": np.array([-1.7e308, 1.7e308]), "long": np.arange(70001),
        "tiny": np.array([0, 5e-324]), "<!-- data -->": np.array([np.nan])}.items():
    np.save(f"odd/{name}.npy", values)
END

run tenspect report good
prints "the page is report.html by default" 0 CLEAN "wrote $(pwd -P)/report.html"
holds report.html "it has every op" '.run.verdict == "clean" and .sheets.ops.length == 200'
ok "it names no other file or host" test "$(grep -cE 'https?:|src=|href="[^d]' report.html)" = 0

run tenspect report bad --reference good -o diff.html --json
json "a fault is reported, and does not fail the command" 0 '.verdict == "failed"'
holds diff.html "the page has the finding and each op's error" \
    'root.op == "layer.77" and root.index == [7, 9] and .sheets.errors.length == 200'

run tenspect report bad --reference good -o thin.html --set analyses.html.max_ops=16
holds thin.html "a thinned page keeps the faulty op, and counts the others" \
    'root.opId == 78 and .sheets.ops.length < 32 and .sheets.ops.length + .run.omittedOps == 200'

run tenspect report odd --reference odd -o odd.html
holds odd.html "odd tensors and names are no trouble" 'root.op == "<!-- data -->" and .run.opCount == 8'

cp report.html before.html
run tenspect report missing
refused "a missing source is refused" missing
ok "and the earlier page is left alone" cmp -s report.html before.html
run tenspect report good --reference missing
refused "so is a missing reference" missing
ok "and no page calls that run clean" cmp -s report.html before.html
run tenspect report good -o nowhere/page.html
refused "a page that has nowhere to go is refused" nowhere/page.html
run tenspect report good --set analyses.html.max_ops=1
refused "max_ops has limits" "max_ops must be from"
for flag in rtol atol ref-rank; do
    run tenspect report bad "--$flag" 0
    refused "--$flag without a reference is refused" "--$flag needs --reference"
done

record --keep all -- instrumented model 4
run tenspect report run --reference run --steps 1:3 --ops '*/log' --ignore a --ignore b
holds report.html "the reference is narrowed too, and the page knows how" \
    '.findings == [] and .run.opCount == 2 and .run.unchecked == 0 and .sheets.errors.length > 0 and
    .selection.steps == "1:3" and .selection.ops == ["*/log"] and .selection.ignore == ["a", "b"]'

echo "analyses: [origin, {plugin: html, output: own.html}]" >own.yaml
record -p own.yaml -- sh -c 'instrumented model 3 1 && instrumented model 3'
mapfile -t pages < <(sed -n 's/^tenspect: note: wrote //p' "$err")
ok "each process says where its page is" test "${#pages[@]}" = 2 -a ! -e own.html
holds "${pages[0]}" "a clean process does not replace a failed one's page" '.run.verdict == "failed"'
holds "${pages[1]}" "and has its own" '.run.verdict == "clean" and (.run.part | startswith("process-"))'
rm -r run

cat >kernels.c <<'END'
#include <math.h>
void root(const float *x, float *y);
void copy(const float *x, float *y) { if (0) root(x, y); y[0] = x[0]; }
void
root(const float *x, float *y)
{
#if 1
    y[0] = sqrtf(x[0]);
#endif
}
int after;
END
cat >root.yaml <<'END'
program:
  backend: cpu
  steps: 50
  tensors: {x: {dtype: f32, shape: [1], fill: -1}, y: {dtype: f32, shape: [1]}}
  launches:
    - {name: copy, kernel: kernels.c, args: [{in: x}, {out: y}]}
    - {name: root, kernel: kernels.c, args: [{in: x}, {out: y}]}
analyses: [{plugin: origin}, {plugin: html, output: live.html, max_ops: 16}]
END
run tenspect run root.yaml -o run
prints "in a pipeline, the verdict decides the status" 1 /live.html
holds live.html "the page quotes the kernel's definition" \
    'root.kernelLine == 4 and (root.kernel | startswith("void\nroot(") and endswith("#endif\n}"))'
# shellcheck disable=SC2016 # This is the pipeline's placeholder.
run tenspect run root.yaml --set 'cases={X: [-1, 1]}' --set 'program.tensors.x.fill="${X}"'
prints "each case has a page" 1 /live-case-1.html /live-case-2.html
holds live-case-1.html "a clean case does not replace a failed one's" \
    '.run.verdict == "failed" and .run.caseName == "X=-1"'
holds live-case-2.html "and has its own" '.run.verdict == "clean" and .run.part == "case-2"'
rm kernels.c
run tenspect report run -o stored.html
holds stored.html "a stored run has the kernel as it ran" 'root.kernel | contains("sqrtf")'
run tenspect report run -o private.html --set analyses.html.excerpts=false
holds private.html "excerpts: false leaves source code out" 'root.op == "root" and root.kernel == null'

plugin source-script <"$TENSPECT_SOURCE/tests/scripts/source-script.c"
printf '%s\n' "op a" "allocate gpu0/l1 id=1 bytes=8" "release gpu0 id=1" >kindless.script
run tenspect report kindless.script -o kindless.html
holds kindless.html "a release need not repeat the kind" '.sheets.pools.length == 1 and .sheets.points.length == 2'
done_testing
