#!/usr/bin/env bash
# export ttnn-json on TT-NN's reports.
# shellcheck source=lib.sh
. "$TENSPECT_SOURCE/tests/ttnn/lib.sh"

if [[ -d $samples ]]; then
    PYTHONPATH=$TENSPECT_SOURCE/bench "$python" "$TENSPECT_SOURCE/tests/ttnn/upstream.py" "$samples" >cases
    ok "the visualizer's eight cases and seventeen answers" test "$(wc -l <cases)" = 25
    while read -r folder path expected; do
        ok "$folder: $path" answers "$folder" "$path" "$expected"
    done <cases
    route "$samples/synthetic-v3" operations --rank 1
    json "one rank of a newer report" 0 'map(.name) == ["ttnn.zeros"]'
    route "$samples/synthetic-v3" buffer-pages
    refused "a newer report has no pages" "the route is buffer-chunks"
    route "$samples/synthetic-v3" "buffer-chunks?operation_id=2"
    json "but chunks" 0 'map(.num_pages) == [2, 2]'
else
    skip "the visualizer's own cases" "the shared samples are absent"
fi

report chain
run tenspect export ttnn-json chain
json "operations" 0 'map(.id) == [1, 2, 3, 4] and (.[1] | .duration == 2e-6 and (.device_operations[3] | .id == 3 and (has("counter") | not))
    and .inputs[1].consumers == [2] and .outputs[0].memory_config.shard_spec.shape == [32, 64] and (.outputs[0] | has("comparison") | not))'
route chain "/api/operations/3?device_id=0&tabId=x"
json "one operation, by an address from the browser" 0 '.l1_sizes == [1499136] and (.buffers | length == 200) and
    (.outputs[0].comparison | keys == ["local"]) and .inputs[0].comparison == null'
route chain inputs-outputs
json "inputs and outputs" 0 '(.inputs | keys == ["1", "2", "3", "4"]) and .outputs["4"][0].id == 4'
route chain "tensors?buffer_type=1"
json "tensors" 0 'map(.device_addresses[0]) == [1404096, 1400000, 1404096, 1400000]'
route chain devices
json "devices" 0 'length == 1 and (.[0] | length == 18 and .cb_limit == 1395424)'
route chain "operation-buffers/2?buffer_type=1"
json "one operation's buffers" 0 '.buffers[1] == {device_id: 0, address: 1404096, buffer_type: 1, size: 4096}'
route chain "buffer-pages?address=1400000,5&operation_id=4"
json "pages" 0 'length == 64 and .[63].id == "4_63"'
route chain "buffer?address=32&operation_id=2"
json "the next buffer at an address" 0 '.operation_id == 3'

report mixed "CREATE TABLE old AS SELECT * FROM buffers; DELETE FROM buffers;
    INSERT INTO buffers SELECT o.* FROM old AS o, (SELECT 1 FROM old LIMIT 10) ORDER BY address"
route mixed operation-buffers
json "scattered rows, and more output than one piece" 0 'map(.buffers | length == 2000 and . == sort_by(.address)) == [true, true, true, true]'

report odd "UPDATE operations SET name = 'a\"\\' || char(1, 10, 233, 128512) || x'ff', duration = 9e999 WHERE operation_id = 1;
    UPDATE captured_graph SET captured_graph = CASE operation_id
        WHEN 1 THEN ' [ {\"id\": 9, \"s\": \"}\\\",\", \"counter\" : 4, \"p\": {\"counter\": 1}} , {}, 5 ] '
        WHEN 2 THEN '[{\"counter\"' WHEN 3 THEN '{}' END"
route odd operations
json "any text and any number stay valid JSON" 0 '.[0] | .name == "a\"\\\u0001\né😀\ufffd" and .duration == "inf"'
json "only a node's own counter becomes its id" 0 'map(.device_operations) == [[{id: 4, s: "}\",", p: {counter: 1}}, {}, 5], "{}", {}, []]'
ok "a graph that is not JSON is reported" had 0 "$err" "the captured graph of operation 2 is not JSON"

report bad "UPDATE input_tensors SET tensor_id = 77 WHERE operation_id = 2 AND input_index = 1"
route bad operations/2
json "an unknown tensor is left out" 0 '.inputs | length == 1'
ok "with a warning" had 0 "$err" "operation 2 names the unknown tensor 77"
report bad "DROP TABLE buffers"
echo earlier >kept.json
route bad operation-buffers -o kept.json
refused "a missing table" "bad/db.sqlite: it lacks the table 'buffers'"
ok "leaves the output as it was" grep -q earlier kept.json
route chain operations/9
refused "an unknown operation" "it has no operation 9"
route chain tensor
refused "an unknown route" "did you mean 'tensors'"
route chain "tensors?device=0"
refused "an unknown filter" "'tensors' has no filter 'device'"
route chain "tensors?device_id=0 OR 1"
refused "a filter that is no number" "device_id takes whole numbers"
route chain "buffer?address=32"
refused "half a query" "needs both"
done_testing
