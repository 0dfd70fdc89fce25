#!/usr/bin/env bash
# The hip backend on the real ROCm libraries, for all that they do without a GPU.
source "$(dirname "$0")/lib.sh"
command -v hipcc >/dev/null || lacks "ROCm is not installed; ./dev check --all has it"
backend=hip arch=gfx90a
# shellcheck source=kernels/toolkit.sh
source "$TENSPECT_SOURCE/tests/kernels/toolkit.sh"

check_declarations -D__HIP_PLATFORM_AMD__ -I "${ROCM_PATH:-/opt/rocm}/include"

run tenspect devices --json
if json_holds 0 'any(.backends[]; .backend == "hip" and .devices != [])'; then
    skip "the path with no device" "this machine has one"
else
    example=("$TENSPECT_SOURCE/etc/examples/transformer/block.yaml" --set program.backend=hip)
    run tenspect run "${example[@]}"
    refused "the runtime loads, has every function, and finds no device" "there is no HIP device" libamdhip64
    run tenspect run "${example[@]}" --skip-unavailable
    prints "which can be skipped" 0 SKIPPED
    run tenspect run "${example[@]}" --compile-only
    prints "compiling then needs an architecture" 2 "--arch gfx90a"
fi

test_compiler "AMD GPU" "k.hip:2:"
arch=gfx906 compile portable.hip features "$features"
json "gfx906 compiles too" 0 '.compiled_only'
arch=gfx9999 compile portable.hip features "$features"
refused "a made-up architecture, which kills hiprtc, is named" "gfx9999"
compile portable.hip 'outer::scale<float, 64>' "$scale" --set 'program.launches.0.global=[256]'
refused "a block beyond the kernel's launch bounds" "more than the 128"
echo '__global__ void k(const _Float16 *x) {}' >native.hip
compile native.hip k '{in: x}'
refused "_Float16 is known for f16" "points to f16, but 'x' is f32"

cp saved/binary-* features.hsaco
compile features.hsaco features "$features"
json "a saved code object is taken" 0 '.compiled_only and .notices == []'
compile features.hsaco features "${features/i64/i32}"
refused "its metadata gives a scalar's size and name" "argument 2 is a scalar of 4 bytes" "count takes 8"
compile features.hsaco features '{in: h}, {inout: y}, {i64: 64}'
refused "and the count, without the hidden arguments" "takes 4"
compile features.hsaco features '{in: h}, {i64: 0}, {i64: 64}, {u8: 1}'
refused "and which are pointers" "needs a tensor"
arch=gfx906 compile features.hsaco features "$features"
refused "and its architecture" "has code for gfx90a, and none for gfx906"
head -c 900 features.hsaco >cut.hsaco
compile cut.hsaco features "$features"
refused "half a code object" "cut.hsaco is damaged"
compile suite.cl copy "$scale"
refused "OpenCL source" "neither .hip or .cu source nor compiled code"

hipcc --genco --offload-arch=gfx906 --offload-arch=gfx90a -o bundle.co \
    "$TENSPECT_SOURCE/etc/examples/transformer/softmax.hip" >&2
compile bundle.co softmax '{in: x}, {out: y}, {i32: 8}, {i32: 8}'
json "hipcc's bundle is taken, with a C++ name" 0 '.compiled_only and .notices == []'
compile bundle.co softmax '{in: x}, {out: y}, {i32: 8}, {i64: 8}'
refused "and checked" "argument 3 is a scalar of 8 bytes"
compile bundle.co softmin ''
refused "a kernel that it lacks" "no kernel 'softmin'" "_Z7softmax"
arch=gfx1030 compile bundle.co softmax ''
refused "an architecture that it lacks" "gfx906, gfx90a, and none for gfx1030"

done_testing
