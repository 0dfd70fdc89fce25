#!/usr/bin/env bash
# installed.sh PREFIX/bin/tenspect [PKG-CONFIG-FLAGS...]
# Tries an installation that is already there, as `make installcheck` does. Exits 1 if it fails.
set -o pipefail
command=$(realpath -e "${1:?name an installed tenspect command}") || exit
here=$(dirname "$(realpath "$0")")
(
    export TENSPECT_BUILD=/nonexistent TENSPECT_SOURCE=$here/../..
    # shellcheck source=../lib.sh
    source "$here/../lib.sh"
    source "$here/main-job.sh"
    export XDG_CACHE_HOME=$scratch/cache
    main_job "$command" "${@:2}"
    done_testing
) | awk '{ print } /^not ok/ { failed = 1 } /^1\.\.[1-9]/ { ran = 1 } END { exit failed || !ran }'
