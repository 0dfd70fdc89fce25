#!/usr/bin/env bash
# The README and each guide, from top to bottom. Pages may be named as arguments.
source "$(dirname "$0")/lib.sh"
pages=("$@")
(($# > 0)) || mapfile -t pages < <(all_pages | grep -E '^README|/guides/')

for page in "${pages[@]}"; do
    fresh_folder
    # The README's reader is in a clone, and has run the demo.
    [[ $page != README.md ]] || { ln -s "$TENSPECT_BUILD" build && ln -s "$TENSPECT_SOURCE/etc" etc; }
    run_page "$page"
    run grep -E '^[0-9]+ (sh|bash|console)?( needs=[^ ]*)?$' <(split_blocks "$page" "$scratch/blocks")
    ok "$page says of each command whether it is run" test "$status" = 1
done

done_testing
