#!/usr/bin/env bash
# The ttnn source on the profiler's tables.
# shellcheck source=lib.sh
. "$TENSPECT_SOURCE/tests/ttnn/lib.sh"

cat >plain.csv <<'END'
OP CODE,OP TYPE,DEVICE ID,ATTRIBUTES,HOST DURATION [ns],DEVICE KERNEL DURATION [ns],INPUT_0_W,INPUT_0_Z,INPUT_0_Y,INPUT_0_X,INPUT_0_DATATYPE
Matmul,tt_dnn_device,0,"{'a': 1, 'b': 2}",1500,1234567,1,1,30,2048,BFLOAT16
Sum,tt_dnn_device,0,,2500,2000,1,1,32,64,BFLOAT8_B
(torch) numel,python_fallback,,,700,,,,,,
END

# Its ops' times and its tensors' shapes.
digest() {
    tenspect export jsonl "$1" --set 'analyses=[{plugin: jsonl}]' 2>"$err" | jq -sc 'map(if .event == "op"
        then [.name, .host_end - .host_begin, (.device_end // 0) - (.device_begin // 0)] else .shape end)' >"$out"
    [[ $(cat "$out") == '[[1,1,30,2048],["Matmul",1500,1234567],[1,1,32,64],["Sum",2500,2000],["(torch) numel",700,0]]' ]]
}
ok "times and shapes" digest plain.csv

# resaved DESCRIPTION COMMAND...
resaved() {
    "${@:2}" <plain.csv >ops_perf_results.csv
    ok "$1" digest ops_perf_results.csv
}
resaved "a mark of byte order, and CRLF" sed -e '1s/^/\xef\xbb\xbf/' -e 's/$/\r/'
resaved "UTF-16" iconv -t UTF-16
resaved "semicolons, and points between thousands" sed -e 's/,/;/g' -e 's/1234567/1.234.567/' -e 's/2500/2.500,00/'
resaved "commas between thousands, and exponents" sed -e 's/1234567/"1,234,567"/' -e 's/2500/2.5E+03/'
resaved "a title, and a row of totals" sed -e '1i Run 7' -e "\$a Total,,,,4700,1236567,,,,,"
resaved "headings in other words" sed -e '1s/ /_/g' -e '1s/.*/\L&/'
resaved "padded dimensions" sed -e '1s/_Y,/_Y_PAD[LOGICAL],/' -e 's/,30,/,32[30],/'

run tenspect profile plain.csv
prints "the host's total says what it covers" 0 "Time on the host: 700 ns in 1 call with no device time"
cat >blocks.csv <<'END'
OP CODE,DEVICE KERNEL DURATION [ns],INPUT_0_W,INPUT_0_DATATYPE,OUTPUT_0_W,OUTPUT_0_DATATYPE
Typecast,3000,1024,FLOAT32,1024,BFLOAT16
Typecast,2000,1024,BFLOAT8_B,1024,BFLOAT16
Typecast,1000,1024,BFLOAT4_B,1024,BFLOAT16
Typecast,500,1024,FUTURE,1024,BFLOAT16
END
run tenspect profile blocks.csv --json
json "block floats are told apart, and count with their shared exponents" 0 '
    .ops[:3] | map([.shape, .bytes]) ==
        [["f32[1024]", 4096 + 2048], ["BFLOAT8_B[1024]", 1088 + 2048], ["BFLOAT4_B[1024]", 576 + 2048]]'
json "a type of unknown size leaves the bandwidth unknown" 0 '.ops[3] | .bytes == null and .bytes_per_second == null'

sed 's/2500/soon/' plain.csv >bad.csv
run tenspect profile bad.csv
refused "a time that is no number" "bad.csv:3: 'soon' is not a valid HOST DURATION"
head -c -12 plain.csv >cut.csv
run tenspect profile cut.csv
ok "a row that was cut short" had 0 "$err" "cut.csv:4: the row is not whole"

if [[ -d $samples ]]; then
    tenspect export jsonl "$samples/upstream-samples" --set 'analyses=[{plugin: jsonl}]' >events
    total=$("$python" -c 'import csv, sys
print(sum(int(row["DEVICE KERNEL DURATION [ns]"] or 0) for row in csv.DictReader(open(sys.argv[1]))))' \
        "$samples"/upstream-samples/ops_perf_results*)
    run jq -s 'map(select(.event == "op"))' events
    json "a table from real hardware" 0 "length == 1179 and (map((.device_end // 0) - (.device_begin // 0)) | add == $total)"
else
    skip "a table from real hardware" "the shared samples are absent"
fi
done_testing
