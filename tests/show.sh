#!/usr/bin/env bash
# tenspect show: slices against NumPy's, and histograms.
source "$(dirname "$0")/lib.sh"
need_numpy

numpy <<'END'
x = rng.normal(size=(5, 6, 7)).astype("f4")
np.save("x.npy", x)
np.savez_compressed("turned.npz", x=np.asfortranarray(x.astype(">f4")))
np.savez("names.npz", **{"w": np.arange(4), "w[0]": np.arange(2) + 7})
np.save("counts.npy", np.int8([0, 1, 1, 3]))
np.save("spread.npy", np.append(rng.normal(size=100_000), [np.nan, np.inf, -np.inf]))
np.save("wide.npy", np.float64([-1.7e308, 0, 1.7e308]))
np.save("constant.npy", np.ones(3))
END
ok "slices are NumPy's, in any layout, printed and saved" numpy <<'END'
import subprocess
x = np.load("x.npy")
for text in ("0;-1, 2;1:3;::2, ::-1;..., 3;2, ..., 1:-1:3;4:0:-3, -100:100;3:1;1, 2, 3;...;-2:,;"
             ":, 100:-100:-1;:, -100::-1;+1, ::1000").split(";"):
    wanted = eval(f"x[{text}]")
    for arguments in ["x.npy", f"[{text}]"], ["turned.npz", f"x[{text}]"], ["x.npy", "--slice", text]:
        found = json.loads(subprocess.check_output(["tenspect", "show", *arguments, "--json"]))["tensors"][0]
        assert found["shape"] == list(wanted.shape) and found["values"] == wanted.ravel().tolist(), arguments
        assert found["stats"]["max"] == (wanted.max() if wanted.size else None), arguments
    subprocess.check_call(["tenspect", "show", "turned.npz", f"x[{text}]", "-o", "part.npy"])
    assert np.array_equal(np.load("part.npy"), wanted), text
END
run tenspect show names.npz 'w[1:3]'
prints "the heading names the slice" 0 "w[1:3]  i64 [2]"
run tenspect show names.npz 'w[0]' --json
json "a name with brackets in it is not a slice" 0 '.tensors[0].values == [7, 8]'
run tenspect show names.npz 'w[0][1]' --json
json "and can be sliced" 0 '.tensors[0].values == [8]'
run tenspect show names.npz '0]'
refused "a part of a name leads to the whole" "the nearest are" "w[0]"
run tenspect show x.npy --slice 0,6
refused "an index past the end" "6 is outside dimension 1, whose size is 6"
run tenspect show x.npy --slice 0,0,0,0
refused "too many indices" "[5, 6, 7]" "more indices"
run tenspect show x.npy --slice ::0
refused "a step of 0" "cannot be 0"
run tenspect show x.npy --slice 0,,1
refused "an index that is left out" "'' is not an index"
run tenspect show x.npy --slice 1.5
refused "or is none" "'1.5' is not an index"

cp "$TENSPECT_SOURCE/tests/kernels/suite.c" .
cat >live.yaml <<'END'
program:
  backend: cpu
  tensors: {x: {file: x.npy}, y: {dtype: f32, shape: [5, 6, 7]}}
  launches: [{name: copy, kernel: suite.c, args: [{in: x}, {out: y}, {i32: 210}]}]
analyses: [{plugin: show, name: y, slice: "::-2, 3", output: live.npy}]
END
run tenspect run live.yaml
tenspect show x.npy '[::-2, 3]' -o stored.npy
ok "a running program's tensor can be sliced too" cmp -s live.npy stored.npy

run tenspect show spread.npy --json
ok "the histogram is NumPy's, of the finite values" numpy "$out" <<'END'
counts, edges = np.histogram(np.load("spread.npy")[:-3])
found = json.load(open(sys.argv[1]))["histogram"]
assert [bin["count"] for bin in found] == counts.tolist()
assert np.allclose([bin["from"] for bin in found], edges[:-1])
END
run tenspect show counts.npy
prints "a few whole numbers get a bar each" 0 "  0  1  $(printf '#%.0s' {1..20})" "  1  2  $(printf '#%.0s' {1..40})" "  2  0"
run tenspect show wide.npy --json
json "a range beyond the largest double" 0 '[.histogram[].count] | add == 3 and first == 1 and last == 1'
run tenspect show constant.npy --json
json "equal values have none" 0 'has("histogram") | not'

cp x.npy before.npy
run tenspect show x.npy --slice 0 -o ./x.npy
refused "the source is not an output" "x.npy is being read"
run tenspect export csv x.npy -o x.npy
ok "of any command" cmp x.npy before.npy

done_testing
