#!/usr/bin/env bash
# Checkpoints as their authors published them: every value against what their own library loads.
source "$(dirname "$0")/lib.sh"
need_peers
checkpoints=${TENSPECT_CHECKPOINTS:-$TENSPECT_PEERS-checkpoints}
mapfile -t files < <(find "$checkpoints" -name '*.safetensors' -o -name '*.pt' -o -name '*.pth' | sort)
((${#files[@]} > 0)) || lacks "there are no checkpoints in $checkpoints; ./dev check --all fetches some"

numpy "${files[@]}" <<'END'
import safetensors.torch, torch
for number, path in enumerate(sys.argv[1:]):
    tensors = (safetensors.torch.load_file(path) if path.endswith(".safetensors")
               else torch.load(path, map_location="cpu", weights_only=True, encoding="latin1"))
    os.mkdir(str(number))
    for name, tensor in tensors.items():
        np.save(f"{number}/{name}.npy", (tensor.double() if tensor.is_floating_point() else tensor).numpy())
END
for number in "${!files[@]}"; do
    run tenspect diff "$number" "${files[number]}" --rtol 0 --atol 0 --require-paired --json
    json "${files[number]#"$checkpoints/"}" 0 ".checked == $(find "$number" -type f | wc -l) and .unchecked == 0"
done

done_testing
