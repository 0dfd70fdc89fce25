#!/usr/bin/env bash
# The main job, with an awkward name in every place that takes a path.
source "$(dirname "$0")/lib.sh"

succeeds() {
    run "$@"
    [[ $status == 0 ]]
}

finds_the_nan() {
    run "$@"
    had 1 "$out" "NaN was born here"
}

kernel_is_cached_until_its_header_changes() {
    finds_the_nan tenspect run -- "$name/p.yaml" || return 1
    finds_the_nan tenspect run --output="$name.run" -- "$name/p.yaml" || return 1
    [[ $(find "$XDG_CACHE_HOME" -name '*.so' -printf .) == . ]] || return 1
    echo '#define BAD 1' >"./$name/in c/bad.h"
    succeeds tenspect run -- "$name/p.yaml"
}

printed_command_replays() {
    succeeds tenspect extract --output="$name.case" -- "$name.run" &&
        finds_the_nan eval "$(tail -n 1 "$out")"
}

exports_read_back() {
    local format
    for format in npy safetensors; do
        succeeds tenspect export --output="$name.$format" -- $format "$name.run" || return 1
    done
    succeeds tenspect export --output="$name.ttnn" -- ttnn "$name.run" &&
        succeeds tenspect export -- ttnn-json "$name.ttnn" &&
        succeeds tenspect export -- ttnn-json "$name.run" &&
        succeeds tenspect report --output="$name.html" -- "$name.run" &&
        [[ -s $name.html ]] || return 1
    run tenspect check --json -- "$name.npy"
    json_holds 1 'root.kind == "nonfinite"'
}

is_recorded_and_pruned() {
    echo 'analyses: [origin, {plugin: csv, output: live.csv}]' >"./$name/live.yaml"
    succeeds tenspect record --output="$name.record" --pipeline="$name/live.yaml" -- instrumented model 2 1 &&
        finds_the_nan tenspect check -- "$name.record" && [[ -s $name/live.csv ]] &&
        succeeds tenspect prune --older-than 0s -- "$name.record" && [[ ! -e $name.record ]]
}

# try DESCRIPTION NAME
try() {
    name=$2
    mkdir -p "$scratch/work/$name/$name/in c" "$scratch/work/$name/tmp"
    cd "$scratch/work/$name" || exit 1
    local -x TMPDIR=$PWD/tmp XDG_CACHE_HOME=$PWD/cache
    echo '#define BAD -1' >"./$name/in c/bad.h"
    cat >"./$name/k.c" <<'END'
#include "in c/bad.h"
#include <math.h>
void k(const float *x, float *y) { *y = logf(*x * BAD); }
END
    cat >"./$name/p.yaml" <<'END'
program:
  backend: cpu
  tensors: {x: {dtype: f32, shape: [1], fill: ones}, y: {dtype: f32, shape: [1]}}
  launches: [{name: k, kernel: k.c, args: [{in: x}, {out: y}]}]
END
    ok "$1: a kernel is cached until its header changes" kernel_is_cached_until_its_header_changes
    ok "$1: the command that extract prints replays the case" printed_command_replays
    ok "$1: exports are read back" exports_read_back
    ok "$1: a program is recorded, and its run pruned" is_recorded_and_pruned
}

try "punctuation" "-a b'c\"d\$e%s#f:g,h=i;j*k?[l]&(m)"
try "a backslash and a tab" $'a\\b\tc'
LC_ALL=C try "letters beyond ASCII, in the C locale" "Übung 模型"
try "bytes that are no UTF-8" $'caf\xe9'
done_testing
