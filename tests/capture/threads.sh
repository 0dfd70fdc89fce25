#!/usr/bin/env bash
# Capture from many threads. CI also runs this under ThreadSanitizer.
source "$(dirname "$0")/lib.sh"
export TSAN_OPTIONS="log_path=$scratch/sanitizer"

for flags in "--keep flagged" "--keep all --budget 1M" "--keep all --last-steps 1000"; do
    # shellcheck disable=SC2086 # Several flags.
    record $flags -- instrumented threads
    says "$flags: every op is there" 0 "recorded 4000 ops"
done
run tenspect check run --json
json "and whole" 0 '.checked == 4000'
# shellcheck disable=SC2016 # These are jq's variables.
events run "each nests within its own thread" 'of("op") | (map({key: "\(.op_id)", value: .thread}) | from_entries) as $threads |
    (map(.thread) | unique | length) == 4 and all(if .name == "inner" then $threads["\(.parent)"] == .thread else .parent == null end)'

if grep -qaE '__[at]san_init' "$TENSPECT_LIBRARY"; then
    skip "a fork among threads" "a sanitizer's own locks do not survive one"
else
    record -- timeout 60 instrumented threads 20
    says "a fork among threads" 0 "recorded 21 shards" clean
    # shellcheck disable=SC2016 # The inner shell expands it.
    run sh -c 'for i in $(seq 60); do TENSPECT_RUN=early$i timeout 60 instrumented threads 1 || exit; done'
    ok "and one while they make their first calls" test "$status $(cat "$err")" = "0 "
fi

done_testing
