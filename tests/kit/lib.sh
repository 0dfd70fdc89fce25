# shellcheck shell=bash
# shellcheck source=../lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

folder() {
    pkg-config --variable="$1" tenspect | sed 's/\\//g'
}

# Installs under $prefix, where only pkg-config finds it: the build tree leaves PATH.
use_installation() {
    prefix="$scratch/my prefix"
    unset MAKEFLAGS MAKELEVEL MFLAGS
    run make -C "$TENSPECT_BUILD" install DESTDIR="$scratch/stage"
    prints "make install" 0
    local file configured text escaped
    file=$(find "$scratch/stage" -name tenspect.pc)
    configured=$(sed -n 's/^prefix=//p' "$file")
    # A folder that was configured in full holds the prefix too.
    text=$(<"$file") escaped=${prefix// /\\ }
    echo "${text//"=$configured"/"=$escaped"}" >"$file"
    mv "$scratch/stage${configured//\\/}" "$prefix"
    PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name tenspect.pc)")
    export PKG_CONFIG_PATH PATH=${PATH//"$TENSPECT_BUILD:"/}
    # shellcheck disable=SC2034 # For the tests.
    installed=$(folder bindir)/tenspect
}
