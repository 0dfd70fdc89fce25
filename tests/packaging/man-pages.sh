#!/usr/bin/env bash
# The manual pages, as man and whatis show them.
source "$(dirname "$0")/../lib.sh"
[[ -d $TENSPECT_BUILD/man ]] || lacks "lowdown is not installed"
command -v lexgrog >/dev/null || lacks "man-db is not installed"
pages=$TENSPECT_BUILD/man

# As man does it, for a terminal of 80 columns.
render() { groff -k -t -man -Tutf8 -P-cbou -ww -rLL=78n "$@"; }

# none DESCRIPTION COMMAND...: the command lists what is wrong.
none() {
    run "${@:2}"
    ok "$1" test ! -s "$out" -a ! -s "$err"
}

mkdir shown
render_all() {
    for page in "$pages"/man?/*; do render "$page" >"shown/${page##*/}"; done
}
none "every page renders without a warning" render_all

without_whatis() {
    lexgrog "$pages"/man?/* | grep -vE '/([^/]*)\.[17]: "\1 - [^`]{3,}"$'
}
none "whatis reads each page's name and summary" without_whatis

missing_flags() {
    local command flag count=0
    for command in $(tenspect --help | grep -oP '^  \K[a-z]+'); do
        grep -qF "tenspect-$command(1)" shown/tenspect.1 || echo "$command"
        for flag in $(tenspect "$command" --help | grep -oP '^  (-., )?\K--[a-z-]+'); do
            grep -qE -- "^ {7}(-., )?$flag( |$)" "shown/tenspect-$command.1" || echo "$command $flag"
            ((++count))
        done
    done
    ((count > 50)) || echo "only $count flags were tried"
}
none "each command has a page with all its flags" missing_flags

missing_options() {
    local page option count=0
    while read -r page option; do
        grep -qF -- "       $option (" "shown/$page.7" || echo "$page $option"
        ((++count))
    done < <(tenspect plugins --json | jq -r '
        def names: .[]? | .name, .name + "." + (.members | names);
        .plugins[] | "tenspect-\(.kind)-\(.name) " + (.options, .launch_options | names)')
    ((count > 50)) || echo "only $count options were tried"
}
none "each plugin has a page with all its options" missing_options

dangling() {
    grep -ohE 'tenspect[a-z0-9-]*\([17]\)' shown/* | tr '(' . | tr -d ')' | sort -u |
        comm -23 - <(ls shown)
}
none "every reference names a page" dangling

unreachable() {
    for page in shown/*; do
        page=${page#shown/}
        grep -qF --exclude "$page" "${page%.*}(${page##*.})" shown/* || echo "$page"
    done
}
none "every page is named by another" unreachable

none "no word is hyphenated, since it may be a flag" grep -r '‐$' shown
none "no Markdown is left" grep -E '\]\([^)]*\.md|```|\|---|T\{|^ {7}: |\\f[BIRC]' -r shown

mkdir -p source/docs/guides source/plugins/analysis/origin
# shellcheck disable=SC2016 # This is Markdown.
echo '| [Sample](docs/guides/sample.md) | what `a` sample is for |' >source/README.md
printf '# Commands\n\n## ls\n\nOnly for ls.\n\n## Paths\n\nFor all.\n' >source/docs/commands.md
printf '# origin\n\nSee [a guide](../../../docs/guides/sample.md#wide).\n' >source/plugins/analysis/origin/README.md
cat >source/docs/guides/sample.md <<'END'
# Sample

Use [the
commands](../commands.md), `a[0](x)`, 2^3 and [this part](#wide).
.profile is a file.

```sh status=0
.hidden --set 'a=\n' | b
```

| Type | Bytes |
|---|--:|
| `f32` | 4 |

## Wide

| Flag | Default | Meaning |
|---|---|---|
| `a\|b` | - | 1. far too long a meaning to stand in a column of a table on a terminal |
END
run bash "$TENSPECT_SOURCE/packaging/man/make-pages.sh" "$TENSPECT_BUILD/tenspect" source sample
run render -rLL=200n sample/man7/tenspect-{sample,analysis-origin}.7
prints "the index gives a page's summary" 0 "tenspect-sample - what a sample is for"
prints "links become references" 0 "Use the commands (tenspect(1)), a[0](x), 2^3 and this part." \
    "a guide (tenspect-sample(7))"
prints "text that looks like roff stays as it was typed" 0 ".profile is a file." ".hidden --set 'a=\\n' | b"
prints "a narrow table stays a table" 0 "Type   Bytes" "f32        4"
prints "and a wide one becomes a list" 0 "Flag: a|b" "Default: -" "Meaning: 1. far too long"
run render sample/man1/tenspect-ls.1
ok "a command's page takes its own section alone" test "$(grep -cE 'Only for ls|For all' "$out")" = 1

cp source/docs/guides/sample.md source/docs
run bash "$TENSPECT_SOURCE/packaging/man/make-pages.sh" "$TENSPECT_BUILD/tenspect" source twice
ok "two files cannot share a page" had 1 "$err" "tenspect-sample(7)"

done_testing
