# shellcheck shell=bash
# For tests of `tenspect extract`.

# cut_out [ARGUMENTS...]: from ./run into a case that has been moved.
cut_out() {
    rm -rf case "moved case"
    run tenspect extract run "$@" -o case
    [[ ! -d case ]] || mv case "moved case"
}

# replays DESCRIPTION STATUS FILTER [ARGUMENTS...]: about the last case.
replays() {
    run tenspect run "moved case/pipeline.yaml" --json "${@:4}"
    json "${@:1:3}"
}
