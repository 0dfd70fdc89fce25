# Fits the manual's headings, code and tables to a manual page.

BEGIN { TABLE_WIDTH = 72 }

function split_row(row, text,    parts, count, i) {
    gsub(/\\\|/, "\001", text)
    count = split(text, parts, "|") - 2
    for (i = 1; i <= count; i++) {
        gsub(/^ +| +$/, "", parts[i + 1])
        gsub(/\001/, "|", parts[i + 1])
        cell[row, i] = parts[i + 1]
    }
    return count
}

function fits(columns,    column, row, text, widest, total) {
    for (column = 1; column <= columns; column++) {
        widest = 0
        for (row = 1; row <= rows; row++) {
            text = cell[row, column]
            if (index(text, "|"))
                return 0
            gsub(/`|\*\*/, "", text)
            if (length(text) > widest)
                widest = length(text)
        }
        total += widest + 3
    }
    return total <= TABLE_WIDTH
}

function label(column, columns) { return columns > 2 && cell[1, column] != "" ? "*" cell[1, column] ":* " : "" }

# A table that is wider than a terminal reads better as a list, with an entry for each row.
function print_list(columns,    row, column, body) {
    if (columns == 2 && cell[1, 1] != "" && cell[1, 2] != "")
        print "*" cell[1, 1] "*\n: *" cell[1, 2] "*\n"
    for (row = 3; row <= rows; row++) {
        body = ""
        for (column = 2; column <= columns; column++) {
            if (cell[row, column] != "")
                body = body (body != "" ? "  \n" : "") label(column, columns) cell[row, column]
        }
        # An empty first cell continues the one above.
        if (cell[row, 1] == "")
            cell[row, 1] = cell[row - 1, 1]
        print label(1, columns) cell[row, 1] (body != "" ? "\n: " inline(body) : "") "\n"
    }
}

# So that a cell does not start a list or a heading.
function inline(text) {
    if (text ~ /^[0-9]+\. /)
        sub(/\./, "\\.", text)
    return text ~ /^([-+*] |[#>])/ ? "\\" text : text
}

function end_table(    row, columns) {
    for (row = 1; row <= rows; row++)
        columns = split_row(row, table[row])
    if (fits(columns)) {
        for (row = 1; row <= rows; row++)
            print table[row]
    } else {
        print_list(columns)
    }
    rows = 0
}

!in_code && /^\|/ { table[++rows] = $0; next }
rows { end_table() }

/^ *```/ {
    in_code = !in_code
    sub(/```.*/, "```")
}
in_code { print; next }

/^<img / { next }
/^# / { $0 = "# DESCRIPTION" }
/^## / { $0 = toupper($0) }
/^##/ { $0 = substr($0, 2) }
{ print }

END { if (rows) end_table() }
