#!/usr/bin/env bash
# Numbers in text, as NumPy, pandas, printf() and spreadsheets write them.
source "$(dirname "$0")/lib.sh"
need_numpy

numpy <<'END'
values = {"f32": rng.normal(size=(300, 4)).astype("f4"), "f64": rng.normal(size=(2, 900)) * 1e-200,
          "c128": rng.normal(size=(2, 2)) * (1 - 2j), "column": rng.normal(size=5),
          "i64": np.array([[2**62 + 1, -1], [0, 3]])}
for folder in "npy", "spaces", "commas", "tabs", "comments", "packed":
    os.mkdir(folder)
for name, array in values.items():
    np.save(f"npy/{name}.npy", array)
    fmt = "%d" if name == "i64" else "%.18e"
    np.savetxt(f"spaces/{name}.txt", array, fmt, header="of, a; run\nat 3", footer="end")
    np.savetxt(f"commas/{name}.csv", array, fmt, ",", "\r\n")
    np.savetxt(f"tabs/{name}", array, fmt, "\t")
    np.savetxt(f"comments/{name}.txt", array, fmt, ";", header="a long, long comment\n" * 400)
    np.savetxt(f"packed/{name}.txt.gz", array, fmt, header="column " * 2000)
END
for folder in spaces commas tabs comments packed; do
    run tenspect diff npy $folder --rtol 0 --atol 0 --require-paired --json
    json "np.savetxt ($folder) keeps every value" 0 '.checked == 5 and .findings == []'
    run tenspect ls $folder --json
    json "and the types and shapes" 0 '[.tensors[] | [.dtype, .shape]] ==
        [["c128", [2, 2]], ["f64", [5]], ["f32", [300, 4]], ["f64", [2, 900]], ["i64", [2, 2]]]'
done

# One line is a file's name, what it shows, and its text as printf takes it.
while IFS='|' read -r file what text; do
    printf '%b' "$text" >"$file"
    run tenspect show "$file" --json
    json "$what" 0 '.findings == [] and (.tensors[0] | [.shape, .values]) == [[2, 2], [1234.5, -2, 0.25, 4]]'
done <<'END'
m.txt|aligned columns and blank lines|\n  1234.5   -2.0 \n\n     .25\t4.\n
m.txt|a title|Results of run 7\n1234.5 -2\n0.25 4\n
m.txt|spaces and decimal commas|1234,5 -2,0\n0,25 4,0\n
m.dat|Fortran's exponents|1.2345D+03 -2.0D+00\n2.5D-01 4.0D+00\n
m.csv|a BOM, quotes and thousands|\xef\xbb\xbf"1,234.5","-2"\r\n"0.25","4"
m.csv|two BOMs|\xef\xbb\xbf\xef\xbb\xbf"1,234.5",-2\n0.25,4\n
m.csv|semicolons and decimal commas|1.234,5;-2,0\n0,25;4,0\n
m.csv|narrow spaces and a minus sign|1\xe2\x80\xaf234,5;\xe2\x88\x922\n0,25;4\n
m.csv|the index and the header of pandas|,0,1\n0,1234.5,-2.0\n1,0.25,4.0\n
m.tsv|the same with tabs|\t0\t1\n0\t1234.5\t-2.0\n1\t0.25\t4.0\n
m.csv|a label before each row|cat,1234.5,-2\ndog,0.25,4\n
END

while IFS='|' read -r file what text; do
    printf '%b' "$text" >"$file"
    run tenspect ls "$file" --json
    json "$what" 0 '.findings == [] and
        [.tensors[] | select(.name != "x") | [.name, .dtype, .shape, .stats.max]] == [["id", "i64", [2], 8], ["loss", "f32", [2], 1.5]]'
done <<'END'
t.csv|a column with a heading is a tensor, unless it is text|id,name,loss\n7,a,0.5\n8,"b,\nc",1.5\n
t.csv|or the index|,id,loss\n0,7,0.5\n1,8,1.5\n
t.csv|titles and remarks are passed over|Run 3,,\nMade 2024-01-01\n\nid,name,loss\n7,a,0.5\n8,b,1.5\nSource: a test\n
t.csv|so is a header that comes again|id,loss\n7,0.5\nid,loss\n8,1.5\n
t.csv|and a row of units|id,loss\n,-\n7,0.5\n8,1.5\n
t.csv|also one with an empty cell|id,loss,x\n-,,-\n7,0.5,1.5\n8,1.5,2.5\n
t.txt|spaces may separate the columns|id loss\n7 0.5\n8 1.5\n
END

while IFS='|' read -r file what index text; do
    printf '%b' "$text" >"$file"
    run tenspect check "$file" --json
    json "$what is found" 1 "[errors[] | [.kind, .index]] == [[\"nonfinite\", $index]]"
done <<'END'
n.txt|a NaN|[1,0]|1 2\nnan 4\n
n.txt|a NaN alone|[0]|nan\n
n.txt|an infinity|[1]|0.5\nInfinity\n
n.txt|the NaN of Microsoft's C library|[1]|0.5 -nan(ind)\n
n.txt|its older one|[1]|0.5 1.#QNAN0\n
n.txt|a NaN in rows of several lengths|[4]|1 2 3\n4 nan\n
n.txt|a NaN in a complex number|[1]| (1+2j) (nan+0j)\n
n.txt|one without parentheses|[1]|1+2j nan+0j\n
n.txt|one below a heading|[0]|loss\nnan\n
n.csv|one that only has a label beside it|[0]|a,\nb,1.5\n
n.csv|a spreadsheet's error|[1,0]|1.5,2\n#NUM!,4\n
n.csv|one among settings|[1]|param,value\nlr,0.1\nkind,adam\nloss,nan\n
n.csv|the empty cell that pandas writes in a matrix|[0,1]|1.5,\n2.5,3.5\n
n.csv|one in a series|[1]|1.5\n""\n2.5\n
n.csv|a NaN in a log|[1]|step,loss,val\n1,0.5,\n2,nan,\n
END

mkdir folder
cp npy/column.npy folder
for order in LE BE; do
    printf '\xef\xbb\xbf1.5 2\r\n3 nan 5\r\n' | iconv -f UTF-8 -t "UTF-16$order" >wide.txt
    run tenspect check wide.txt --json
    json "a NaN in UTF-16$order is found" 1 '[errors[] | [.kind, .index]] == [["nonfinite", [3]]]'
    printf '\xef\xbb\xbf{"loss": NaN}\r\n' | iconv -f UTF-8 -t "UTF-16$order" >folder/wide.json
    run tenspect check folder
    prints "and one in JSON is a gap" 1 "it has a NaN"
done
rm folder/wide.json
printf 'caf\xe9,x\n1.5,nan\n' >latin1.csv
run tenspect check latin1.csv --json
json "a Latin-1 heading hides no NaN" 1 '.checked == 2 and [errors[].kind] == ["nonfinite"]'
while IFS='|' read -r reason text; do
    printf '%b' "$text" >folder/g.csv
    run tenspect check folder --json
    json "a gap: $reason" 1 ".verdict == \"incomplete\" and (.findings[0].message | contains(\"g.csv\") and contains(\"$reason\"))"
done <<'END'
line 3, column 1 is not a number|x,y\n1.5,1\nO.5,2\n2.5,3\n
line 2, column 1 is not a number|1.5,1\n1.5.2,2\n2.5,3\n
line 2, column 2 is not a number|step,loss\n1,tensor(nan)\n
line 1, column 1 may have a decimal comma|1,234;5\n2,345;6\n
line 4, column 2 is not a number|name,x\na,1.5\nb,2.5\nc,tensor(nan)\n
line 5, column 1 is not a number|7\n2\n9\nnan\ndone\n
line 3, column 2 has no value|name,x\na,1.5\nb,\n
line 2, column 2 has no value|name,x\na,NA\nb,1.5\n
line 4, column 2 has no value|epoch,loss,acc\n0,1.0,0.1\n1,0.5,0.2\n2,,0.1\n3,,0.1\n
line 2, column 3 has no value|iter,loss,val\n0,0.5,\n1,0.4,0.3\n
line 5, column 2 has no value|step,loss,val\n0,0.5,\n0,,0.5\n1,0.4,\n2,,\n
line 3, column 3 has no value|i,loss,val\n0,0.5,0.5\n1,0.5,\n2,0.5,0.5\n3,0.5,\n4,0.5,0.5\n5,0.5,\n6,0.5,\n
loss: it is empty|epoch,loss,acc\n0,,0.1\n1,,0.2\n
loss: it is empty|loss,acc\nNA,0.1\nNA,0.2\n
column 3 is empty|1.5,2,\n0.25,4,\n
line 3 has 2 cells|x,y,z\n1.5,2,3\n1.5,2\n
line 2 has 1 cell|1.5,2\n1.
line 2 is empty|1.5,2\n,\n3,4\n
line 1 is empty|,\n1.5,2\n
line 2 is empty|a,b\n,\n,\n
line 1 is empty|,\n,\n
loss: it is empty|,loss\n0,\n1,\n
x: it is empty|name,x\na,\nb,\n
line 2 has 1 cell|1.5 2\n3 \n4 5\n
y: it is empty|x,y\n1.5,\n2.5,\n
column 2 is empty|1.5,,1\n2.5,,2\n
MindSpore's statistics|Op Name,Max Value,NaN Count\nLog,1.5,2\n
it is not text|1.5,\0\n
it is not text|\xff\xfe\x00\x00n\x00\x00\x00a\x00\x00\x00n\x00\x00\x00
it cannot be read as UTF-16|\xff\xfe1\x00.\x005
END
run tenspect check folder --ignore '*.csv'
prints "a table can be ignored by its file's name" 0 "CLEAN: 1 tensor checked"
while IFS='|' read -r what text; do
    printf '%b' "$text" >folder/g.csv
    run tenspect check folder --json
    json "$what is neither a fault nor a gap" 0 '.findings == []'
done <<'END'
a log with a row for each kind of metric|i,loss,val\n1,0.5,\n2,0.4,\n2,,0.25\n
a metric in every second row|i,loss,val\n0,0.5,\n1,0.5,0.5\n2,0.5,\n3,0.5,0.5\n4,0.5,\n5,0.5,0.5\n
a list of settings|param,value\nlr,0.001\noptimizer,adam\ndropout,0.1\n
a list of versions|name,version\nnumpy,1.26\ntorch,2.1.0\npandas,2.2\n
a vocabulary|0\n1\n2\n3\nnan\ninf\nthe\n
a list of boxes and outlines|0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.2 0.2 0.3 0.3\n
a list of labels|id,label,parent,notes\n0,cat,,\n1,nan,0,\n2,a, b,1,\nx3,dog,NA,\n
a column of hashes|hash,n\n12e4567,1\n12ab,2\n
END

printf ',a,a\n,mean,std\nkey,,\n0,0.5,1.5\n1,0.5,nan\n' >levels.csv
run tenspect check levels.csv --json
json "two rows of headings are joined" 1 '[.findings[] | [.tensor, .index]] == [["a/std", [1]]]'
printf 'x,y\n1.5,1\nsecret,2\n2.5,3\n' >private.csv
run tenspect check private.csv --json
json "a message does not quote a cell" 1 '.verdict == "incomplete" and (tostring | contains("secret") | not)'

truncate -s 257M folder/g.csv
run tenspect check folder/g.csv
refused "a table past the limit is refused" "g.csv" "256 MiB"

done_testing
