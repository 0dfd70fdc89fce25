# Turns the links of the manual's `file` into references to manual pages.

function resolve(target,    parts, count, kept, depth, i, path) {
    path = file
    sub(/[^\/]*$/, "", path)
    count = split(path target, parts, "/")
    for (i = 1; i <= count; i++) {
        if (parts[i] == "..")
            depth--
        else if (parts[i] != "." && parts[i] != "")
            kept[++depth] = parts[i]
    }
    path = kept[1]
    for (i = 2; i <= depth; i++)
        path = path "/" kept[i]
    return path
}

function reference(text, target,    path, parts, count, page) {
    if (target ~ /^[a-z]+:/)
        return text " (`" target "`)"
    sub(/#.*/, "", target)
    path = target == "" ? file : resolve(target)
    if (path == file)
        return text
    count = split(path, parts, "/")
    if (path == "docs/commands.md")
        page = "**tenspect**(1)"
    else if (path ~ /^plugins\/[^\/]*\/[^\/]*\/README\.md$/)
        page = "**tenspect-" parts[2] "-" parts[3] "**(7)"
    else if (path ~ /^docs\/.*\.md$/ && parts[count] != "README.md")
        page = "**tenspect-" substr(parts[count], 1, length(parts[count]) - 3) "**(7)"
    else
        page = "`" path "`"
    return text ~ /\.md`?$/ || index(text, path) ? page : text " (" page ")"
}

function rewrite(rest,    done, found, middle) {
    while (match(rest, /`[^`]*`|!?\[([^]`]|`[^`]*`)*\]\([^) ]*\)/)) {
        found = substr(rest, RSTART, RLENGTH)
        done = done substr(rest, 1, RSTART - 1)
        rest = substr(rest, RSTART + RLENGTH)
        if (found ~ /^`/) {
            done = done found
        } else if (found !~ /^!/) {
            middle = match(found, /\]\([^) ]*\)$/)
            done = done reference(substr(found, 2, middle - 2), substr(found, middle + 2, RLENGTH - 3))
        }
    }
    return done rest
}

{ line[NR] = $0 }

END {
    for (at = 1; at <= NR; at++) {
        if (line[at] ~ /^ *```/)
            in_code = !in_code
        if (in_code || line[at] ~ /^ *```/)
            print line[at]
        else if (line[at] ~ /\[[^]]*$/ && line[at + 1] ~ /^[^[]*\]\(/)
            line[at + 1] = line[at] " " line[at + 1]
        else
            print rewrite(line[at])
    }
}
