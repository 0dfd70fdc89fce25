# Mends lowdown's roff: for whatis, for terminals, and so that commands can be copied from a page.

{ line[NR] = $0 }

function text(words) {
    # Terminals have no constant-width font, and newer groffs warn of it.
    gsub(/\\f(C|\(C[RB]|\[C[RB]?\])/, "\\fB", words)
    gsub(/\\f(\(CI|\[CI\])/, "\\fI", words)
    gsub(/\\?-/, "\\-", words)
    gsub(/'/, "\\(aq", words)
    gsub(/`/, "\\(ga", words)
    return words
}

function lines_are(from, wanted,    parts, count, i) {
    count = split(wanted, parts, ";")
    for (i = 1; i <= count; i++) {
        if (index(line[from + i - 1], parts[i]) != 1)
            return 0
    }
    return 1
}

END {
    BACK_UP = ".if n;.sp -1;.if t;.sp -0"
    for (at = 1; at <= NR; at++) {
        if (line[at] ~ /^\.S[HS]$/) {
            print line[at], text(line[at + 1])
            at++
        } else if (line[at] ~ /^\.[LP]P$/ && lines_are(at + 2, BACK_UP ";.IP \"\"")) {
            print ".TP\n" text(line[at + 1])
            at += 6
        } else if (line[at] ~ /^\.[LP]P$/ && line[at - 2] ~ /^\.S[HS]$/) {
            continue
        } else if (lines_are(at, BACK_UP)) {
            at += 3
        } else if (line[at] ~ /^\.IP "[0-9]+\. *"$/) {
            sub(/ *"$/, "\" 4", line[at])
            print line[at]
        } else if (line[at] == ".TS") {
            # Tables that come here fit, and need neither filling nor a box. Without nokeep, groff
            # warns of one that happens to cross the end of a page.
            print (line[at - 2] ~ /^\.S[HS]$/ ? "" : ".PP\n") ".TS\ntab(|) nokeep;"
            for (at += 2; line[at - 1] !~ /\.$/; at++)
                print line[at]
            for (row = ""; line[at] != ".TE"; at++) {
                if (line[at] == "T}") {
                    print "\\&" row (header++ ? "" : "\n_")
                    row = ""
                } else if (line[at] != "T{") {
                    row = row (line[at] == "T}|T{" ? "|" : text(line[at]))
                }
            }
            print ".TE"
            header = 0
        } else if (line[at] == ".EX") {
            print ".RS 4\n.EX"
        } else if (line[at] == ".EE") {
            print ".EE\n.RE"
        } else {
            print line[at] ~ /^\./ ? line[at] : text(line[at])
        }
    }
}
