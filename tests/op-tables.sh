#!/usr/bin/env bash
# A table of op traits for another framework.
# shellcheck source=capture/lib.sh
source "$(dirname "$0")/capture/lib.sh"

# A copy of the command that takes its tables from here.
cp -r "$TENSPECT_SOURCE/etc" "$TENSPECT_BUILD/tenspect" .
ln -s "$TENSPECT_BUILD/plugins" .
printf '[build]\nsource=%s\n' "$PWD" >tenspect-uninstalled.ini
record -- instrumented model 3 1

# with SECTION: checks the run, with a table of that one section.
with() {
    echo "- $1" >etc/ops/mine.yaml
    run ./tenspect check run
}
with "{name: '/(\w+)$', traits: {sums: [Log]}}"
prints "a trait that excuses nothing" 1 "FAILED: block/log"
with "{name: '/(\w+)$', traits: {allocates: [Log]}}"
ok "a table of your own serves a stored run" grep -q "unwritten" "$out"
with "{name: '/(\w+)$', traits: {summs: [Log]}}"
refused "an unknown trait" mine.yaml:1: "no trait 'summs'"
with "{name: '/\w+$', traits: {sums: [Log]}}"
refused "a pattern with no group" mine.yaml:1: "needs a group"
with "{name: '/(\w+)$', type: '(.*)', traits: {sums: [Log]}}"
refused "two patterns" mine.yaml:1: "only one of"

done_testing
