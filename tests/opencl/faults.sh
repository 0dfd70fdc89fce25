#!/usr/bin/env bash
# What a driver reports of a recorded kernel's fault is a finding.
source "$(dirname "$0")/lib.sh"

# faulting HOW SCENE [FLAGS...]
faulting() {
    OPENCL_LAYERS=$TENSPECT_BUILD/tests/opencl/.libs/driver.so DRIVER_FAULT=$1 scene "${@:2}"
}

faulting event one_launch
checked "a launch whose event has an error is a crash" 1 \
    'errors | map([.kind, .op, .details.error]) == [["crash", "root", "CL_OUT_OF_RESOURCES"]]'
faulting event healthy
checked "what fails after it is not blamed too" 1 'errors | map(.op) == ["minus_one"]'
faulting event one_launch --opencl times
checked "it is one where only times are recorded" 1 'root | .kind == "crash" and .op == "root"'
faulting finish one_launch
checked "so is an error that only clFinish gives" 1 'root | .kind == "crash" and (.message | contains("clFinish"))'
faulting read healthy
checked "or a read" 1 'root | .kind == "crash" and (.message | contains("clEnqueueReadBuffer"))'
scene cancelled
checked "but not a launch that the program cancels" 0 '.findings == []'

if OCL_ICD_VENDORS=$(compgen -G '/usr/lib/oclgrind/liboclgrind-rt-icd.so'); then
    export OCL_ICD_VENDORS
    scene healthy
    checked "a healthy program is clean on Oclgrind" 0 '.findings == []'
    OCLGRIND_LOG=$PWD/full.log scene racy
    checked "a race there is a finding, with its line" 1 "errors | map([.kind, .op, .details.source_line]) ==
        [[\"race\", \"racy\", $(grep -n racy "$TENSPECT_SOURCE/tests/opencl/kernels.cl" | cut -d: -f1)]]"
    ok "and the user's own log has the whole report" grep -q "Second entity" full.log
    scene racy --ops root
    checked "a kernel that is left out is not blamed" 0 '.findings == []'
    OCLGRIND_MAX_ERRORS=1 scene racy --ops root
    checked "unless it silences Oclgrind" 1 '.verdict == "incomplete"'
else
    skip "a simulator's reports" "Oclgrind is not installed"
fi

done_testing
