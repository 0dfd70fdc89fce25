#!/usr/bin/env bash
# make-pages.sh TENSPECT SOURCE OUTPUT
# Writes OUTPUT/man1 and OUTPUT/man7 from what the command says of itself and from the manual.
set -euo pipefail
tenspect=$(realpath "$1") output=$(realpath -m "$3") here=$(dirname "$(realpath "$0")")
cd "$2"
export LC_ALL=C
unset TENSPECT_PLUGIN_PATH
shopt -s nullglob

awk=${AWK:-awk}
version=$("$tenspect" --version)
date=$(date -u -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}" +%F)
help=$("$tenspect" --help)
commands=$(sed -nE 's/^  ([a-z]+).*  +([^ ].*)/\1 \2/p' <<<"$help")
plugins=$("$tenspect" plugins)
topics=()
for file in docs/*.md docs/*/*.md; do
    [[ $file == docs/commands.md || $file == */README.md ]] || topics+=("$file")
done

# page NAME SECTION SUMMARY: from the Markdown on standard input.
page() {
    if [[ -e $output/man$2/$1.$2 ]]; then
        echo "Two files of the manual would both be $1($2): rename one." >&2
        exit 1
    fi
    {
        printf '%s\n' "'\\\" t" '.\" -*- coding: utf-8 -*-' \
            ".TH ${1^^} $2 $date \"${version^}\" \"Tenspect Manual\"" \
            '.nr HY 0' .nh '.ad l' '.SH NAME'
        {
            echo "$1 - $3"
            "${LOWDOWN:-lowdown}" -tman --out-no-smarty --parse-no-metadata --parse-no-super \
                --parse-no-autolink --parse-no-strike
        } | "$awk" -f "$here/roff.awk"
    } >"$output/man$2/$1.$2"
}

# from_manual FILE [TEXT]: a file of the manual, or a part of it.
from_manual() { "$awk" -v file="$1" -f "$here/links.awk" "${2:-$1}" | "$awk" -f "$here/blocks.awk"; }

# from_help HEADING: the command's own words, on standard input.
from_help() { "$awk" -v heading="$1" -f "$here/help.awk"; }

# The manual's index says what a page is about. Its title has to do otherwise.
summary_of() {
    local summary
    summary=$(sed -nE "s#^\| *\[[^]]*\]\($1\) *\| *([^|]*[^| ]) *\|.*#\1#p" README.md)
    [[ -n $summary ]] || summary=$(sed -n '1s/^# //p' "$1")
    sed -E -e 's/\[([^]]*)\]\([^)]*\)/\1/g' -e 's/[`*]//g' -e q <<<"$summary"
}

entry() { printf '**%s**(%s)\n: %s\n\n' "$@"; }
see_also() { printf '\n# SEE ALSO\n\n**tenspect**(1)%s\n' "${1:+, **$1**(7)}"; }

main_page() {
    local file kind name summary
    from_help COMMANDS <<<"$help" |
        sed -E '/^# COMMANDS/,$s/^\*\*([a-z]+)\*\*.*/&, in **tenspect-\1**(1)/'
    from_manual docs/commands.md | sed '1,/^# /s/^# DESCRIPTION/# USE/'
    printf '\n# TOPICS\n\n'
    for file in "${topics[@]}"; do
        entry "tenspect-$(basename "$file" .md)" 7 "$(summary_of "$file")"
    done
    printf '# PLUGINS\n\n'
    while read -r kind name summary; do
        entry "tenspect-$kind-$name" 7 "$summary"
    done <<<"$plugins"
}

command_page() {
    "$tenspect" "$1" --help | from_help OPTIONS
    printf '\n# USE\n\n'
    "$awk" -v command="$1" -f "$here/command.awk" docs/commands.md | from_manual docs/commands.md -
    see_also
}

# Plugins that share a folder share its README.
plugin_page() {
    local readme=plugins/$1/$2/README.md shared
    for shared in plugins/"$1"/*/"$2".c; do
        [[ -f $readme ]] || readme=${shared%/*}/README.md
    done
    if [[ -f $readme ]]; then
        from_manual "$readme"
    else
        printf '# DESCRIPTION\n\n%s.\n' "${3^}"
    fi
    # Plugins of two kinds may have one name. The line after a plugin's name is its path.
    # shellcheck disable=SC2016 # This is awk's.
    "$tenspect" plugins "$2" |
        "$awk" -v own="$2 ($1):" '/^[^ ]+ \([a-z]+\):/ { on = index($0, own) == 1; getline; next } on' |
        from_help ""
    see_also tenspect-pipelines
}

mkdir -p "$output"/man{1,7}
main_page | page tenspect 1 "find the first operation of a tensor program that goes wrong"
while read -r name summary; do
    command_page "$name" | page "tenspect-$name" 1 "$summary"
done <<<"$commands"
while read -r kind name summary; do
    plugin_page "$kind" "$name" "$summary" | page "tenspect-$kind-$name" 7 "$summary"
done <<<"$plugins"

# What is left has no options to list: topics, shared folders, and plugins that were not built.
for file in "${topics[@]}" plugins/*/*/README.md; do
    name=$(basename "$file" .md)
    if [[ $file == plugins/* ]]; then
        name=$(cut -d/ -f2,3 --output-delimiter=- <<<"$file")
        [[ ! -e $output/man7/tenspect-$name.7 ]] || continue
    fi
    { from_manual "$file" && see_also; } | page "tenspect-$name" 7 "$(summary_of "$file")"
done
