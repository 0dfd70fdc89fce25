#!/usr/bin/env bash
# An installation, used from outside the source and build trees.
source "$(dirname "$0")/lib.sh"

run env -u MAKEFLAGS make -C "$TENSPECT_BUILD" install DESTDIR="$PWD/stage"
prints "make install" 0
command=$(find stage -type f -name tenspect)
headers=$(dirname "$(find "$PWD/stage" -name plugin.h)")
example=$(find stage -name block.yaml)

run "$command" run "$example" --json --set program.backend=cpu --set program.reference=null \
    --set program.launches.softmax.kernel.cpu=reference.c
json "the command finds its plugins, pipelines and worker after being moved" 0 '.verdict == "clean" and .checked == 42'
run "$command" plugins --json
json "and none from the build tree" 0 "all(.plugins[]; .path | startswith(\"$(pwd -P)/stage/\"))"

for header in "$headers"/*.h; do
    name=tenspect/${header##*/}
    run cc -std=c99 -pedantic -Wall -Wextra -Werror -fsyntax-only -I "$headers/.." -x c "$header"
    prints "$name compiles alone as C99" 0
    if command -v c++ >/dev/null; then
        run c++ -pedantic -Wall -Wextra -Werror -fsyntax-only -I "$headers/.." -x c++ "$header"
        prints "and as C++" 0
    fi
done

exports() { nm -D --defined-only "$@" | awk 'NF == 3 && $3 !~ /^__odr_asan/ { print $3 }' | sort -u | xargs; }
mapfile -t plugins < <(find stage -name '*-*.so' ! -name 'attach-*')
ok "each plugin exports only its descriptor" test "$(exports "${plugins[@]}")" = tsp_plugin
ok "the OpenCL layer exports only what a loader calls" test "$(exports "$(find stage -name attach-opencl.so)")" = \
    "clDeinitLayer clGetLayerInfo clInitLayer clInitLayerWithProperties"
ok "the library exports only what the headers declare" test "$(exports "$(find stage -name libtenspect.so)")" = \
    "$({ grep -hoP 'TSP_EXPORT .*\Ktsp_[a-z_]+(?=\()' "$headers"/*.h && echo tsp_capture_entries; } | sort -u | xargs)"

library=$(dirname "$(find "$PWD/stage" -name libtenspect.so)")
if ! grep -qaE '__[at]san_init' "$library/libtenspect.so"; then
    read -ra flags < <(PKG_CONFIG_PATH=$library/pkgconfig pkg-config --define-prefix --cflags --libs tenspect)
    cc -D_GNU_SOURCE -o instrumented "$TENSPECT_SOURCE/tests/capture/instrumented.c" "${flags[@]}" -lm
    ok "pkg-config builds a program that needs no library of ours" test -x instrumented -a -z "$(ldd instrumented | grep tenspect)"
    run env TENSPECT_RUN=run ./instrumented model 1 0
    ok "and finds the core by itself" had 0 "$err" "nonfinite in block/log"
    run "$command" record -o python-run -- python3 -B -c 'import tenspect; tenspect.op("a", [b"x"]).end(); print(tenspect.__file__)'
    prints "record gives the installed package to any Python" 0 "$(pwd -P)/stage/"
fi

done_testing
