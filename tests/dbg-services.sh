#!/usr/bin/env bash
# tenspect.dbg_services, on dumps of our own and against MindSpore's recorded results.
# shellcheck source=capture/lib.sh
source "$TENSPECT_SOURCE/tests/capture/lib.sh"
need_numpy
need_package

# each COUNT SCRIPT [ARGUMENT]: it prints a line for each test, with a name and then any complaint.
each() {
    # shellcheck disable=SC2154 # need_numpy sets it.
    run "$python" "$TENSPECT_SOURCE/tests/$2" "${@:3}"
    ok "$2 runs its $1 tests" test "$status $(wc -l <"$out")" = "0 $1"
    local name complaint
    while read -r name complaint; do
        ok "${name//_/ }" test -z "$complaint"
    done <"$out"
}

each 11 dbg_services_own.py
recorded=${TENSPECT_SHARED:-$TENSPECT_SOURCE/../shared}/data/mindspore
if [[ -d $recorded ]]; then
    each 28 dbg_services_cases.py "$recorded/cases.json"
    each 49 dbg_services_cases.py "$recorded/extra_cases.json"
else
    skip "MindSpore's recorded results" "$recorded is absent"
fi
done_testing
