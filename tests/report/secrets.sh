#!/usr/bin/env bash
# What a page quotes of a program. Each secret here has the word "hush".
source "$(dirname "$0")/../capture/lib.sh"
need_numpy
need_package

# page [FLAGS...]: leaves the JSON of ./run's page in $out, and what the command said in ./said.
page() {
    tenspect report run -o page.html "$@" >said
    unpack page.html
}
unpack() {
    run "$python" -c 'import base64, re, sys, zlib
data = re.search("octet-stream\">([^<]*)", open(sys.argv[1]).read())[1]
print(zlib.decompress(base64.b64decode(data)).split(b"\n")[0].decode())' "$1"
}
# secrets_are TEXT
secrets_are() { [[ $status == 0 && $(grep -o 'hush-[a-z]*' "$out" | sort -u | cut -c6- | xargs) == "$1" ]]; }

cat >script.py <<'END'
import os, sys, numpy as np, tenspect
PASSWORD = "hush-above"
with tenspect.op("a", attrs={"key": 'hush-own\'', "n": 77}) as op: op.output("y", np.array([np.nan]))  # hush-comment
TOKEN = "hush-below"
tenspect.op("b", inputs={"from": [sys.argv[1], {"k": os.environ["KEY"]}]}).end()
with tenspect.op("c"):
    raise ValueError("hush-raised\nhush-further")
END
KEY=hush-environment record -- "$python" script.py hush-argument
page
ok "by default it has no string, comment, argument, variable or exception's text" secrets_are ""
# shellcheck disable=SC2016 # These are no expansions.
json "but the faulty op's own line, numbers, and the exception's type" 0 '(root | .excerptLine == 3 and
    .excerpt == "with tenspect.op(\"…\", attrs={\"…\": '"'…'"', \"…\": 77}) as op: op.output(\"…\", np.array([np.nan]))") and
    any(.texts[]; . == "key\t…\nn\t77\n") and
    any(.findings[]; .message | endswith("ValueError: …"))'
ok "the command says what it holds" grep -q "own source line, without strings and comments" said
page --verbatim
ok "--verbatim has them all" secrets_are "above argument below comment environment further own raised"
ok "and says so" grep -q "no string or comment is left out" said
page --set analyses.html.excerpts=false
ok "without excerpts it says that it has none" grep -q "quotes no source file" said

# A page quotes the file as it is now, so line 3 can be anything.
while IFS='|' read -r description text expected; do
    printf '%b\n' "$text" >script.py
    page
    json "$description" 0 "root.excerpt == \"$expected\" and (tostring | contains(\"hush\") | not)"
done <<'END'
an f-string with its own quotes in a field|\n\nf(f"{d["hush-a"]:{w}} {{hush-b", x)|f(f\"…\", x)
a raw string that holds a quote|\n\nf(r"hush-a\\" hush-b", x)|f(r\"…\", x)
a string that goes on over a line|\nx = "a\\\nhush-a"; y|; y
a long string that ends on the line|x = '''\nit's\nhush-a'''; y|; y
a string that is not closed|\n\nf(x, "hush-a|f(x, \"…\"
a quote in an earlier comment|# it's\n\nf('hush-a', x)|f('…', x)
END

cat >own.py <<'END'
import sys, numpy as np, tenspect
x = np.array([np.nan])
tenspect.record(lambda *args, device: x)({"hush-key": {"hush-inner": 3}}, {"x": x, "hush-beside": 4}, device="hush-device")
tenspect.op("a", attrs={"exception": "hush-user: hush-password", "map": {"hush-map": 77}}).end()
tenspect.op("b", attrs={"exception": "hush-bare"}).end()
sys.exit(1)
END
record -- "$python" own.py
page
ok "keys go too, whatever an argument is called" secrets_are ""
json "but its name and its numbers stay" 0 'any(.texts[] | strings; test("map\t.*77"))'

cat >kernel.c <<'END'
/* hush-head */
void root(const float *x, float *y) { /* hush-block
    hush-second */ const char *key = "hush-string\" hush-escaped", quote = '"'; // hush-line \
    hush-continued
    y[0] = __builtin_sqrtf(x[0]) + 0 * (key[0] + quote + sizeof KEY);
}
END
cat >kernel.py <<'END'
def root(x, y):
    raise KeyError("hush-raised")  # hush-comment
END
cat >root.yaml <<'END'
program:
  backend: cpu
  tensors: {x: {dtype: f32, shape: [1], fill: -1}, y: {dtype: f32, shape: [1]}}
  launches: [{name: root, kernel: kernel.c, options: -DKEY='"hush-option"' -DA=hush-bare -D B=hush-apart -DN=77, args: [{in: x}, {out: y}]}]
END
run tenspect run root.yaml -o run --overwrite
page
ok "a kernel and its options lose their strings and comments" secrets_are ""
json "a macro that is a number stays" 0 'any(.texts[] | strings; contains("-DA=… -D B=… -DN=77"))'
json "and it keeps its code and its lines" 0 'root | .kernelLine == 2 and (.kernel | split("\n")[3] | contains("sqrtf"))'
page --verbatim
ok "unless it is verbatim" secrets_are "apart bare block continued escaped line option second string"
PYTHON=$python run tenspect run root.yaml -o run --overwrite --set program.backend=python \
    --set 'program.launches.0={name: root, kernel: kernel.py, args: [{in: x}, {out: y}]}'
page
ok "a traceback loses its lines of source" secrets_are ""
json "and keeps its places" 0 'root.message | test("KeyError.*\n.*kernel.py\", line 2")'

for file in asserts.c asserts.cu; do
    qualifier=$([[ $file == *.c ]] || echo __global__)
    printf '#include <assert.h>\n%s void root(const float *x, float *y) { assert(x[0] > 0 && "hush-assert"); }\n' \
        "$qualifier" >$file
    rm -r run
    run tenspect run root.yaml -o run --set program.launches.0.kernel=$file --set program.launches.0.options=-O1 \
        --set 'program.launches.0.global=[1]' --set 'program.launches.0.local=[1]'
    page
    json "a failed assertion in $file loses its strings" 0 'root.kind == "crash" and (tostring | contains("hush") | not)'
done
json "and keeps its condition" 0 'root.message | contains("x[0] > 0 && \"…\"")'

printf '#error hush-error\n_Static_assert(0, "hush-static");\n' >kernel.c
run tenspect run root.yaml --set 'analyses=[{plugin: html, output: broken.html}]'
unpack broken.html
json "a compiler's errors keep only their places" 0 'tostring | contains("kernel.c:2") and (contains("hush") | not)'

done_testing
