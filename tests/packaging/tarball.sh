#!/usr/bin/env bash
# What `make dist` would pack, against what git tracks.
source "$(dirname "$0")/../lib.sh"
[[ -e $TENSPECT_SOURCE/.git ]] || skip_all "this is not a git checkout"
git -C "$TENSPECT_SOURCE" -c core.quotePath=false ls-files 2>/dev/null | sort >tracked.txt
[[ -s tracked.txt ]] || lacks "git cannot read this checkout"
[[ -d $TENSPECT_BUILD/man ]] || lacks "a tarball needs lowdown"

run env -u MAKEFLAGS make -C "$TENSPECT_BUILD" distdir distdir="$PWD/packed" top_distdir="$PWD/packed"
prints "make distdir" 0
(cd packed && find . -type f -printf '%P\n' | sort) >packed.txt

# The files at the top whose names start with a dot serve only a checkout.
run comm -23 <(grep -v '^\.' tracked.txt) packed.txt
ok "every tracked file is packed; add those below to EXTRA_DIST" test ! -s "$out"

git -C "$TENSPECT_SOURCE" check-ignore --no-index --stdin <packed.txt |
    grep -vE '^(build-aux/|(aclocal\.m4|configure|Makefile\.in)$)' >"$out"
ok "and nothing that a build or a test left behind" test ! -s "$out"

ok "with manual pages, for where there is no lowdown" diff -r -x stamp "$TENSPECT_BUILD/man" packed/shipped-man

run sed -n 's/^version = "\(.*\)"$/tenspect \1/p' packed/python/pyproject.toml
prints "the Python package has the same version" 0 "$(tenspect --version)"

done_testing
