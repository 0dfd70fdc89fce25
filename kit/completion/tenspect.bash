# shellcheck shell=bash disable=SC2207 # compgen's words hold no spaces.
# Completion for tenspect. It asks the command for all that it offers, so it cannot go stale.

# Sets `value` to what the flag $1 takes, going by $help. Fails if it takes nothing.
_tenspect_value_of() {
    local line row='^  (-[a-z], )?(--[a-z-]+) ([^ ]+)'
    while IFS= read -r line; do
        if [[ $line =~ $row && ($1 == "${BASH_REMATCH[2]}" || "$1, " == "${BASH_REMATCH[1]}") ]]; then
            value=${BASH_REMATCH[3]}
            return 0
        fi
    done <<<"$help"
    return 1
}

_tenspect_words() {
    COMPREPLY=($(compgen -W "$(tr -cs 'A-Za-z0-9_.-' ' ')" -- "$cur"))
}

# Completes a flag's value or an operand, from the name that the help has for it.
_tenspect_complete() {
    local command=$1 value=$2
    case $command:$value in
    *:*\|*) _tenspect_words <<<"$value" ;;
    plugins:NAME)
        [[ ${words[*]} == *' --new'* ]] ||
            _tenspect_words < <("$program" plugins 2>/dev/null | awk '{ print $2 }')
        ;;
    devices:NAME)
        _tenspect_words < <("$program" plugins 2>/dev/null | awk '$1 == "backend" { print $2 }')
        ;;
    *:FORMAT) # The refusal of an unknown one lists them.
        _tenspect_words < <("$program" "$command" '??????????' . 2>&1 |
            sed -n 's/.*; expected //; T; s/ or / /; p')
        ;;
    *:DIR) _filedir -d ;;
    *:*.yaml) _filedir 'y?(a)ml' ;;
    *:FILE* | *:PATH | *:RUN | *:REF | *:NEW | *:OUT) _filedir ;;
    esac
}

_tenspect() {
    # shellcheck disable=SC2034 # _init_completion sets them all.
    local cur prev words cword split program help value at command='' operands=0 flags_end=''
    _init_completion -s -n : || return
    program=${words[0]}
    __expand_tilde_by_ref program

    for ((at = 1; at < cword; at++)); do
        if [[ -z $command ]]; then
            [[ ${words[at]} != -* ]] || continue
            command=${words[at]}
            help=$("$program" "$command" --help 2>/dev/null) || return 0
        elif [[ -z $flags_end && ${words[at]} == -- ]]; then
            flags_end=yes
        elif [[ -z $flags_end && ${words[at]} == -?* ]]; then
            ! _tenspect_value_of "${words[at]}" || ((++at))
        elif [[ ${help%%$'\n'*} == *' -- COMMAND'* ]]; then
            break
        else
            ((++operands))
        fi
    done

    if [[ -z $command && $cur == -* ]]; then
        _tenspect_words < <("$program" --help 2>/dev/null | grep -oE -- '--[a-z]+')
    elif [[ -z $command ]]; then
        _tenspect_words < <("$program" --help 2>/dev/null | awk '/^  [a-z]/ { print $1 }')
    elif ((at > cword)) || [[ $split == true && $at == "$cword" && -z $flags_end ]]; then
        ! _tenspect_value_of "$prev" || _tenspect_complete "$command" "$value"
    elif [[ $cur == -* && $at == "$cword" && -z $flags_end ]]; then
        _tenspect_words < <(sed -nE 's/^  (-[a-z], )?(--[a-z-]+).*/\2/p' <<<"$help")
    elif [[ ${help%%$'\n'*} == *' -- COMMAND'* ]]; then
        _tenspect_other_command "$at"
    else
        local -a usage
        read -ra usage <<<"${help%%$'\n'*}" # Usage: tenspect COMMAND OPERAND...
        value=${usage[3 + operands]-}
        _tenspect_complete "$command" "${value//[][]/}"
    fi
    return 0
}

# _command_offset counts in COMP_WORDS, where `--keep=all` is three words.
_tenspect_other_command() {
    local before=${words[*]:0:$1} offset=0
    before=${before// /}
    while [[ -n $before && $offset -lt $COMP_CWORD ]]; do
        before=${before#"${COMP_WORDS[offset]// /}"}
        ((++offset))
    done
    _command_offset "$offset"
}

complete -F _tenspect tenspect
