# Bash completion for testfan. It reads commands and options from --help, so it cannot go stale.
# shellcheck shell=bash

_testfan() {
    local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]} choices
    # Bash splits "--format=j" into three words.
    [[ $word != = ]] || word=
    [[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}

    if ((COMP_CWORD == 1)); then
        choices="--help --version $("$1" --help | sed -n 's/^  \([a-z]*\) .*/\1/p')"
    elif [[ $option == --format || $option == --framework ]]; then
        choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null |
            sed -n "/^ *$option=/{s/^ *[^ ]* *//; s/([^)]*)//g; s/,\\| or / /g; p}")
    elif [[ $word == -* ]]; then
        choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null |
            sed -n 's/^  \(-., \)\?\(--[a-z-]*\).*/\2/p')
    else
        return # Files.
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _testfan testfan
