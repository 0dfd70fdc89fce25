#!/usr/bin/env bash
# Damaged and hostile files: refused by name and cause in bounded memory, with the rest still read.
source "$(dirname "$0")/lib.sh"
need_numpy

# ASan reserves terabytes of addresses, so it has a cap of its own.
address_space=$((512 * 1024))
if grep -qa __asan_init "$TENSPECT_BUILD/tenspect"; then
    address_space=$(ulimit -v)
    skip "all of this in 512 MiB" "a sanitizer needs more"
fi

# capped COMMAND...: in bounded memory and CPU time, which a busy machine does not stretch.
capped() (
    export ASAN_OPTIONS=$ASAN_OPTIONS:hard_rss_limit_mb=2048
    ulimit -v "$address_space" -t 120
    exec timeout 900 "$@"
)

"$python" "$TENSPECT_SOURCE/tests/files/hostile.py" >refusals
while read -r file message; do
    run capped tenspect check "$file"
    refused "$file: $message" "$file: " "$message"
done <refusals

numpy <<'END'
import io, pickle, subprocess, zipfile

class Payload:
    def __reduce__(self):
        return os.mkdir, ("it-ran",)

cycle = {"code": Payload(), "x": np.float32([1, 2])}
cycle["self"] = [cycle]
pickle.dump(cycle, open("payload.pkl", "wb"))
np.save("payload.npy", cycle)

with open("appended.pkl", "wb") as file:
    for value in 1.0, np.nan, 2.0:
        pickle.dump({"loss": np.float32(value)}, file)
    file.truncate(file.tell() - 5)

subprocess.call([sys.executable, "-c", """if True:
    import os, numpy as np
    class Dies:
        def __reduce__(self):
            file.flush()
            os._exit(1)
    file = open("died.npz", "wb")
    np.savez(file, a=np.arange(3), b=np.ones(9000), c=np.array([Dies()]))"""])

np.savez_compressed("flipped.npz", a=np.arange(9), b=rng.integers(256, size=400_000, dtype="u1"))
content = bytearray(open("flipped.npz", "rb").read())
content[300_000] ^= 1
open("flipped.npz", "wb").write(content)

for name, shape, order in ("small", 3, "C"), ("large", (999, 999), "C"), ("fortran", (999, 999), "F"):
    np.savez(f"stored-{name}.npz", a=np.arange(9), b=np.full(shape, 0x55, "u1", order))
    content = open(f"stored-{name}.npz", "rb").read()
    open(f"stored-{name}.npz", "wb").write(content.replace(b"UUU", b"UTU", 1))

np.savez("mixed.npz", fp8=np.uint8([0x38]).view("V1"), mask=np.uint8([0x38]), bf16=np.uint16([0x3F80]).view("V2"))

with zipfile.ZipFile("large.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
    with archive.open("a.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, dict(descr="<i4", fortran_order=False, shape=(150, 1 << 20)))
        for row in range(150):
            member.write(np.full(1 << 20, row, "i4").tobytes())

for name, members in ("arrays", ["dump/a.npy"]), ("medley", ["dump/a.npy", "dump/b.pt"]):
    with zipfile.ZipFile(f"{name}.zip", "w") as archive:
        archive.writestr("dump/", "")
        for member in members:
            archive.write("payload.npy", member)

os.mkdir("many")
buffer = io.BytesIO()
np.savez_compressed(buffer, x=np.ones(2))
for number in range(300):
    open(f"many/{number}.npz", "wb").write(buffer.getvalue())
    pickle.dump(np.ones(2), open(f"many/{number}.pkl", "wb"), 2)
END
for file in payload.pkl payload.npy; do
    run tenspect ls $file --json
    json "$file: an unknown object is opaque, and a cycle ends" 0 \
        '[.tensors[] | [.name, .dtype, .original_dtype]] == [["code", "opaque", "posix.mkdir"], ["x", "f32", null]]'
done
ok "and nothing in them ran" test ! -e it-ran
run tenspect check appended.pkl --json
json "pickles that follow each other are calls, up to one that was cut" 1 \
    '.checked == 2 and root.call == 1 and any(.findings[]; .kind == "incomplete")'
run tenspect check died.npz --json
json "an archive whose writer died gives its whole members, and is incomplete" 1 \
    '.verdict == "incomplete" and .checked == 2 and .findings[0].kind == "incomplete"'
run tenspect check flipped.npz --json
json "one flipped bit in a deflated member is found" 1 \
    '.verdict == "incomplete" and .checked == 1 and (.findings[0].message | contains("b: the data is damaged"))'
for file in stored-{small,large,fortran}.npz; do
    run tenspect ls "$file" --json
    json "$file: and in a stored one" 0 \
        '.verdict == "incomplete" and .checked == 1 and (.findings[0].message | test("b: .*the data is damaged"))'
done
run tenspect check mixed.npz --json
json "an ambiguous member names the flag, and the others are checked" 1 \
    '.verdict == "incomplete" and .checked == 2 and (.findings[0].message | contains("fp8") and contains("--dtype"))'
run tenspect check mixed.npz --set source.ops=mask --json
json "unless it is not selected" 0 '.checked == 1 and .findings == []'
run tenspect ls mixed.npz --dtype f8e4m3fn --json
json "the flag settles that member alone" 0 '[.tensors[] | [.dtype, .stats.max]] == [["f8e4m3fn", 1], ["u8", 56], ["bf16", 1]]'
run tenspect ls arrays.zip --json
json "a packed folder of .npy files is an .npz" 0 '.tensors[1].name == "dump/a/x"'
run tenspect check medley.zip
refused "one with other files is not, since they would go unchecked" "medley.zip"

run capped tenspect ls large.npz --json
json "a member that inflates past the cap is read in pieces" 0 '.tensors[0].stats | .max == 149 and (.mean | near(74.5))'
run capped tenspect show large.npz '[::-37, 5]' --json
json "and in any order" 0 '.tensors[0].values == [149, 112, 75, 38, 1]'
run tenspect ls large.npz --set source.max_expanded=0
refused "unless the limit is lower" "expands to 600 MiB"
run bash -c 'ulimit -n 32 && tenspect diff many many --json'
json "a diff keeps more files than it may have open" 0 '.checked == 600'

done_testing
