#!/usr/bin/env bash
# Block types: analyses see decoded values, from raw files, source plugins and captured programs.
source "$(dirname "$0")/capture/lib.sh"
need_numpy

# Random codes under every f16 scale, and every E8M0 one. The values follow from the definitions.
numpy <<'END'
def save(name, scale_bytes, code_bytes, scales, elements):
    blocks = np.hstack([scale_bytes, code_bytes])
    values = (scales.astype("f8")[:, None] * elements).astype("f4")
    blocks.tofile(f"{name}-all.bin")
    np.save(f"{name}-all.npy", values.reshape(-1, 64))
    usual = np.flatnonzero((scales > 0.01) & (scales < 100))[:12]
    blocks[usual].tofile(f"{name}.bin")
    np.save(f"{name}.npy", values[usual].reshape(6, 64))

halves = np.arange(65536, dtype="<u2")
half_bytes, half_values = halves.view("u1").reshape(-1, 2), halves.view("<f2")
codes = rng.integers(-128, 128, (65536, 32))
save("q8_0", half_bytes, codes.astype("i1").view("u1"), half_values, codes)
codes = rng.integers(0, 16, (65536, 32))
packed = (codes[:, :16] + 16 * codes[:, 16:]).astype("u1")
save("q4_0", half_bytes, packed, half_values, codes - 8)
magnitudes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
e2m1 = np.concatenate([magnitudes, 0 - magnitudes])
exponents = np.arange(65536) % 256
save("mxfp4", exponents.astype("u1")[:, None], packed, 2.0 ** (exponents - 127), e2m1[codes])
np.save("transposed.npy", np.load("q8_0.npy").T)
np.save("part.npy", np.load("q8_0.npy")[1:5, 29:40:2])
changed = np.load("q4_0.npy")
changed[3, 40] += 1
np.save("changed.npy", changed)
END

# same_bits A.npy B.npy: but for the payloads of NaN.
same_bits() {
    numpy "$@" <<'END'
a, b = (np.load(path) for path in sys.argv[1:])
sys.exit(not (a.dtype == b.dtype == "f4" and a.shape == b.shape and
              np.all((a.view("u4") == b.view("u4")) | (np.isnan(a) & np.isnan(b)))))
END
}

for type in q8_0 q4_0 mxfp4; do
    run tenspect export npy "$type-all.bin" --dtype "$type" --shape=-1,64 -o "out-$type"
    ok "$type is exported as f32, bit for bit" same_bits "$type-all.npy" "out-$type"/*.npy
    run tenspect ls "$type-all.npy" --json
    stats=$(jq -c '.tensors[0].stats' "$out")
    run tenspect ls "$type-all.bin" --dtype "$type" --shape 32768,-1 --json
    json "and has the summary of its values" 0 \
        ".tensors[0] | .dtype == \"f32\" and .original_dtype == \"$type\" and .stats == $stats"
    run tenspect diff "$type.npy" "$type.bin" --dtype "$type" --rtol 0 --atol 0 --json
    json "and takes its partner's shape in a diff" 0 '.verdict == "clean" and .checked == 1'
done

run tenspect diff changed.npy q4_0.bin --dtype q4_0 --json
json "diff names the element that differs" 1 'root.index == [3, 40]'
run tenspect check q8_0-all.bin --dtype q8_0 --json
json "check finds a scale that is not finite" 1 'root.kind == "nonfinite"'
run tenspect ls q8_0.bin --dtype q8_0
prints "ls prints the stored type" 0 q8_0 384
run tenspect show q8_0.bin 'q8_0[1:5,29:40:2]' --dtype q8_0 --shape 6,64
prints "so does show, of a slice too" 0 "q8_0 [4"
run tenspect show q8_0.bin 'q8_0[1:5,29:40:2]' --dtype q8_0 --shape 6,64 -o slice.npy
ok "a slice may begin and end within blocks" same_bits part.npy slice.npy

echo '{source: {path: q8_0.bin, dtype: q8_0, shape: [6, 64]}, store: {path: stored, keep: all}}' >store.yaml
run tenspect run store.yaml
run tenspect ls stored --json
json "a stored run keeps the type" 0 '.tensors[0].original_dtype == "q8_0"'
run tenspect show stored -o stored.npy
ok "and the values" same_bits q8_0.npy stored.npy

head -c 100 q8_0.bin >cut.bin
run tenspect ls cut.bin --dtype q8_0
refused "a file that is not whole blocks" cut.bin "100 bytes" "blocks of 32 elements and 34 bytes"
run tenspect ls q8_0.bin --dtype q8_0 --shape 8,48
refused "a row that is not" q8_0.bin "blocks of 32 elements" "not 48"
run tenspect ls q8_0.bin --dtype q8_0 --set source.byte_order=big
refused "swapped blocks" "byte order"
run tenspect diff q8_0.npy q8_0.npy --precision q8_0
refused "an option that is for elements" "cannot be the block type q8_0"

# A transposed view, after a header of 5 bytes, in a storage that is SIZE bytes long.
for size in 413 412; do
    plugin "source-blocks$size" -DSIZE="$size" -DNAME="\"blocks$size\"" <<'END'
#include <stdio.h>
#include <tenspect/plugin.h>
static unsigned char bytes[413];
static int copy(void *context, uint64_t offset, size_t length, void *buffer) {
    return offset + length > SIZE || !memcpy(buffer, bytes + offset, length);
}
static TspProbe probe(const TspRequest *request) { return TSP_PROBE_NO; }
static int next(const TspHost *host, void *state, const TspRequest *request) {
    FILE *file = fopen(request->path, "rb");
    if (file == NULL || fread(bytes + 5, 1, 408, file) != 408 || fclose(file) != 0)
        return host->fail(host, "cannot read it");
    TspTensor tensor = {"w", .offset = 5, .storage = host->storage_new(host, SIZE, copy, NULL, NULL),
        .view = {NULL, host->dtype_named("q8_0")->dtype, 2, (int64_t[]){64, 6}, (int64_t[]){1, 64}}};
    int status = host->emit(host, &(TspEvent){.type = TSP_EVENT_TENSOR, .tensor = &tensor});
    host->storage_release(tensor.storage);
    return status;
}
TSP_SOURCE(.name = NAME, .summary = "gives blocks", .probe = probe, .next = next);
END
done
run tenspect show q8_0.bin --set source.plugin=blocks413 -o from-plugin.npy
ok "a plugin's blocks may have an offset and strides" same_bits transposed.npy from-plugin.npy
run tenspect ls q8_0.bin --set source.plugin=blocks412
refused "but must lie within their storage" "reaches outside its 412 bytes"

record --keep all -- instrumented blocks
run tenspect show run rows --json
json "a program's blocks are captured" 0 '.tensors[0] | .original_dtype == "q8_0" and
    .values == [(range(-3; 29) | . / 2), (range(29; 61) | . * 2)] and .stats.max == 120'
run tenspect show run columns --json
json "with strides too" 0 '.tensors[0].values == [range(-3; 29) | . / 2, (. + 32) * 2]'
record -- instrumented blocks 1
says "a view that is not whole blocks makes the run incomplete" 0 "rows of 40" "blocks of 32" INCOMPLETE

done_testing
