#!/usr/bin/env bash
# The opencl backend, on the machine's first device, and on Oclgrind where that is installed.
source "$(dirname "$0")/lib.sh"
need_opencl

# launch ENTRY GRID ARGS [ARGUMENTS...]
launch() {
    program "${@:4}" <<END
backend: opencl
tensors:
  x: {dtype: f32, shape: [100], fill: normal}
  y: {dtype: f32, shape: [100]}
  wide: {dtype: f32, shape: [4, 100000], fill: normal}
  sums: {dtype: f32, shape: [4]}
  half_in: {dtype: f16, shape: [1000], fill: normal}
  half_out: {dtype: f16, shape: [1000]}
  whole: {dtype: i64, shape: [8]}
  real: {dtype: f64, shape: [4]}
launches:
  - {name: $1, kernel: *both, $2, args: [$3]}
END
}
copy='{in: x}, {out: y}, {i32: 100}'
against_cpu=(--set program.reference=cpu)

launch copy 'global: [100]' "$copy" "${against_cpu[@]}" --set 'analyses=[compare, events, {plugin: artifacts, output: saved}]'
json "a launch is clean against the cpu, and has device times" 0 \
    '.findings == [] and any(.events[]; .event == "end" and .device_ns > 0 and .host_ns >= .device_ns)'
json "it is measured both isolated and accumulated" 0 \
    '[.events[] | select(.event == "measurement" and .name == "error") | .basis] == ["isolated", "accumulated"]'
ok "the program's binary is an artifact" test -s saved/binary-suite.cl.bin
ok "and so is its source" cmp -s saved/source-suite.cl suite.cl

launch sum_rows 'global: [256], local: [64]' '{in: wide}, {out: sums}, {local: 256}, {i32: 4}, {i32: 100000}' "${against_cpu[@]}"
json "a tree sum in local memory agrees with a plain one" 0 '.findings == []'
launch scalars 'global: 1' '{out: whole}, {out: real}, {i8: -128}, {u8: 255}, {i16: -32768}, {u16: 65535},
  {i32: -2147483648}, {u32: 4294967295}, {i64: -9007199254740993}, {u64: 18446744073709551615},
  {f32: 1.5}, {f64: 1e-300}, {c64: [2, -3]}' "${against_cpu[@]}" --set 'analyses=[{plugin: compare, rtol: 0, atol: 0}]'
json "scalars of every type arrive as they do on the cpu" 0 '.findings == [] and .checked == 2'
launch scale 'global: [100], options: -DEXTRA=2' "$copy, {f32: 3}" "${against_cpu[@]}"
json "build options reach the kernel" 1 'root.details | .pattern == "scaled" and (.factor | near(2))'
launch halve 'global: [1000], options: {opencl: -DFUDGE=1.004f, reference: ""}' \
    '{in: half_in}, {out: half_out}, {f32: 0.5}' --set program.reference=opencl
json "a scale of 1.004 is found in f16" 1 'root.details.pattern == "scaled"'

launch copy 'global: [128]' "$copy"
json "a grid that is too large overruns" 1 'root | .kind == "out_of_bounds" and .details.offset == 100 and .details.count == 28'
launch copy 'global: [96]' "$copy"
json "one that is too small leaves a tail" 1 'root | .kind == "unwritten" and .details.region == "[96:100]"'
launch next 'global: [100]' '{in: x}, {out: y}'
json "a read past the end is found through fmax" 1 'root | .tensor == "x" and .details.access == "read" and .details.offset == 100'
launch copy_and_clobber 'global: [100]' "$copy"
json "a changed input is found" 1 'root | .kind == "input_modified" and .index == [3]'

launch copy 'global: [100]' '{in: x}, {out: y}'
refused "too few arguments" "passes 2 arguments" "takes 3"
launch copy 'global: [100]' '{in: half_in}, {out: y}, {i32: 100}'
refused "a tensor of another dtype" "points to f32"
launch scale 'global: [100]' "$copy, {i32: 3}"
refused "a scalar of another type behind a typedef" "(real factor)" "takes f32"
launch scale 'global: [100]' '{in: x}, {out: real}, {i32: 4}, {f32: 3}'
refused "and a tensor" "(real* y)" "points to f32"
launch copy 'global: [100]' '{in: x}, {local: 4}, {i32: 100}'
refused "local memory for a buffer" "needs a tensor"
launch copy 'global: [100], local: [8]' "$copy"
refused "a local size that does not divide" "does not divide"
launch copy 'options: ""' "$copy"
refused "no grid" "needs 'global'"
launch sum_rows 'global: [64], local: [64]' '{in: wide}, {out: sums}, {local: 2000000000}, {i32: 1}, {i32: 1}'
refused "too much local memory" "local memory"
launch absent 'global: [1]' ''
refused "a missing kernel, with those that exist" "no kernel 'absent'" "copy"
launch scale 'global: [100], options: -DEXTRA=oops' "$copy, {f32: 3}"
refused "a compile error shows the log, with the user's file and line" "suite.cl:$(grep -n '\* EXTRA' suite.cl | cut -d: -f1):" "oops"

mkdir 'a b'
echo '#define VALUE 7' >'a b/value.h'
printf '\xEF\xBB\xBF#include "value.h"\r\n__kernel void set(__global float *y) { y[get_global_id(0)] = VALUE; }\r\n' >'a b/k.cl'
launch set 'global: [100]' '{out: y}' --set 'program.launches.0.kernel=a b/k.cl' --set 'analyses=[list]'
json "source from Windows includes a header from a folder with a space" 0 '.tensors[0].stats.min == 7'

run tenspect devices --json
first=$(jq '.backends[] | select(.backend == "opencl") | .devices[0]' "$out")
for device in 0 "$(jq -r '.name[0:6] | ascii_upcase' <<<"$first")"; do
    launch copy 'global: [100]' "$copy" --set "program.backend.device=$device" --set 'analyses=[events]'
    json "a device is chosen as '$device'" 0 ".events[0].name == $(jq .name <<<"$first")"
done
launch copy 'global: [100]' "$copy" --set program.backend.device=99
refused "a missing device lists those that exist" "no device '99'" "0: "

mkdir vendors
OCL_ICD_VENDORS=$PWD/vendors launch copy 'global: [100]' "$copy"
refused "with no driver there is no fall-back" "no OpenCL platform"
OCL_ICD_VENDORS=$PWD/vendors run tenspect run program.yaml --tap --skip-unavailable
prints "and --skip-unavailable skips" 0 "1..0 # SKIP"
OCL_ICD_VENDORS=$PWD/vendors run tenspect devices
prints "and devices says why" 0 "unavailable: no OpenCL platform"

# On a GPU these would take the display or the driver with them.
if [[ $(jq -r .properties.platform <<<"$first") == Portable* ]]; then
    launch crash 'global: [1]' '{out: y}, {i64: 1e15}'
    json "a crash names the launch" 1 'root | .kind == "crash" and .op == "crash"'
    launch spin 'global: [1], timeout: 0.3' '{inout: y}'
    json "so does a hang" 1 'root | .kind == "timeout" and .op == "spin"'
    POCL_KERNEL_CACHE=0 launch copy 'global: [100], timeout: 0.5, options: -DCOLD' "$copy"
    json "the driver's late compilation does not count as the kernel's time" 0 '.findings == []'
else
    skip "crashes and hangs" "the first device is not PoCL"
fi

for how in event read; do
    OPENCL_LAYERS=$TENSPECT_BUILD/tests/opencl/.libs/driver.so DRIVER_FAULT=$how launch copy 'global: [100]' "$copy"
    json "a fault that the driver reports by its $how is a crash" 1 \
        'root | .kind == "crash" and .op == "copy" and .details.error == "CL_OUT_OF_RESOURCES"'
done

if oclgrind=$(compgen -G '/usr/lib/oclgrind/liboclgrind-rt-icd.so') && cp /etc/OpenCL/vendors/*.icd vendors; then
    echo "$oclgrind" >vendors/oclgrind.icd
    export OCL_ICD_VENDORS=$PWD/vendors
    launch copy 'global: [96]' "$copy" --set program.backend.device=oclgrind --set 'analyses=[events]'
    json "a second driver is chosen by name, and the checks work on it" 1 \
        '(.events[0].name | contains("Oclgrind")) and root.details.region == "[96:100]"'

    # simulate BODY [ARGUMENTS...]: its one line is line 4.
    simulate() {
        printf 'kernel void k(global const float *x, global float *y) {\nlocal float s[50];\nint t = get_local_id(0), i = get_global_id(0);\n%s\n}\n' "$1" >k.cl
        launch k 'global: [100], local: [50]' '{in: x}, {out: y}' --set program.launches.0.kernel=k.cl \
            --set program.backend.device=oclgrind "${@:2}"
    }
    simulate 's[t] = x[i]; barrier(CLK_LOCAL_MEM_FENCE); y[i] = s[0];'
    json "a sound kernel is clean on Oclgrind" 0 '.findings == []'
    simulate 's[t] = x[i]; y[i] = s[0];'
    json "a race that it reports is a finding, with its line" 1 \
        'root | .kind == "race" and .details.source_line == 4 and (.details.source_file | endswith("k.cl"))'
    simulate 's[t] = x[i]; y[i] = s[0];' --set program.backend.device=Portable --set 'program.reference={plugin: opencl, device: oclgrind}'
    json "also where it is the reference" 1 'root | .kind == "race" and .details.side == "reference"'
    simulate 'y[i] = x[i]; if (t < 7) barrier(CLK_GLOBAL_MEM_FENCE);'
    json "so is a barrier that not all reach" 1 'root.kind == "barrier"'
    simulate 'volatile float own[4]; own[t % 5] = 1; y[i] = x[i];'
    json "an overrun of private memory" 1 'root.kind == "out_of_bounds"'
    simulate 'y[i] = x[i]; y[i + 1000000] = 1;'
    json "a write that jumps the guard band" 1 'root | .kind == "out_of_bounds" and .details.access == "write"'
    simulate 'y[i] = x[i]; ((volatile global const float *)x)[i + 1];' --set program.checks.guards=false
    json "and, with no guard bands, a read that changes nothing" 1 'root.details.access == "read"'
else
    skip "a second driver" "Oclgrind is not installed"
fi

done_testing
