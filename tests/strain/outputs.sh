#!/usr/bin/env bash
# Each output, with a failure or a signal at each of its writes in turn.
source "$(dirname "$0")/lib.sh"

is_whole() {
    [[ $status == 0 ]] && place_is after
}

is_whole_or_refused() {
    is_whole || { [[ $status == 2 ]] && names_the_cause && place_is before; }
}

died_tidily() {
    [[ $status == $((128 + fault)) ]] && { place_is before || place_is after; }
}

# What a killed command leaves is hidden, and the next one removes it.
can_be_repeated() {
    [[ $status == $((128 + sigkill)) ]] || return 1
    place_is after -x '.tenspect-*' && return
    place_is before -x '.tenspect-*' && run "$@" && is_whole
}

# strain DESCRIPTION COMMAND...
strain() {
    ok "$1: a failed write leaves what was there" survives once is_whole_or_refused "${@:2}"
    ok "$1: so does a full disk" survives always is_whole_or_refused "${@:2}"
    ok "$1: Ctrl-C leaves nothing half done" survives $sigint died_tidily "${@:2}"
    ok "$1: after SIGKILL it can be repeated" survives $sigkill can_be_repeated "${@:2}"
}

small_program
tenspect run program.yaml -o run >/dev/null
tenspect record -o long -- instrumented model 20 >/dev/null 2>&1

echo older >before/out
strain "a file" tenspect export jsonl long -o place/out
ok "a short write is completed" survives short is_whole tenspect export jsonl long -o place/out
FAULT_NFS=1 strain "a file on NFS" tenspect export csv run -o place/out
for format in safetensors trace ttnn-json; do
    ok "$format: a failed write leaves what was there" \
        survives once is_whole_or_refused tenspect export $format run -o place/out
done
ok "so it does for show" survives once is_whole_or_refused tenspect show run y -o place/out
ok "and for report" survives once is_whole_or_refused tenspect report run -o place/out

chmod 600 before/out
run tenspect export csv run -o before/out
ok "a private file stays private" test "$status $(stat -c %a before/out)" = "0 600"
tenspect export npy run -o private >/dev/null
find private -type f -exec chmod 600 {} +
run tenspect export npy run -o private
ok "also in a folder" test "$status $(find private -type f -printf '%m ')" = "0 600 600 "

# Root may write anything, unless it gives that up.
unprivileged=()
[[ $EUID != 0 ]] || unprivileged=(setpriv '--bounding-set=-chown,-dac_override')
touch locked && chmod 444 locked
if "${unprivileged[@]}" test ! -w locked; then
    echo older | tee before/out private/step0/logarithm/*.npy >/dev/null
    chmod 444 before/out private/step0/logarithm/output*
    run "${unprivileged[@]}" tenspect export csv run -o before/out
    refused "a read-only file is refused" "before/out: Permission denied"
    run "${unprivileged[@]}" tenspect export npy run -o private
    refused "also in a folder" "y.npy: Permission denied"
    ok "and they stay" test "$(cat before/out private/step0/logarithm/* | uniq)" = older
else
    skip "a read-only file is refused" "no file is read-only for this user"
fi

if "${unprivileged[@]}" test ! -w locked && chown -R 1234:2345 before/out private 2>/dev/null; then
    tenspect export csv run -o before/out && tenspect export npy run -o private >/dev/null
    ok "a file keeps its owner and group" \
        test "$(find before/out private -type f -printf '%U:%G\n' | uniq)" = 1234:2345
    chown 0:2345 before/out && chmod 664 before/out
    run "${unprivileged[@]}" tenspect export csv run -o before/out
    ok "or else the new group gains nothing" test "$status $(stat -c %a before/out)" = "0 644"
else
    skip "a file keeps its owner and group" "this user cannot give files away"
fi

echo older >older
for format in csv jsonl; do
    run tenspect export $format run --ops none -o older
    ok "$format: selecting nothing leaves what was there" test "$status $(cat older)" = "2 older"
done

# is_followed FOLDER: by way of two links, first to no file, and then to the one just made.
is_followed() {
    mkdir "$1/links" && ln -s ../target "$1/links/inner" && ln -s links/inner "$1/outer" &&
        tenspect export jsonl run -o "$1/outer" && tenspect export csv run -o "$1/outer" &&
        [[ -L $1/outer && -L $1/links/inner ]] && tenspect export csv run | cmp - "$1/target"
}
ok "a symbolic link is followed" is_followed .
if shared=$(mktemp -d -p /dev/shm); then
    ok "and is no stream for being below /dev" is_followed "$shared"
    rm -r "$shared"
fi
ln -s loop loop
run tenspect export csv run -o loop
refused "a loop of links" "loop: Too many levels of symbolic links"

rm -f before/out
strain "npy" tenspect export npy run -o place/new/out
strain "extract" tenspect extract run logarithm -o place/out
strain "ttnn" tenspect export ttnn run -o place/out
ok "SIGTERM is like Ctrl-C" survives $sigterm died_tidily tenspect export npy run -o place/out

cp -r after/out before
echo mine >before/out/notes.txt
find before -name '*.npy' -exec truncate -s 1 {} +
ok "a failed write leaves an older folder as it was" \
    survives once is_whole_or_refused tenspect export npy run -o place/out
ok "so does Ctrl-C" survives $sigint died_tidily tenspect export npy run -o place/out
FAULT_NFS=1 ok "also on NFS" survives $sigint died_tidily tenspect export npy run -o place/out
ok "other files there are kept" grep -q mine after/out/notes.txt

rm -r before/out
TMPDIR=$FAULT_FOLDER ok "Ctrl-C leaves nothing in TMPDIR" \
    survives $sigint died_tidily tenspect export ttnn-json run -o /dev/null

# These files are each of use without the others.
has_whole_files() {
    [[ $status == 0 ]] || { [[ $status == 2 ]] && names_the_cause; } || return 1
    ! diff -r after place | grep -qv '^Only in after' && { [[ $status == 2 ]] || place_is after; }
}
echo '{source: run, analyses: [{plugin: profile, working_directory: place/profile},
    {plugin: trace, output: place/trace.json}]}' >profile.yaml
ok "a profile's files are whole" survives once has_whole_files tenspect run profile.yaml
ok "so are artifacts" survives once has_whole_files tenspect run program.yaml \
    --set 'analyses=[{plugin: artifacts, output: place/saved}]'

plugin source-failing <<'END'
#include <tenspect/plugin.h>
static TspProbe probe(const TspRequest *request) { return TSP_PROBE_YES; }
static int next(const TspHost *host, void *state, const TspRequest *request)
{
    float one = 1;
    TspOp *op = host->op_begin(host, &(TspOp){.name = "op", .host_begin = 1, .host_end = 2});
    TspTensor tensor = {.name = "x", .op = op, .view = {.data = &one, .dtype = TSP_F32}};
    host->emit(host, &(TspEvent){.type = TSP_EVENT_TENSOR, .op = op, .tensor = &tensor});
    host->op_end(host, op);
    return host->fail(host, "the cable came loose");
}
TSP_SOURCE(.name = "failing", .summary = "breaks off", .probe = probe, .next = next);
END
broke_off() {
    had 2 "$err" "the cable came loose" && place_is before
}
echo older >before/older
for output in {csv,jsonl,safetensors,trace,ttnn-json}:older {npy,ttnn}:new; do
    reset_place
    run tenspect export "${output%:*}" suite.c -o "place/${output#*:}"
    ok "${output%:*}: a source that breaks off leaves what was there" broke_off
done
done_testing
