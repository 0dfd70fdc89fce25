# Picks what docs/commands.md says of `command`: its rows of the tables, and a section of its own.

/^```/ { in_code = !in_code }

!in_code && /^##? / {
    in_section = $0 ~ "^## `?(tenspect )?" command "`?$"
    if (in_section)
        print ""
    next
}

in_section { print; next }

$0 ~ "^\\|[^|]*`tenspect " command "[ `]" {
    if (!rows++)
        print "| | |\n|---|---|"
    print
}
