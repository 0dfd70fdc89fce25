# Turns `readelf --debug-dump=info` of the public headers into one line for each fact of the ABI.

BEGIN {
    # Only Tenspect allocates these, or they start with their size, so they may grow.
    split("TspContents TspDtypeInfo TspHost TspKernel TspObserver TspPlugin TspRequest TspResult", names)
    for (i in names)
        may_grow[names[i]] = 1
}

/^ *<[0-9]+><[0-9a-f]+>:.*DW_TAG_/ {
    split($1, place, /[<>]+/)
    at = "<0x" place[3] ">"
    tag[at] = substr($NF, 9, length($NF) - 9)
    latest[place[2]] = at
    parent = latest[place[2] - 1]
    child[parent, ++children[parent]] = at
}
$2 ~ /^DW_AT_/ {
    attribute = $2
    sub(/:$/, "", attribute)
    value[at, substr(attribute, 7)] = $NF
}

function spell(at,    inner, text, i) {
    if (at == "")
        return "void"
    if (value[at, "name"] != "")
        return value[at, "name"]
    inner = spell(value[at, "type"])
    if (tag[at] == "pointer_type")
        return inner " *"
    if (tag[at] == "const_type")
        return inner " const"
    if (tag[at] == "array_type")
        return inner "[" value[child[at, 1], "upper_bound"] value[child[at, 1], "count"] "]"
    if (tag[at] != "subroutine_type")
        return tag[at]
    for (i = 1; i <= children[at]; i++)
        text = text (i > 1 ? ", " : "") (tag[child[at, i]] == "formal_parameter" ? spell(value[child[at, i], "type"]) : "...")
    return inner " (" text ")"
}

function print_struct(name, at,    member, i) {
    if (children[at] > 0 && !(name in may_grow))
        print "size", name, value[at, "byte_size"]
    for (i = 1; i <= children[at]; i++) {
        member = child[at, i]
        if (value[member, "name"] != "spare")
            print "member", name "." value[member, "name"], value[member, "data_member_location"], spell(value[member, "type"])
    }
}

END {
    for (at in tag) {
        name = value[at, "name"]
        type = value[at, "type"]
        if (tag[at] == "enumerator" && name ~ /^TSP_/)
            print "constant", name, value[at, "const_value"]
        else if (tag[at] == "variable" && sub(/^function_/, "", name))
            print "function", name, spell(type)
        else if (tag[at] == "typedef" && name ~ /^Tsp/ && (type in tag) && tag[type] == "structure_type")
            print_struct(name, type)
        else if (tag[at] == "typedef" && name ~ /^Tsp/)
            print "type", name, spell(type)
    }
}
