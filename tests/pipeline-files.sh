#!/usr/bin/env bash
# Pipeline files: as people save them, and with their mistakes.
source "$(dirname "$0")/lib.sh"
mkdir project
cp "$TENSPECT_SOURCE/tests/kernels/suite.c" project
cat >project/good.yaml <<'END'
# A comment, café.
program:
  backend: cpu
  tensors:
    x: &vector {dtype: f32, shape: [1_000], fill: 1e-3}
    fc.y: {<<: *vector, fill: null}
  launches:
    - name: copy  # another comment
      kernel: suite.c
      args: [{in: x}, {out: fc.y}, {i32: 1e3}]
analyses:
  - plugin: list
END

reads_well() {
    run tenspect run "project/$2" --json
    json "$1" 0 'tensor("fc.y") | .shape == [1000] and (.stats.max | near(0.001))'
}
reads_well "comments, anchors, merges and 1e-3, with paths relative to the file" good.yaml
sed 's/$/\r/' project/good.yaml >project/crlf.yaml
reads_well "CRLF" crlf.yaml
printf '\xEF\xBB\xBF' | cat - project/crlf.yaml >project/bom.yaml
reads_well "a byte-order mark" bom.yaml
iconv -f UTF-8 -t UTF-16 project/crlf.yaml >project/utf16.yaml
reads_well "UTF-16" utf16.yaml
iconv -f UTF-8 -t WINDOWS-1252 project/good.yaml >project/ansi.yaml
reads_well "Windows-1252 in a comment" ansi.yaml
printf -- '---\n%s\n...\n---\n' "$(cat project/good.yaml)" >project/marked.yaml
reads_well "document markers" marked.yaml

# mistake DESCRIPTION SED-SCRIPT TEXT...
mistake() {
    sed "$2" project/good.yaml >project/bad.yaml
    run tenspect run project/bad.yaml
    refused "$1" "${@:3}"
}
mistake "an unknown key, with a suggestion" 's/kernel:/kernal:/' "project/bad.yaml:9:7: " "did you mean 'kernel'?"
mistake "one at the top" 's/^analyses/analysis/' "bad.yaml:11:1: " "did you mean 'analyses'?"
mistake "one among a plugin's options" 's/plugin: list/{plugin: origin, ignroe: x}/' "bad.yaml:12:22: " "'ignore'?"
mistake "a word for a number" 's/backend: cpu/&\n  steps: many/' "bad.yaml:4:10: " "whole number, not 'many'"
mistake "zero steps" 's/backend: cpu/&\n  steps: 0/' "bad.yaml:4:10: " "at least 1"
mistake "a number for a list" 's/\[1_000\]/7/' "bad.yaml:5:36: " "must be a list"
mistake "a duplicate key" 's/backend: cpu/&\n  backend: cpu/' "bad.yaml:4:3: " "duplicate key 'backend'" "line 3"
mistake "an unknown tensor" 's/out: fc.y/out: fc_y/' "bad.yaml:10:29: " "unknown tensor 'fc_y'; did you mean 'fc.y'?"
mistake "an unknown analysis" 's/plugin: list/plugin: lsit/' "bad.yaml:12:13: " "did you mean 'list'?"
mistake "an unknown backend" 's/backend: cpu/backend: cpus/' "bad.yaml:3:12: " "did you mean 'cpu'?"
mistake "an unknown dtype" 's/f32/f33/' "bad.yaml:5:24: " "unknown dtype 'f33'"
mistake "an unknown fill" 's/1e-3/nromal/' "did you mean 'normal'?"
mistake "an unknown kind of argument" 's/{in: x}/{inn: x}/' "bad.yaml:10:15: " "did you mean 'in'?"
mistake "a scalar out of range" 's/1e3/3e9/' "bad.yaml:10:42: " "at most 2147483647"
mistake "a missing kernel file" 's/suite.c/absent.c/' "bad.yaml:9:15: " "absent.c: No such file"
mistake "no kernel for the backend" 's/suite.c/{opencl: suite.c}/' "no kernel for cpu"
mistake "a misspelt backend in options" 's/kernel: suite.c/&\n      options: {cpuu: -O0}/' "did you mean 'cpu'?"
mistake "or beside the right one" 's/suite.c/{cpu: suite.c, refrence: suite.c}/' "did you mean 'reference'?"
mistake "bad syntax" 's/{i32: 1e3}]/{i32: 1e3}/' "bad.yaml:11:" "from line 10"
mistake "a tab" 's/^  backend/\tbackend/' "bad.yaml:3:1: " "not tabs"
mistake "a no-break space" $'s/backend: /backend:\xC2\xA0/' "line 3 has a no-break space"
mistake "Windows-1252 in a name" 's/fc/f\xe9/' "bad.yaml:" "save the file as UTF-8"
mistake "an unknown alias" 's/\*vector/*vectr/' "bad.yaml:6:16: " "&vectr"
mistake "an alias inside its own anchor" 's/\[1_000\]/*vector/' "&vector"
mistake "both source and program" '1s/.*/source: x.npy/' "not both"
mistake "compare with no reference" 's/plugin: list/plugin: compare/' "bad.yaml:12:5: " "nothing to compare with"
mistake "an empty file" 'd' "bad.yaml:1:1: " "empty"
# shellcheck disable=SC2016 # That is sed's last line.
mistake "a second document" '$s/$/\n---\nsource: x/' "bad.yaml:14:1: " "second YAML document"

sed -e 's/copy  #.*/chatter/; s/args: .*/args: [{inout: x}]\n    - {name: copy, kernel: suite.c, args: []}/' project/good.yaml >project/late.yaml
run tenspect run project/late.yaml
refused "a mistake in the last launch" "late.yaml:11:"
ok "stops the first from running" test "$(grep -c hello "$err")" = 0

{
    echo 'a0: &a0 [x, x, x, x, x, x, x, x, x]'
    for i in {1..30}; do echo "a$i: &a$i [$(printf "*a$((i - 1)), %.0s" {1..9})]"; done
} >bomb.yaml
run tenspect run bomb.yaml
refused "an alias bomb" "bomb.yaml:7:5: " "aliases are expanded"
head -c 100000 /dev/zero | tr '\0' '[' >deep.yaml
run tenspect run deep.yaml
refused "deep nesting" "deep.yaml:1:" "nested more than 64"
run tenspect run /dev/zero
refused "an endless file" "at most 16 MiB"
run tenspect run absent.yaml
refused "a missing file" "absent.yaml: No such file"
run tenspect run project
refused "a folder" "project: Is a directory"

set_in() { run tenspect run project/good.yaml --json "$@"; }
set_in --set program.tensors.x.fill=2 --set 'program.tensors.fc\.y.shape=[2, 500]'
json "--set changes values, and not what an alias shares with them" 0 \
    'tensor("x").shape == [1000] and (tensor("fc.y") | .shape == [2, 500] and .stats.min == 2)'
set_in --set program.launches.copy.args.2.i32=999 --set analyses.1.plugin=origin
json "it finds a list's item by name, and can add one" 1 '[.findings[].kind] == ["unwritten", "nonfinite"]'
set_in --set program.stpes=2
refused "an unknown key names the flag" "--set program.stpes: " "did you mean 'steps'?"
set_in --set program.launches.5.name=x
refused "so does an item that is not there" "there is no item 5"
set_in --set program.steps
refused "and a missing value" "KEY=VALUE"

done_testing
