#!/usr/bin/env bash
# Against the real ttnn-visualizer, and PyTorch.
# shellcheck source=lib.sh
. "$TENSPECT_SOURCE/tests/ttnn/lib.sh"
need_peers
if grep -qaE '__[at]san_init' "$TENSPECT_BUILD/.libs/libtenspect.so.0"; then
    skip_all "Python cannot load a library that was built with a sanitizer"
fi
oldest=$TENSPECT_PEERS-ttnn-0.25.0 recent=$TENSPECT_PEERS-ttnn-0.108.0
[[ -d $oldest && -d $recent ]] || lacks "ttnn-visualizer is not installed"
/usr/bin/python3 -c 'import selenium' 2>/dev/null || lacks "Selenium is not installed"
driver=$TENSPECT_SOURCE/tests/ttnn/visualizer.py

report chain
mkdir chain/tensors
cat >network.py <<'END'
import torch
layer = torch.nn.Linear(16, 4, bias=False)
layer.weight.data.fill_(1)
y = layer(torch.ones(2, 4, 4).neg().flatten(1)).sqrt()
for number, tensor in (1, torch.ones(2)), (2, y.detach()), (3, y.detach()):
    torch.save(tensor, f"chain/tensors/{number}.pt")
END
run tenspect record -o run --keep all -- "$python" network.py
run tenspect check chain --json
json "check reads a report's .pt files" 1 '(errors | length == 1) and (root | .kind == "nonfinite" and .op == "ttnn.op2")'
rm chain/tensors/1.pt
run tenspect check chain
prints "and does not vouch for an input that has none" 1 "or it came from an input that has no values here"

run tenspect export ttnn run --reference run -o torch
selects "a view ties a PyTorch op to the next" torch "SELECT p.name, t.shape FROM operations AS v
    JOIN input_tensors AS i USING (operation_id) JOIN output_tensors AS made USING (tensor_id)
    JOIN operations AS p ON p.operation_id = made.operation_id
    JOIN output_tensors AS o ON o.operation_id = v.operation_id JOIN tensors AS t ON t.tensor_id = o.tensor_id
    WHERE v.name = '(view)' AND p.name = 'neg'" "neg|Shape([2, 16])"

routes=(operations operations/3 tensors tensors/2 devices operation-buffers "operation-buffers/2?buffer_type=0" buffer-pages)
for folder in chain torch; do
    run env -u PYTHONDONTWRITEBYTECODE PYTHONPATH="$oldest" "$python" "$driver" answer $folder answers "${routes[@]}"
    ok "0.25.0 serves $folder" test "$status" = 0
    for number in "${!routes[@]}"; do
        ok "and answers ${routes[number]} as we do" answers $folder "${routes[number]}" "answers/$number.json"
    done
done

route torch operations
faulty=$(jq '.[] | select(.name == "sqrt").id' "$out")
coproc server { TMPDIR=$scratch PYTHONPATH=$recent exec "$python" "$driver" serve torch 2>server.log; }
# shellcheck disable=SC2154 # coproc sets it.
pid=$server_PID
read -r -t 120 address <&"${server[0]}"
run /usr/bin/python3 "$TENSPECT_SOURCE/tests/ttnn/look.py" "$address" "operations/$faulty" tensors
kill "$pid"
prints "0.108.0 shows the faulty op in a browser" 0 "sqrt (network.py:4)" "View operation error" "Shape: [2, 4]" "8 NaN"
prints "and the tensors' comparisons" 0 "Matches Locally" "Matches Globally"
done_testing
