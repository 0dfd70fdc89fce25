#!/usr/bin/env bash
# The cpu backend's compiler and cache, under failed writes and signals.
source "$(dirname "$0")/lib.sh"
# Where cc is ccache, it would fill this folder too.
export XDG_CACHE_HOME=$FAULT_FOLDER CCACHE_DISABLE=1

small_program
echo 'void logarithm(const float *x, float *y, int count) { while (count--) y[count] = x[count]; }' >suite.c

cache_has_only() {
    [[ $(find place -type f -o -name '.*' | sed 's/.*\.//' | sort | xargs) == "$1" ]]
}

works_next_time() {
    [[ $status == [02] ]] || return 1
    run "$@"
    had 0 "$out" CLEAN && cache_has_only so
}

ok "a failed write does not spoil the cache" survives once works_next_time tenspect run program.yaml

# Like cc1 under its driver, the inner process is no child of ours. It holds ./alive open, and
# itself ends the command.
mkfifo alive
cat >stuck-cc <<'END'
#!/bin/sh
touch "$TMPDIR/half.s"
sh -c 'kill -s "$SIGNAL" "$(cat command.pid)"; exec sleep 100' >alive
END
chmod +x stuck-cc

# xargs gives 125 only for a command that a signal has killed.
ends_with_its_compiler() {
    reset_place
    timeout 50 cat alive &
    CC=./stuck-cc run xargs env --default-signal sh -c 'echo $$ >command.pid; exec tenspect run program.yaml'
    wait $! && [[ $status == 125 ]]
}

for SIGNAL in INT TERM KILL; do
    export SIGNAL
    ok "SIG$SIGNAL kills the command and all of its compiler" ends_with_its_compiler
done
run tenspect run program.yaml
ok "and nothing of that is left after the next run" cache_has_only so

run xargs env --default-signal tenspect record -o run -- sh -c 'kill -s INT $$'
ok "record dies of Ctrl-C where its command did" test "$status" = 125
done_testing
