#!/usr/bin/env bash
# Raw .bin files: with flags, and borrowing from their partners in a diff.
source "$(dirname "$0")/lib.sh"
need_numpy

numpy <<'END'
x = rng.normal(size=(30, 20)).astype("f4")
bad = x.copy()
bad[7, 9] += 1
os.mkdir("ref"), os.mkdir("device")
for name, values in {"l.1": x, "l.2": bad}.items():
    np.save(f"ref/{name}.npy", np.asfortranarray(x))
    values.tofile(f"device/{name}.bin")
x.astype("f2").tofile("half.bin")
np.arange(6, dtype="i2").tofile("count.bin")
np.arange(6, dtype=">i2").tofile("big.dat")
END
for shape in 2,3 2x3 '[2, 3]' '(2, 3)' 2,-1; do
    run tenspect show count.bin --dtype int16 --shape "$shape" --json
    json "--shape $shape" 0 '.tensors[0] | .shape == [2, 3] and .values == [0, 1, 2, 3, 4, 5]'
done
run tenspect show big.dat --dtype i16 --shape 6 --set source.byte_order=big --json
json "with a shape, any extension will do; so will either byte order" 0 '.tensors[0].values == [0, 1, 2, 3, 4, 5]'
run tenspect ls count.bin --dtype i32 --json
json "without a shape there is one dimension" 0 '.tensors[0].shape == [3]'
run tenspect check count.bin
refused "without a dtype, the flags are named" "count.bin" "--dtype" "--shape"
run tenspect ls count.bin --dtype f32 --shape 2,3
refused "a size that does not fit" "12 bytes" "needs 24"
run tenspect ls count.bin --dtype f64
refused "nor is a last part dropped" "a multiple of 8"
run tenspect ls count.bin --dtype i16 --shape -1,-1
refused "two unknown sizes" "--shape" "one may be -1"
run tenspect ls count.bin --dtype i16 --shape 4611686018427387904,8
refused "a shape that overflows" "impossibly large"

run tenspect diff ref device --json
json "a diff borrows dtype and shape, and says so" 1 \
    '.checked == 2 and [errors[] | [.op, .index]] == [["l.2", [7, 9]]] and (.notices[0] | contains("dtype and shape"))'
run tenspect diff device ref --json
json "also for a raw reference" 1 '[errors[] | [.op, .index]] == [["l.2", [7, 9]]]'
run tenspect diff ref/l.1.npy half.bin --dtype f16 --json
json "--dtype names the raw side's type, and the shape is still borrowed" 0 '.checked == 1 and .findings == []'
run tenspect diff ref/l.1.npy half.bin --json
json "without it, the sizes and the flag are named" 2 \
    '.findings[0].message | contains("1200 raw bytes") and contains("2400") and contains("--dtype")'
cp half.bin device/l.2.bin
run tenspect diff ref device --json
json "in a folder, that makes the verdict incomplete" 1 '.verdict == "incomplete" and .checked == 1 and .unchecked == 1'
run tenspect diff half.bin half.bin --json
json "two raw files have nothing to borrow" 2 '.findings[0].message | contains("no dtype to lend")'
run tenspect diff half.bin device/l.2.bin --dtype f16 --json
json "until --dtype is given" 0 '.checked == 1'

done_testing
