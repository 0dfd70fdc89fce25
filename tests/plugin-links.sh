#!/usr/bin/env bash
# A bundled plugin takes nothing from the program that loads it, so a third party can do all that it
# does.
source "$(dirname "$0")/lib.sh"

resolves() {
    run ldd -r "$1"
    ((status == 0)) && ! grep -qE 'undefined symbol|libtenspect' "$out" "$err"
}

for plugin in "$TENSPECT_BUILD"/plugins/.libs/{analysis,backend,source}-*.so; do
    ok "${plugin##*/}" resolves "$plugin"
done

done_testing
