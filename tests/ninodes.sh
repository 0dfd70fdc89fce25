#!/usr/bin/env bash
# rocm-ninodes capture folders, laid out as its writer and its README each have them.
source "$(dirname "$0")/lib.sh"
need_peers

numpy <<'END'
import pickle, torch
EPOCH = 1760000000000

def save(top, path, ms, data, metadata={}, bare=False):
    os.makedirs(os.path.dirname(f"{top}/{path}"), exist_ok=True)
    with open(f"{top}/{path}_{EPOCH + ms}.pkl", "wb") as file:
        pickle.dump(data if bare else {"data": data, "timestamp": EPOCH + ms, "metadata": metadata}, file)

def timing(top, node, begin, end, bare):
    record = dict(function=node, start_time=(EPOCH + begin) / 1000, end_time=(EPOCH + end) / 1000,
                  duration=(end - begin) / 1000, metadata={"is_video": bare})
    save(top, f"timing/timing_{node}", end + 2, record, bare=bare)

def memory(top, name, ms, allocated, bare):
    record = dict(function=name, timestamp=(EPOCH + ms) / 1000, gpu_memory_allocated=allocated,
                  gpu_memory_reserved=2 * allocated, metadata={})
    save(top, f"memory/memory_{name}", ms, record, bare=bare)

def capture(top, latent, delay):
    image = torch.ones(1, 5, 8, 8, 3) * latent.mean()
    save(top, "wan/ksampler_input", 10 + delay, {"samples": torch.zeros(1, 4, 2, 2)}, {"steps": 20, "cfg": 7.5})
    memory(top, "ksampler_start", 11 + delay, 5 << 30, bare=False)
    save(top, "wan/ksampler_output", 900, ({"samples": latent},), {"output_shape": latent.shape})
    timing(top, "ksampler", 5, 899, bare=False)
    save(top, "wan/vae_decode_input", 900, {"samples": latent}, {"node_type": "Decode"})
    save(top, "wan/vae_decode_output", 1200, image)
    timing(top, "vae_decode", 900, 1150, bare=True)
    memory(top, "vae_decode_end", 1203, 7, bare=True)
    # A call that raised, and then two of which the second starts as the first ends.
    for ms in 2000, 3000, 3100:
        save(top, "flux/vae_decode_input", ms, {"samples": torch.full((1, 4, 2, 2), ms)})
    for ms in 3100, 3200:
        save(top, "flux/vae_decode_output", ms, torch.full((1, 4, 4, 3), ms + 1))

latent = torch.arange(48.0).reshape(1, 4, 3, 2, 2)
capture("good/captured", latent, 0)
capture("later", latent, 3)
latent[0, 1, 2, 0, 1] = torch.nan
capture("bad", latent, 0)
for number in 0, 1:
    os.makedirs("plain", exist_ok=True)
    pickle.dump({"x": np.ones(2)}, open(f"plain/layer_input_{number}.pkl", "wb"))
END
echo notes >bad/README.md

run tenspect ls bad --json
json "ops come in the order of time, with their inputs and outputs" 0 '
    [.tensors[] | [.op, .call, .direction, .name, (.shape | length)]] == [
        ["wan/ksampler", 0, "input", "ksampler_input/samples", 4],
        ["wan/ksampler", 0, "output", "ksampler_output/0/samples", 5],
        ["wan/vae_decode", 0, "input", "vae_decode_input/samples", 5],
        ["wan/vae_decode", 0, "output", "vae_decode_output", 5],
        ["flux/vae_decode", 0, "input", "vae_decode_input/samples", 4],
        ["flux/vae_decode", 1, "input", "vae_decode_input/samples", 4],
        ["flux/vae_decode", 1, "output", "vae_decode_output", 4],
        ["flux/vae_decode", 2, "input", "vae_decode_input/samples", 4],
        ["flux/vae_decode", 2, "output", "vae_decode_output", 4]]'
json "each output goes with its own input" 0 '[.tensors[4:][].stats.max] == [2000, 3000, 3101, 3100, 3201]'
json "a stray file and a call with no output are mentioned" 0 \
    '.notices | any(contains("README.md")) and any(contains("002000.pkl has no output"))'

run tenspect ls good --set 'analyses=[events]' --json
json "durations come from timing records in both layouts, or else from the files" 0 \
    '[.events[] | select(.event == "end") | .host_ns] == [894000000, 250000000, null, 100000000, 100000000]'
json "so do memory samples, in their place in time" 0 \
    '[.events[] | select(.event != "tensor") | .bytes // .event][:6] == ["begin", 5368709120, "end", "begin", "end", 7]'
json "metadata become attributes" 0 \
    '.events[0] | .type == "ksampler" and .steps == 20 and .cfg == 7.5 and .output_shape == [1, 4, 3, 2, 2] and .is_video == false'

run tenspect check bad --json
json "check blames the node that made the NaN, and not the one that got it" 1 \
    '[errors[] | [.op, .index]] == [["wan/ksampler", [0, 1, 2, 0, 1]]] and notes[0].op == "wan/vae_decode"'
run tenspect diff good/captured later --json
json "two captures pair up whatever their times" 0 '.checked == 9 and .findings == []'
run tenspect ls bad/wan --json
json "a workflow's folder can be read alone" 0 '[.tensors[].op] | unique == ["ksampler", "vae_decode"]'

truncate -s 300 later/wan/ksampler_input_*
truncate -s 30 later/timing/timing_ksampler_* later/memory/memory_ksampler_*
run tenspect check later --json
json "files that were cut short are unreadable, and the rest is checked" 1 \
    '.verdict == "incomplete" and .checked == 8 and [.findings[].kind] == ["unreadable", "unreadable", "unreadable"]'
numpy <<<'np.save("good/captured/wan/extra.npy", np.float32([np.nan]))'
run tenspect check good --json
json "a tensor file among the captures is not hidden" 1 'root.op == "captured/wan/extra"'
run tenspect ls plain --json
json "pickles that are only named alike are plain files" 0 '[.tensors[].name] == ["layer_input_0/x", "layer_input_1/x"]'

done_testing
