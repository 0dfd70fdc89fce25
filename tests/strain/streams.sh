#!/usr/bin/env bash
# Standard streams that are closed, full, or a pipe that nobody reads.
source "$(dirname "$0")/lib.sh"

small_program
tenspect record -o long --keep all -- instrumented model 400 >/dev/null 2>&1

# into_head SIGNAL-OPTION COMMAND...
into_head() {
    env "$@" 2>"$err" | head -n 1 >"$out"
    status=${PIPESTATUS[0]}
}

for command in "ls long --json" "export csv long" "export jsonl long -o /dev/stdout"; do
    read -ra words <<<"$command"
    into_head --default-signal=PIPE tenspect "${words[@]}"
    ok "$command: a closed pipe ends it in silence" test "$status $(cat "$err")" = "141 "
    into_head --ignore-signal=PIPE tenspect "${words[@]}"
    refused "and with SIGPIPE ignored it is an error" "Broken pipe"
done

for command in "check long" "check long --tap" "export trace long" "run program.yaml" "runs ." --help; do
    read -ra words <<<"$command"
    status=0
    tenspect "${words[@]}" >/dev/full 2>"$err" || status=$?
    refused "$command: a full standard output" "No space left on device"
    status=0
    tenspect "${words[@]}" >&- 2>"$err" || status=$?
    refused "and a closed one" "Bad file descriptor"
done

# Its kernel prints, and the worker's socket and memory would get the closed streams' numbers.
cat >suite.c <<'END'
#include <stdio.h>
void logarithm(const float *x, float *y, int count)
{
    puts("from the kernel");
    for (int i = 0; i < count; i++)
        y[i] = x[i];
}
END
status=0
tenspect run program.yaml --json -o run >"$out" <&- 2>&- || status=$?
json "a program runs with no standard input or error" 0 '.checked == 2'
tenspect record -o closed -- instrumented model <&- >&- 2>&-
run tenspect check closed --json
json "and one is recorded with no streams at all" 0 '.checked == 24'

echo first >log
tenspect export csv run -o /dev/fd/3 3>>log
ok "-o adds to a stream that is a plain file" test "$(cut -c 1-5 log | head -n 2 | xargs)" = "first name,"
ln -s /dev/stdout link
run tenspect export csv run -o link
prints "also by way of a link" 0 "name,op,call"
tenspect export safetensors run -o file.safetensors >/dev/null
run tenspect export safetensors run -o /dev/stdout
ok "safetensors on standard output is the file and no more" cmp "$out" file.safetensors
tenspect export safetensors run -o /dev/stdout | cat >piped
ok "also in a pipe" cmp piped file.safetensors
run tenspect report run -o /dev/stdout
ok "a page there is the page and no more" \
    test "$(sed -n '1p;$p' "$out" | tr -d '\n')" = "<!doctype html></html>"
ok "and its verdict goes to standard error" grep -q '^\(CLEAN\|FAILED\)' "$err"

echo 'analyses: [{plugin: jsonl, output: live.jsonl}]' >live.yaml
run tenspect record -o daemon -p live.yaml -- instrumented closes
ok "a program that takes over all descriptors gets none of our text" test "$(cat own.txt)" = mine
run bash -c 'ulimit -f 8 && exec tenspect record -o limited -p live.yaml -- instrumented model 100 >/dev/null'
says "one outlives the limit on a file's size" 0 "live.jsonl: File too large"
run bash -c 'ulimit -f 8 && exec tenspect export ttnn long -o report'
refused "and the command names it" "report" "File too large"
done_testing
