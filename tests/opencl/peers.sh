#!/usr/bin/env bash
# Other people's OpenCL programs give the same results when recorded, and raise no alarm.
source "$(dirname "$0")/lib.sh"
source "$TENSPECT_SOURCE/tests/extract/lib.sh"
[[ -n ${TENSPECT_PEERS:-} ]] || skip_all "it needs other OpenCL programs; ./dev check --all has them"
need_package
unset PYTHONPATH
export OPENCV_OPENCL_DEVICE=:CPU: PYOPENCL_CTX=0
pyopencl=(/usr/bin/python3 "$TENSPECT_SOURCE/tests/opencl/with_pyopencl.py")

# unchanged NAME FLAG COMMAND...
unchanged() {
    run "${@:3}"
    cp "$out" plain.txt
    record --fail-on error "$2" -- "${@:3}"
    says "$1 is clean" 0 "; clean, "
    ok "and its results are the same" cmp plain.txt "$out"
}

unchanged pyopencl --types=cfloat_t=c64 "${pyopencl[@]}"
checked "all of its buffers have a type" 0 '.checked > 10 and
    all(.notices[]; contains("unknown") | not)'
record -- "${pyopencl[@]}" faulty
checked "a NaN in one of its generated kernels is found" 1 \
    '(errors | map([.op, .details.nan])) == [["log_kernel", 143]]'
cut_out
replays "and replayed, with the headers that it includes" 1 'root.details.nan == 143'

if [[ -d $TENSPECT_PEERS-pyopencl ]]; then
    wheel=("$TENSPECT_PEERS/bin/python" -c 'import ctypes, runpy, sys
if sys.argv[1] == "second":
    ctypes.CDLL("libOpenCL.so.1").clGetPlatformIDs(0, None, ctypes.byref(ctypes.c_uint()))
runpy.run_path(sys.argv[2])')
    for place in only second; do
        PYTHONPATH=$TENSPECT_PEERS-pyopencl record -- "${wheel[@]}" "$place" "${pyopencl[1]}"
        checked "its wheel brings a loader, which is the process's $place one" 1 \
            '(errors | map([.op, .details.nan])) == [["log_kernel", 143]]'
    done
else
    skip "pyopencl's wheel" "it is not installed"
fi

unchanged OpenCV --types=uchar=f32 /usr/bin/python3 "$TENSPECT_SOURCE/tests/opencl/with_opencv.py"
run tenspect ls run --json
json "its bytes are floats once we are told" 0 \
    '.tensors[1] | .dtype == "f32" and .stats.min > 0.1 and .stats.max < 0.9'

unchanged CLBlast --keep=all clblast_test_xaxpy
run tenspect ls run --json
json "its typedefs are resolved" 0 '[.tensors[] | select(.op == "Xaxpy").dtype] | unique == ["f32", "f64"]'
# On a device that it has tuned wider vectors for, those of complex numbers are structs.
# shellcheck disable=SC2016 # This is jq's variable.
json "those of its vectors too, or a note names them" 0 '
    [.tensors[] | select(.op != "Xaxpy").dtype] as $dtypes | $dtypes[0] == "f32" and
    ($dtypes | unique - ["opaque"]) == ["f32", "f64"] and
    any($dtypes[]; . == "opaque") == any(.notices[]; contains("realV is unknown"))'
cut_out Xaxpy --expect
replays "one of its launches gives the same results alone" 0 '.findings == [] and .checked == 3'

record --opencl times -- clpeak --kernel-latency
prints "clpeak runs" 0 "Kernel launch latency"
events run "and all of its launches have times" \
    'of("op") | map(select(.attributes.enqueue != null and .device_end > 0)) | length == 20002'

done_testing
