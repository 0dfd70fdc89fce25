#!/usr/bin/env bash
# A folder is not clean while something in it that holds tensors goes unread.
source "$(dirname "$0")/lib.sh"
need_numpy

numpy <<'END'
import gzip, pickle, zipfile

def beside(folder, name):
    """The path of `name` in a folder that also has one good tensor."""
    os.makedirs(os.path.dirname(f"{folder}/{name}"), exist_ok=True)
    np.save(f"{folder}/good.npy", np.ones(2))
    return f"{folder}/{name}"

bad = np.float32([1, np.nan])
np.save("bad.npy", bad)
with gzip.open(beside("gzip", "x.npy.gz"), "wb") as file:
    np.save(file, bad)
open(beside("hdf5", "weights"), "wb").write(b"\x89HDF\r\n\x1a\n" + bytes(88))
with zipfile.ZipFile(beside("distcp", "__0_0.distcp"), "w") as archive:
    archive.writestr("archive/data.pkl", "")
open(beside("ckpt", "last.ckpt"), "wb").write(bytes(999))
with zipfile.ZipFile(beside("zip", "dump.zip"), "w") as archive:
    archive.writestr("README", "")
    archive.write("bad.npy")
with zipfile.ZipFile(beside("harmless", "logs.zip"), "w") as archive:
    archive.writestr("train.log", "")
gzip.open(beside("harmless", "train.log.gz"), "wb").close()
for name in ".output.npy", "._good.npy", ".gitignore":
    open(beside("hidden", name), "wb").write(open("bad.npy", "rb").read())

open(beside("statistics", "dump/rank_0/net/0/0/statistic.csv"), "w").write(
    "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape,Max Value,Min Value\n"
    'Add,Add-op1,0,0,1700000000000000,output,0,8,float32,"(2)",nan,nan\n')
with open(beside("captures", "flux/wan/decode_input_1760000000000.pkl"), "wb") as file:
    pickle.dump({"data": np.ones(2), "timestamp": 1760000000000}, file)
open("captures/flux/README.md", "w").close()
beside("runs", "")

DUMPED = "Add.Add-op1.0.0.1700000000000000.output.0.DefaultFormat.npy"
for top, iterations in ("steps", "012"), ("renamed", ["0", "1_copy"]), ("sibling", "0"):
    for iteration in iterations:
        os.makedirs(f"{top}/rank_0/net/0/{iteration}")
        np.save(f"{top}/rank_0/net/0/{iteration}/{DUMPED}", np.ones(2))
np.save("sibling/inputs.npy", bad)
np.savez("opaque.npz", w=np.ones(2), text=np.array(["a"]))
END

while read -r folder reason; do
    run tenspect check "$folder" --json
    json "$folder: a tensor file in a form that is not read is unreadable" 1 \
        ".verdict == \"incomplete\" and .checked == 1 and (.findings[0].message | contains(\"$reason\"))"
done <<'END'
gzip x.npy.gz: it is compressed
hdf5 weights: HDF5
distcp use torch.save
ckpt last.ckpt: not a PyTorch file
zip dump.zip: it is an archive
END
run tenspect check hdf5 --set source.skip_unread=true --json
json "unless it is to be skipped" 0 '.findings == [] and any(.notices[]; contains("HDF5"))'
run tenspect check gzip/x.npy.gz
refused "alone it is refused with the remedy" "x.npy.gz" "unpack it"
run tenspect check harmless --json
json "other archives are strays" 0 '.findings == [] and any(.notices[]; contains("logs.zip, train.log.gz"))'
run tenspect check hidden --json
json "a hidden tensor file is mentioned, and other hidden files are not" 0 \
    '.checked == 1 and .notices == ["hidden/.output.npy: skipped, since it is hidden"]'

echo "{source: bad.npy, analyses: [origin]}" >store.yaml
run tenspect run store.yaml -o runs/first
for whole in runs/first statistics/dump; do
    run tenspect check "$whole" --json
    json "$whole fails by itself" 1 'root.kind == "nonfinite"'
    run tenspect check "${whole%/*}" --json
    json "and the folder above says once that it is to be read as a whole" 1 \
        ".verdict == \"incomplete\" and .checked == 1 and all(.notices[]; contains(\"${whole#*/}\") | not) and
         [.findings[].message | startswith(\"$whole: \") and contains(\"give it as the path\")] == [true]"
done
run tenspect check captures --json
json "one whose files can all be read alone gets a note" 0 \
    '.checked == 2 and any(.notices[]; contains("captures/flux is read file by file") and contains("ninodes"))'

for stray in renamed/rank_0/net/0/1_copy sibling/inputs.npy; do
    run tenspect check "${stray%%/*}" --json
    json "$stray has no place in its dump, and is unreadable" 1 \
        ".verdict == \"incomplete\" and .checked == 1 and (.findings[0].message | startswith(\"$stray: \"))"
done

run tenspect check steps --watch not_changed --steps 1: --json
json "a step whose past was left unread is named" 1 \
    '[errors[].step] == [2] and any(.notices[]; contains("step 1 is not judged"))'
run tenspect check opaque.npz --watch not_changed
refused "one opaque tensor does not hide that there is only one step" "no earlier step"
run tenspect show steps Add-op1
read -ra first < <(sed -n 2p "$err")
run tenspect show steps "${first[@]}" --json
json "the first candidate that show lists selects one tensor" 0 '.tensors[0].step == 0'

done_testing
