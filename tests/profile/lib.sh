# shellcheck shell=bash
# For tests on events that source-script.c makes from text.
# shellcheck source=../capture/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../capture/lib.sh"
plugin source-script <"$TENSPECT_SOURCE/tests/scripts/source-script.c"

# calls NAME SIZE TIME...: a call in each step, taking so many microseconds.
calls() {
    local name=$1 size=$2 step=0 time
    for time in "${@:3}"; do
        echo "op $name size=$size step=$((step++)) begin=1000 end=$((1000 + time * 1000))"
    done
}

# profile [FLAGS...]: of the script on standard input.
profile() {
    cat >now.script
    run tenspect profile now.script --json "$@"
}

# Two ranks, with nested ops, two queues, memory and a finding.
write_timeline() {
    cat >timeline.script <<'END'
sample gpu0 allocated=100 reserved=400 time=1000
begin forward begin=1000 end=90000 thread=7
begin forward/block begin=2000 end=50000 thread=7
op forward/block/"<mm>\ size=4 begin=3000 end=10000 thread=7
end
begin forward/softmax begin=60000 end=70000 thread=7
finding nonfinite
end
end
allocate gpu0/global id=1 bytes=64 time=91000
op copy begin=100000 end=101000 start=5000000 stop=5030000 thread=1
op kernel begin=102000 end=103000 start=5030000 stop=5070000 thread=1
op other begin=104000 end=105000 start=5010000 stop=5020000 thread=2
release gpu0/global id=1 time=200000
op first begin=1000 end=5000 rank=1
op overlapping begin=3000 end=9000 rank=1
END
}
