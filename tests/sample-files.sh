#!/usr/bin/env bash
# Small files that other versions of the libraries wrote, which are kept outside the project.
source "$(dirname "$0")/lib.sh"
samples=${TENSPECT_SHARED:-$TENSPECT_SOURCE/../shared}/data/files
[[ -d $samples ]] || skip_all "the sample files are not in $samples"

# holds SHAPE VALUES "FILE [ARGUMENTS]"...
holds() {
    local each words
    for each in "${@:3}"; do
        read -ra words <<<"$each"
        run tenspect show "$samples/${words[0]}" "${words[@]:1}" --json
        json "$each" 0 ".tensors[0] | .shape == $1 and .values == $2"
    done
}
holds '[2, 3]' '[range(6)]' {bf16,e5m2,bigend}.npy "e4m3fn.npy --dtype f8e4m3fn" \
    "e4m3fnuz.npy --dtype f8e4m3fnuz" "objdict.npy x" "s.npz l/0" "s.npz arr_0" "c.npz a" np_p{2,4,5}.pkl
holds '[3, 4]' '[range(12)]' "capture.pkl data/samples" {bf16,fp8,param,legacy}.pt \
    "o.safetensors "{first,layer.1,layer.2,layer.10} "fnuz.safetensors x"
holds '[2, 3]' '[range(6) | ., 0]' cplx.npy
holds '[2, 3]' '[0, 0, 0, 1, 1, 1]' boolean.npy
holds '[3, 2]' '[0, 3, 1, 4, 2, 5]' transposed.npy
holds '[]' '[3]' scalar.npy
holds '[0, 3]' '[]' empty.npy
holds '[2, 3]' '[1, 5, 9, 2, 6, 10]' view.pt
holds '[2]' '[5, 6]' slice.pt
holds '[4, 4]' '[range(16) | 1]' expand.pt
holds '[1, 2, 3, 4]' '[range(24)]' chlast.pt
holds '[1]' '[1, -2]' conj.pt
holds '[4]' '[2, 2, 2, 2]' "crashed.npz t2"

done_testing
