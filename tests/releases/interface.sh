# shellcheck shell=bash
# What a release promises, as sorted lines. A later release must give each of them too.

# The commands' operands and flags, with the choices of those that list them.
command_names() {
    local command
    for command in $(tenspect --help | awk '/^  [a-z]/ { print $1 }'); do
        tenspect "$command" --help | awk -v command="$command" '
            NR == 1 { print "usage", $0 }
            /^  -/ {
                split(substr($0, 3), columns, /   */)
                words = split(columns[1], word, /,? /)
                for (i = 1; i <= words; i++) {
                    if (word[i] ~ /^-/)
                        print "flag", command, flag = word[i]
                    else
                        for (n = split(word[i], choice, "|"); n > 0 && word[i] ~ /^[a-z|]+$/; n--)
                            print "flag", command, flag, choice[n]
                }
            }'
    done
}

# The plugins' options with their types and defaults, and the keys of the pipeline file itself.
pipeline_names() {
    tenspect plugins --json | jq -r '
        def rows($at): .[]? | "\($at)\(.name)" as $key |
            "option \($key) \(.type)", ((.choices // empty) | split("|")[] | "option \($key) choice \(.)"),
            (select(.list) | "option \($key) list"), (select(.required | not) | "option \($key) optional"),
            (.default // empty | "option \($key) default \(.)"), (.members | rows("\($key)."));
        .plugins[] | "\(.kind)-\(.name)" as $plugin |
            "plugin \($plugin)", (.options | rows("\($plugin) ")), (.launch_options | rows("\($plugin) launch."))'
    tenspect plugins --schema | jq -r '
        {pipeline: .} + (.definitions | {program, tensor, launch, checks, capture}) | to_entries[] |
        "key \(.key) \(.value | del(.definitions) | .. | .properties? // empty | keys[])"'
    (cd "$TENSPECT_SOURCE/etc" && printf 'pipeline %s\n' *.yaml export/*.yaml)
    grep -ohE '"TENSPECT_[A-Z_]+"' "$TENSPECT_SOURCE/cli/commands.c" | sed 's/"//g; s/^/variable /'
}

library_names() {
    nm -D --defined-only "$TENSPECT_BUILD/.libs/libtenspect.so.0" | awk '$3 ~ /^tsp_/ { print "symbol", $3 }'
    python3 -B "$TENSPECT_SOURCE/tests/releases/python_names.py" "$TENSPECT_SOURCE/python"
}

public_names() {
    { command_names && pipeline_names && library_names; } | LC_ALL=C sort -u
}

# binary_interface INCLUDE-FOLDER: each constant's number, and each member's and function's type.
binary_interface() {
    {
        (cd "$1" && printf '#include <%s>\n' tenspect/*.h)
        cat "$1"/tenspect/*.h | grep -oP '^TSP_EXPORT .*?\Ktsp_\w+(?=\()' | sed 's/.*/__typeof__(\&&) function_&;/'
    } | cc -c -g -fno-eliminate-unused-debug-types -I "$1" -o interface.o -x c - &&
        {
            readelf --debug-dump=info interface.o | awk -f "$TENSPECT_SOURCE/tests/releases/layout.awk"
            cat "$1"/tenspect/*.h | grep -P '^#define TSP_\w+ +[-(0-9]' | grep -v TSP_ABI_MINOR
        } | LC_ALL=C sort -u
}
