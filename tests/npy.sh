#!/usr/bin/env bash
# .npy files and folders, as NumPy writes them, through ls, show and check.
source "$(dirname "$0")/lib.sh"
need_numpy

numpy <<'END'
os.mkdir("all")
base = rng.normal(size=(3, 4, 5)) * 20
for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split():
    values = (abs(base) if code[0] == "u" else base + 1j * base[::-1] if code[0] == "c" else base).astype(code)
    name = values.dtype.name
    np.save(f"all/{name}.npy", values)
    np.save(f"all/{name}-fortran.npy", np.asfortranarray(values))
    np.save(f"all/{name}-big.npy", values.astype(values.dtype.newbyteorder(">")))
for major in (2, 3):
    with open(f"all/version{major}.npy", "wb") as file:
        np.lib.format.write_array(file, base, version=(major, 0))
np.save("all/scalar.npy", np.float32(3))
END
run tenspect ls all --json
ok "ls gives NumPy's statistics for every dtype, order and version" numpy "$out" <<'END'
rows = json.load(open(sys.argv[1]))["tensors"]
assert len(rows) == 45
for row in rows:
    values = np.load(f"all/{row['name']}.npy")
    assert list(values.shape) == row["shape"], row
    values = (abs(values.astype("c16")) if values.dtype.kind == "c" else values).astype("f8")
    expected = dict(min=values.min(), max=values.max(), mean=values.mean(), std=values.std(),
                    abs_mean=abs(values).mean(), l2=np.linalg.norm(values.ravel()), count=values.size,
                    zero=(values == 0).sum(), negative=(values < 0).sum())
    for key, value in expected.items():
        assert np.isclose(row["stats"][key], value, rtol=1e-5, atol=1e-5), (row, key, value)
END
mkdir saved
for file in all/*.npy; do tenspect show "$file" -o "saved/${file#all/}"; done
ok "show -o writes what NumPy reads back equal" numpy <<'END'
for name in os.listdir("all"):
    before, after = np.load(f"all/{name}"), np.load(f"saved/{name}")
    assert before.dtype.name == after.dtype.name and np.array_equal(before, after), name
END

numpy <<'END'
bad = np.asfortranarray(np.ones((3, 4), "f4"))
bad[1, 2] = bad[2, 0] = np.nan
os.makedirs("dump/block")
os.mkdir("masked")
np.save("dump/layer.1.npy", np.arange(3))
np.save("dump/layer.2.npy", bad)
np.save("dump/layer.10.npy", np.float32([np.inf]))
np.save("dump/block/fine.npy", np.zeros((0, 3), "f4"))
np.save("masked/scores.npy", np.float32([0, -np.inf]))
np.save("masked/softmax.npy", np.float32([1, 0]))
np.save("text.npy", np.array(["a", "b"]))
np.save("records.npy", np.zeros(2, dtype=[("a]'", "f4"), ("b", "i4", (2,))]))
np.save("void2.npy", np.frombuffer(bytes([0x80, 0x3F, 0, 0x40]), "V2"))
np.save("void1.npy", np.frombuffer(bytes([0x38, 0x80, 0x7F]), "V1"))
np.save("long.npy", np.arange(10000, dtype="f4").reshape(100, 100))
with open("appended.npy", "wb") as file:
    np.save(file, np.float32([1]))
    np.save(file, np.array(["text"]))
    np.save(file, np.float32([np.nan]))
END
echo notes >dump/README
ln -s .. dump/block/loop
run tenspect ls dump --json
json "a folder is read in natural order, and a stray file is mentioned" 0 \
    '[.tensors[].name] == ["block/fine", "layer.1", "layer.2", "layer.10"] and (.notices[0] | contains("README"))'
json "statistics are over the finite elements, and null with none" 0 \
    '(tensor("layer.2").stats | .nan == 2 and .mean == 1 and .count == 12) and tensor("layer.10").stats.min == null'
run tenspect check dump --json
json "check names the first NaN in logical order" 1 'root | .op == "layer.2" and .index == [1, 2]'
run tenspect check dump
prints "and says that first means by name" 1 "layer.2 is the first to go wrong, by name"
run tenspect check dump --ignore 'layer.2' --ignore '*10' --json
json "--ignore leaves tensors out, and counts them" 0 '.checked == 2 and .unchecked == 2'
run tenspect check dump --ignore '*'
refused "ignoring everything is never a pass" "nothing was checked"
run tenspect check dump --steps 1:
refused "nor is selecting nothing" "nothing was checked"
echo 'source: {plugin: npy, path: dump, ops: "layer.1*"}' >folder.yaml
run tenspect run folder.yaml --json
json "a pipeline names the plugin for a folder, and selects ops" 1 '[errors[].op] == ["layer.10"] and .checked == 2'
run tenspect check masked --json
json "a mask that a later tensor has absorbed is a warning" 0 '[.findings[].severity] == ["warning"]'
run tenspect check masked/scores.npy --json
json "alone, -Inf is an error" 1 'root.index == [1]'
run tenspect check appended.npy --json
json "arrays appended to one file are all read" 1 'root.call == 2'

run tenspect show dump layer.2
prints "show prints the summary and the values" 0 "f32 [3, 4]" "NaN at [1, 2]" "[1]    1  1  nan  1"
run tenspect show long.npy
prints "of a large tensor, the corners" 0 "[99]  9900  9901  9902  9903  ...  9996"
run tenspect show dump 'layer*'
refused "an ambiguous name lists the candidates" "ambiguous" "layer.10"
run tenspect show dump layer.3
refused "so does an unknown one" "no tensor matches 'layer.3'" "layer.2"
run tenspect show dump layer.2 -o absent/x.npy
refused "a file that cannot be written is named" "absent/x.npy"

run tenspect show void2.npy --json
json "two raw bytes are taken as bf16, and that is said" 0 '.tensors[0].values == [1, 2] and (.notices[0] | contains("bf16"))'
run tenspect check void1.npy
refused "one raw byte is ambiguous" "void1.npy" "--dtype"
run tenspect show void1.npy --dtype f8e4m3fnuz --json
json "until --dtype settles it" 0 '.tensors[0].values == [0.5, "nan", 240]'
run tenspect ls long.npy --dtype f16 --json
json "--dtype never misreads a file that has a type" 0 '.tensors[0].dtype == "f32" and (.notices[0] | contains("does not apply"))'
for file in text records; do
    run tenspect ls $file.npy --json
    json "$file are listed as opaque" 0 '.tensors[0] | .dtype == "opaque" and .has_values == false'
done
run tenspect check text.npy
refused "and checking only those is no pass" "nothing was checked"

cut_everywhere() {
    local size
    size=$(wc -c <dump/layer.1.npy)
    for ((length = 0; length < size; length += length < 14 ? 1 : 7)); do
        head -c $length dump/layer.1.npy >cut.npy
        run tenspect check cut.npy
        had 2 "$err" "cut.npy: " || return 1
    done
}
ok "a file cut at any length is refused by name" cut_everywhere
cp cut.npy masked/cut.npy
run tenspect check masked --json
json "in a folder it makes the verdict incomplete, and the others are checked" 1 \
    '.verdict == "incomplete" and .checked == 2 and .unchecked == 1 and .findings[0].kind == "unreadable"'

header() {
    printf '\x93NUMPY\x01\x00\x76\x00%-117s\n12345678' "$1" >made.npy
    run tenspect ls made.npy --json
}
header '{"shape": (2L,), "fortran_order": False, "descr": "<f4"}'
json "a header from another writer is read" 0 '.tensors[0].shape == [2]'
header "{'descr': '<f4', 'fortran_order': False, 'shape': (4611686018427387904, 4)}"
refused "a shape that overflows" "impossibly large"
header "{'descr': '<f4', 'fortran_order': False, 'shape': (-2,)}"
refused "a negative one" "not a tuple of sizes"
header "{'descr': '<f4', 'fortran_order': False, 'shape': (1,)}"
refused "data beyond the shape" "4 bytes follow the array"
header "{'descr': '<f4', 'shape': (2,)}"
refused "a missing key" "lacks"
mkdir empty
run tenspect check empty
refused "an empty folder" "nothing was checked"
mkfifo pipe
run tenspect check pipe
refused "a pipe, without waiting on it" "not a regular file"

cp "$TENSPECT_SOURCE/tests/kernels/suite.c" .
cat >from-file.yaml <<'END'
program:
  backend: cpu
  tensors: {x: {file: all/float32-fortran.npy}, y: {dtype: f32, shape: [3, 4, 5]}}
  launches: [{name: copy, kernel: suite.c, args: [{in: x}, {out: y}, {i32: 60}]}]
analyses: [{plugin: show, name: y, output: y.npy}]
END
run tenspect run from-file.yaml
ok "a kernel gets a file's values in row-major order" cmp -s y.npy saved/float32.npy
run tenspect run from-file.yaml --set program.tensors.x.dtype=f64
refused "a dtype that disagrees with the file" "holds f32, not f64"
run tenspect run from-file.yaml --set program.tensors.x.file=absent.npy
refused "a missing file" "absent.npy: No such file"

done_testing
