#!/usr/bin/env bash
# Runs the libFuzzer targets in tests/fuzz under ASan and UBSan, from files that the real libraries
# wrote. By default each does a short run with a fixed seed. For long ones:
#   make -C build check TESTS=tests/fuzz.sh FUZZ_SECONDS=600 [FUZZ_TARGETS="zip pickle"]
source "$(dirname "$0")/lib.sh"
need_peers
command -v clang >/dev/null || lacks "clang is not installed"

read -ra flags <<<"$(pkg-config --cflags glib-2.0 json-c zlib)"
read -ra libraries <<<"$(pkg-config --libs glib-2.0 json-c zlib) -lm"
flags+=(-std=gnu11 -D_GNU_SOURCE -O1 -g -I"$TENSPECT_SOURCE/include" -I"$TENSPECT_SOURCE"
    "-fsanitize=address,undefined" -fno-sanitize-recover=all)
run clang "${flags[@]}" -fsanitize=fuzzer-no-link -c "$TENSPECT_SOURCE"/{lib/files/*.c,\
lib/base/{csv,format,names,numeral,slice}.c,lib/npy/npy.c,lib/numerics/dtype.c,tests/fuzz/harness.c}
prints "the readers compile with clang" 0

mkdir -p samples corpus/{gzip,npy,pickle,safetensors,slice,text,zip}
(cd samples && "$python" -W ignore "$TENSPECT_SOURCE/tests/files/samples.py")
cp samples/{.,seeds}/*.npy corpus/npy
cp samples/{small*.pkl,seeds/*.pkl,seeds/*.pth} corpus/pickle
cp samples/{.,whole}/*.safetensors corpus/safetensors
cp samples/{{.,seeds}/*.npz,seeds/*.pt,big-endian.pt,objects.pt} corpus/zip
for name in stored.npz piped.npz objects.pt; do head -c 1500 samples/$name >corpus/zip/cut-$name; done
for file in samples/seeds/*.npy; do gzip -c "$file" "$file" >"corpus/gzip/${file##*/}"; done
printf '# a b\n1.5e+00 nan\n(1+2j) -inf\n' >corpus/text/spaced
printf ',0,1\n0,1.0,\n1,"1,234.5",NA\n,,\n2' >corpus/text/matrix
printf 'Title\r\nstep;name;loss\r\n1;"a\nb";1.234,5\r\n2;[0.5, 1];1,234\r\n' >corpus/text/columns
printf '%s' '[-1, ..., 2:-7:3]' >corpus/slice/a
printf '%s' '::-1,0' >corpus/slice/b

length=(-seed=1 -runs=10000)
[[ -z ${FUZZ_SECONDS:-} ]] || length=(-max_total_time="$FUZZ_SECONDS")
for target in ${FUZZ_TARGETS:-gzip npy pickle safetensors slice text zip}; do
    run clang "${flags[@]}" -fsanitize=fuzzer -o "$target" "$TENSPECT_SOURCE/tests/fuzz/$target.c" \
        ./*.o "${libraries[@]}"
    # GLib's own allocator would hide leaks and overruns.
    ((status != 0)) || G_SLICE=always-malloc G_DEBUG=fatal-warnings run "./$target" "${length[@]}" \
        -max_len=8192 -timeout=120 -artifact_prefix="$TENSPECT_BUILD/fuzz-$target-" "corpus/$target"
    tail -n 40 "$err" >"$out"
    prints "$target survives; a failing input is kept in the build folder" 0 "Done "
    grep -E 'DONE|Done ' "$err" | sed 's/^/# /'
done

done_testing
