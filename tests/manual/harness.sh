#!/usr/bin/env bash
# The harness that runs the manual must notice a page that is wrong.
source "$(dirname "$0")/lib.sh"

# judged DESCRIPTION RESULTS: of the page on standard input, where ~ is a fence and | a line's end.
judged() {
    fresh_folder
    sed -e 's/~/```/g' -e 's/ *| */\n/g' >page.md
    local results
    results=$(TENSPECT_SOURCE=$PWD run_page page.md | grep -oE '^(not )?ok' | paste -sd ,)
    ok "$1" test "$results" = "$2"
}

judged "the right status and output pass" ok,ok <<<'~sh status=3 | echo "a  (b)"; (exit 3) | ~ | ~text | a (b) | ~'
judged "a wrong status fails" "not ok" <<<'~sh status=1 | true | ~'
judged "an earlier command may not fail" "not ok" <<<'~sh status=0 | false | true | ~'
judged "even if the last one is to" "not ok" <<<'~sh status=1 | false | false | ~'
judged "a wrong number fails" "ok,not ok" <<<'~sh status=0 | echo 5 NaN | ~ | ~text | 6 NaN | ~'
judged "unless numbers vary" ok,ok <<<'~sh status=0 | echo 5 NaN, 1 B | ~ | ~text varies | -6.5 NaN, 2 KiB | ~'
judged "which those in names do not" "ok,not ok" <<<'~sh status=0 | echo h.3/mm | ~ | ~text varies | h.4/mm | ~'
judged "times are not compared" ok,ok <<<'~sh status=0 | echo in 5 ms | ~ | ~text | in 1.2 us | ~'
judged "a line that is not shown fails" "ok,not ok" <<<'~sh status=0 | seq 3 | ~ | ~text | 1 | 3 | ~'
judged "unless it is elided" ok,ok <<<'~sh status=0 | seq 8 12 | ~ | ~text | 8 | ... | 1... | ~'
judged "lines keep their order" "ok,not ok" <<<'~sh status=0 | seq 3 | ~ | ~text | ... | 3 | 2 | ... | ~'
judged "files, the folder and variables carry on" ok,ok,ok \
    <<<'~c file=d/f | x | ~ | ~sh status=0 | cd d; export V=y | ~ | ~sh status=0 | cat f; printenv V | ~ | ~text | x | y | ~'
judged "a misspelt word fails" "not ok" <<<'~sh stats=0 | true | ~'

done_testing
