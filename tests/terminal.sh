#!/usr/bin/env bash
# Control and bidirectional characters in names never reach a terminal, and files keep them.
source "$(dirname "$0")/capture/lib.sh"
command -v script >/dev/null || lacks "script, from util-linux, is not installed"

name=$'a\e[31m\a\r\u009b\u202e\u2066\u200f\x7fz'
export name
unsafe=$'\e|\a|\r.|\u009b|\u202e|\u2066|\u200f|\x7f'

# A terminal ends each line with a carriage return, and CSV has one of its own.
is_escaped() {
    grep -qF 'u202e' "$out" && ! sed 's/\r*$//' "$out" | grep -aqE "$unsafe"
}
on_terminal() {
    run env NO_COLOR=1 TERM=dumb SHELL=/bin/sh script -qec "$1" /dev/null
    ok "$1" is_escaped
}

# shellcheck disable=SC2016 # The terminal's shell expands it.
for command in 'record -o run --keep all -- instrumented named "$name"' 'check run' 'check run --json' \
    'check run --tap' 'check run --watch max_gt=0' 'check run --set "analyses=[events]"' 'ls run' \
    'ls run --json' 'show run' 'show run absent' 'profile run' 'report run' 'extract run -o case' \
    'export csv run' 'export csv run -o /dev/tty' 'export jsonl run' 'export jsonl run -o /dev/stdout' \
    'export trace run' 'export ttnn-json run --route operations' 'record -o "runs/$name" -- instrumented model 1' \
    'runs runs' 'runs runs --latest' 'diff run "runs/$name"' 'check "$name"' 'prune runs --older-than 0s'; do
    on_terminal "tenspect $command"
done

tenspect record -o lines -- instrumented named $'a\nb\tc\r\nd' >/dev/null 2>&1
for output in "" "-o /dev/tty"; do
    run env SHELL=/bin/sh script -qec "tenspect export csv lines $output" /dev/null
    ok "a cell's line ends and tabs are escaped too $output" grep -qF 'a\x0ab\x09c\x0d\x0ad' "$out"
done

run tenspect export csv run
ok "a pipe or a file gets the exact name" grep -qF "$name" "$out"
run tenspect ls run --json
ok "and so does a reader of JSON" test "$(jq -r '.tensors[0].name' "$out")" = "$name"
record -- instrumented named 'слой/層/طبقة'
says "letters of any script stay" 0 'FAILED: слой/層/طبقة'

done_testing
