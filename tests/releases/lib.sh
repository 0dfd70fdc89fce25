# shellcheck shell=bash
# What freeze.sh and promises.sh do alike.

# build_program SOURCE INCLUDE-FOLDER: as pkg-config's flags would link it.
build_program() {
    local sanitize=() library=$TENSPECT_BUILD/.libs
    ! grep -qa __asan_init "$library/libtenspect.so" || sanitize=("-fsanitize=address,undefined")
    cc -std=c99 "${sanitize[@]}" -I "$2" -o program "$1" "$TENSPECT_BUILD/libtenspect-capture.a" \
        -L "$library" -Wl,-rpath,"$library" -ltenspect -lm -ldl -pthread
}

# All that a run holds: its events as they were stored, and then its values.
run_contents() {
    rm -rf values
    tenspect export jsonl "$1" --set 'analyses=[jsonl]' &&
        tenspect export npy "$1" -o values >/dev/null &&
        find values -type f | LC_ALL=C sort | while read -r file; do
            jq -cn --arg file "$file" --arg sum "$(sha256sum <"$file")" '{$file, sha256: $sum[:64]}'
        done
}
