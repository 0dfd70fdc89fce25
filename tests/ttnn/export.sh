#!/usr/bin/env bash
# export ttnn, and export ttnn-json on other sources than reports.
# shellcheck source=lib.sh
. "$TENSPECT_SOURCE/tests/ttnn/lib.sh"

cat >device.c <<'END'
void twice(const float *x, float *y) { for (int i = 0; i < 64; i++) y[i] = 2 * x[i]; }
void thrice(const float *x, float *y) { for (int i = 0; i < 64; i++) y[i] = 3 * x[i]; }
END
cat >device.cl <<'END'
kernel void twice(global const float *x, global float *y) { y[get_global_id(0)] = 2 * x[get_global_id(0)]; }
kernel void thrice(global const float *x, global float *y) { y[get_global_id(0)] = 6 * x[get_global_id(0)]; }
END
cat >chain.yaml <<'END'
program:
  backend: opencl
  reference: cpu
  tensors: {x: {dtype: f32, shape: [8, 8], fill: normal}, y: {dtype: f32, shape: [8, 8]}}
  launches:
    - {name: before, entry: twice, kernel: &both {opencl: device.cl, cpu: device.c}, global: [64], args: [{in: x}, {out: y}]}
    - {name: "it's <wrong>", entry: thrice, kernel: *both, global: [64], args: [{in: y}, {out: x}]}
    - {name: after, entry: twice, kernel: *both, global: [64], args: [{in: x}, {out: y}]}
END
need_opencl
run tenspect run chain.yaml -o run
run tenspect export ttnn run -o exported
prints "a run becomes a report" 0 "ttnn-visualizer --profiler-path"
ok "of two files" test "$(ls -A exported)" = $'config.json\ndb.sqlite'
route exported operations
json "each write is a tensor of its own, tied to its reader" 0 'map([.inputs[0].id, .outputs[0].id, .outputs[0].consumers]) ==
    [[1, 2, [2]], [2, 3, [3]], [3, 4, []]] and .[1].name == "it\u0027s <wrong>"'
json "with TT-NN's spellings, a time and a source line" 0 '.[0] | .duration > 0 and (.stack_trace | test("File \".*chain.yaml\", line 6")) and
    (.outputs[0] | .shape == "Shape([8, 8])" and .dtype == "DataType.FLOAT32" and .device_addresses == [.address])'
cp "$out" operations.json
ok "ttnn-json on the run is that export, serialized" answers run operations operations.json
route run tensors
json "isolated comparisons are local, and accumulated ones global" 0 '.[1:] | map(.comparison | [.local.matches, .global.matches]) == [[1, 1], [0, 0], [1, 0]]'
selects "buffers lie apart, and none at 0" exported "SELECT address, max_size_per_bank FROM buffers WHERE operation_id = 3" "32|256 288|256"
selects "a wrong scale, which PCC misses, is the op's error" exported "SELECT operation_id, error_type FROM errors" "2|tenspect.mismatch"
run tenspect check exported --json
json "the report has the run's verdict" 1 'root | .op == "it\u0027s <wrong>" and .kind == "mismatch" and (.message | test("TT-NN") | not)'

mkdir ref new
numpy <<'END'
for name in "abcd":
    x = rng.standard_normal(256).astype("f4") if name != "d" else np.ones(4, "f4")
    np.save(f"ref/{name}.npy", x)
    if name == "b": x[3] = np.nan
    np.save(f"new/{name}.npy", x)
END
run tenspect export ttnn new --reference ref -o exported
selects "a stored reference gives both records, and no NaN passes for a PCC of 1" exported \
    "SELECT l.matches, g.matches, round(g.actual_pcc), g.desired_pcc FROM local_tensor_comparison_records AS l
     JOIN global_tensor_comparison_records AS g USING (tensor_id) ORDER BY tensor_id" \
    "1|1|1.0|0.9999 0|0|0.0|0.9999 1|1|1.0|0.9999 1|1|1.0|0.9999"
selects "the arguments tell a tensor's name and values" exported \
    "SELECT name, value LIKE 'f32[256], % 1 NaN' FROM operation_arguments WHERE operation_id = 2 LIMIT 1" "output 0: b|1"

report theirs
run tenspect export ttnn theirs -o again
prints "a source with no values" 0 "wrote"
route theirs "operation-buffers?buffer_type=1"
cp "$out" buffers.json
route again "operation-buffers?buffer_type=1"
json "TT-NN's own addresses stay" 0 ".[:4] == $(cat buffers.json)"
before=$(md5sum theirs/*)
run tenspect export ttnn run -o theirs
refused "a report that is not ours" "theirs/db.sqlite is not from an earlier export"
ok "is kept" test "$before" = "$(md5sum theirs/*)"
run tenspect export ttnn run
refused "no folder" "-o"
run tenspect export ttnn run --ops none -o nothing
refused "no ops" "no ops"
ok "leave no folder behind" test ! -e nothing

plugin source-script <"$TENSPECT_SOURCE/tests/scripts/source-script.c"
cat >alike.script <<'END'
allocate gpu0/dram id=7 bytes=100
allocate gpu0/l1 id=7 bytes=200
allocate gpu1/dram id=7 bytes=300
op first size=1
release gpu0/l1 id=7
op second size=1
release gpu1 id=7
op third size=1
END
run tenspect export ttnn alike.script -o alike
selects "one id may be in use on two devices, and in two kinds of memory" alike \
    "SELECT operation_id, sum(max_size_per_bank) FROM buffers GROUP BY 1" "1|600 2|400 3|100"
done_testing
