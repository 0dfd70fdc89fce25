#!/usr/bin/env bash
# origin's verdicts on small scripts of events.
source "$(dirname "$0")/lib.sh"

for cases in eager results programs; do
    each_case "origin-$cases.txt" run tenspect check case.script --json
done

done_testing
