#!/usr/bin/env bash
# verify's verdicts on small scripts of events, which a program plays. A line `options WORD...` is
# for `tenspect verify`. A finding has its pattern, reason and condition where they say something.
source "$(dirname "$0")/lib.sh"
source "$TENSPECT_SOURCE/tests/capture/lib.sh"

findings='.findings[] | select(.plugin == "verify") | [.severity, .kind, .op,
    (.details | .pattern, .reason, .condition)] | map(select(. != null)) | join(" ")'

verify_script() {
    local options
    read -ra options < <(sed -n 's/^options //p' case.script)
    sed -i '/^options /d' case.script
    rm -rf run
    run tenspect verify --json -o run "${options[@]}" -- "$TENSPECT_BUILD/tests/scripts/play" case.script
}
each_case verify.txt verify_script

cat >case.script <<'END'
with +eager type=%s
call a/add < x@64x32=~1 > y@64x32=~2|isolated
call a/mm < y > z@64x32=~3|isolated|scale=1.25
call a/rand +random > r=0.5,0.25
call b/mm < y > z@64x32=~4|isolated|scale=1.25
END
verify_script
json "the share that was verified is counted" 1 \
    '.verification == [{ops: 4, verified: 3}] and .unverified == [{reason: "random", ops: 1, types: ["rand"]}]'
json "one operator that fails twice is one fault" 1 \
    '[errors[].op] == ["a/mm"] and (root.details | .failing_calls == 2 and (.factor | near(1.25)))'
live=$(jq -c .findings "$out")
run tenspect check run --json
json "the stored run gives the same findings" 1 ".findings == $live"
run tenspect check run --json --ignore 'a/*'
json "and a later failure, where the first is left out" 1 '[errors[].op] == ["b/mm"]'
events run "it holds each output's error" '[.[] | select(.name == "error").values | [.failed, .relative_l2 > 0.2]] ==
    [[false, false], [true, true], [true, true]]'
run tenspect ls run --ops a/mm --json
json "and hides the expected values" 0 '[.tensors[].dtype] == ["f32", "f32"]'

done_testing
