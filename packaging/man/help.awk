# Turns --help, or a plugin's list of options, into Markdown. `heading` goes over a list that has none.

# Only what is between backquotes is markup there.
function plain(text,    parts, count, i, result) {
    count = split(text, parts, "`")
    for (i = 1; i <= count; i++) {
        if (i % 2 == 1)
            gsub(/[][\\*_<>&]/, "\\\\&", parts[i])
        result = result (i > 1 ? "`" : "") parts[i]
    }
    return result
}

# Flags and names are bold, and what stands for a value is in italics.
function usage(text,    words, count, i, mark, result) {
    count = split(text, words, " ")
    for (i = 1; i <= count; i++) {
        mark = words[i] ~ /^(-|[a-z][a-z_.0-9]*$)/ && (i == 1 || words[i - 1] !~ /^--.*[^,]$/) ? "**" : "*"
        result = result (i > 1 ? " " : "") mark plain(words[i]) mark
    }
    return result
}

sub(/^Usage: /, "") {
    print "# SYNOPSIS\n\n" usage($0) "\n\n# DESCRIPTION"
    next
}

/^[A-Z][a-z ]*:$/ {
    print "\n# " toupper(substr($0, 1, length($0) - 1)) "\n"
    heading = ""
    next
}

/^  / {
    if (heading != "")
        print "# " heading "\n"
    heading = ""
    match($0, /^ +/)
    depth = RLENGTH / 2
    count = split(substr($0, RLENGTH + 1), cells, /  +/)
    # A member of a map is named after the map.
    name[depth] = (depth > 1 ? name[depth - 1] "." : "") cells[1]
    print usage(name[depth]) (count > 2 ? " (" plain(cells[2]) ")" : "")
    print ": " plain(cells[count]) "\n"
    next
}

{ print plain($0) }
