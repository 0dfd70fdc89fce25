# shellcheck shell=bash
# For tests that are text in and findings out. A file of cases has, for each:
#
#     case DESCRIPTION
#     EVENT...                 as source-script.c describes them
#     expect VERDICT[: FINDING, ...]
#
# A finding is "SEVERITY KIND OP"; those that follow from another are left out. What comes before
# the first case starts each of them.
# shellcheck source=../lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
plugin source-script <"$TENSPECT_SOURCE/tests/scripts/source-script.c"

# The jq filter that gives each FINDING. A test may set another.
findings='.findings[] | select(.cause == null) | "\(.severity) \(.kind) \(.op)"'

finds() {
    local found
    found=$(jq -r "[$findings]"' as $listed |
        .verdict + if $listed == [] then "" else ": " + ($listed | join(", ")) end' "$out")
    [[ $found == "$1" ]] && return
    echo "# found: $found"
    return 1
}

# each_case FILE COMMAND...: runs the command for each case, whose events are in case.script.
each_case() {
    local verb rest head="" description="" events=""
    while read -r verb rest; do
        case $verb in
        case)
            [[ -n $description ]] || head=$events
            description=$rest events=$head
            ;;
        expect)
            echo "$events" >case.script
            "${@:2}"
            ok "$description" finds "$rest"
            ;;
        *) events+="$verb $rest"$'\n' ;;
        esac
    done <"$TENSPECT_SOURCE/tests/scripts/$1"
}
