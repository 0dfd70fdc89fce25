#!/usr/bin/env bash
# file-tree.sh install|uninstall FROM TO PATH...
# Installs the files at or below each PATH of the folder FROM in the folder TO, or removes them.
set -euo pipefail
action=$1 from=$2 to=$3
shift 3

(cd "$from" && find "$@" -name __pycache__ -prune -o -type f -print0) |
    while IFS= read -rd '' file; do
        if [[ $action == uninstall ]]; then
            rm -f "$to/$file"
        elif [[ -x $from/$file ]]; then
            install -D -m 755 "$from/$file" "$to/$file"
        else
            install -D -m 644 "$from/$file" "$to/$file"
        fi
    done
