#!/usr/bin/env bash
# The example of someone else's test suite, copied out of an installation.
source "$(dirname "$0")/lib.sh"
command -v autoreconf >/dev/null || lacks "autoconf is not installed"
export HIP_VISIBLE_DEVICES=-1 CUDA_VISIBLE_DEVICES=-1

use_installation
cp -r "$(folder pkgdatadir)/examples/test-suite" suite && chmod -R u+w suite && cd suite || exit 1
run autoreconf -i
ok "autoreconf gives no warning" test "$status" = 0 -a -z "$(grep -i warning "$err")"
run ./configure
prints "configure finds the command through pkg-config" 0 "checking for tenspect... /"

run make check
prints "make check passes, and skips what needs a device" 0 "# PASS:  3" "# SKIP:  2" "PASS: tests/cpu.yaml 3 - WIDTH=67"
run make check AM_YAML_LOG_FLAGS=
prints "or fails, where the devices must be there" 2 "# PASS:  3" "# FAIL:  2"
if command -v c++ >/dev/null; then
    run make check TESTS=tests/gpu.yaml YAML_LOG_FLAGS="--set cases.BACKEND=cpu"
    prints "the GPU's kernel passes on the processor" 0 "# PASS:  1"
fi
run make distcheck
prints "make distcheck" 0 "ready for distribution" "# PASS:  3"

sed -i 's/for (; i < width; i++)/for (; i < 0; i++)/' kernels/dot.c
run make check
prints "a lost tail fails the cases that have one" 2 "# PASS:  1" "# FAIL:  2" "FAIL: tests/cpu.yaml 3 - WIDTH=67"
ok "and the log says why" grep -q "^not ok 3 - WIDTH=67: mismatch in dot" test-suite.log
echo "program: {backnd: cpu}" >tests/cpu.yaml
run make check
prints "a broken pipeline is an error, not a skip" 2 "ERROR: tests/cpu.yaml" "did you mean 'backend'"

done_testing
