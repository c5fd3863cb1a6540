# The options, the help, the man pages, the completion and the docs stay in step.
load common

commands() {
    testfan --help | sed -n 's/^  \([a-z]*\) .*/\1/p'
}

# section NAME: that part of the man page, without roff's escapes.
section() {
    sed -n "/^\.SS $1\$/,/^\.S[SH] /p" "$ROOT/man/testfan.1" | sed 's/\\f[BIR]//g; s/\\-/-/g'
}

options_in_help() {
    testfan "$1" --help | sed -n 's/^  \(\(-., \)\?--[a-z-]*\).*/\1/p' | sort
}

options_in_man() {
    local part
    {
        echo "-h, --help"
        for part in "$1" $(section "$1" | sed -n 's/^Takes: //p' | tr -d ,.); do
            section "$part" | sed -n '/^\.TP/{n; s/^\(\(-., \)\?--[a-z-]*\).*/\1/p}'
        done
    } | sort
}

@test "each command has an example, and the options of its part of the man page" {
    same 13 "$(commands | wc -l)"
    for command in $(commands); do
        [[ $(section "$command") ]]
        contains "$(testfan "$command" --help | sed -n '/^Example:/,$p')" "testfan $command"
        same "$(options_in_help "$command")" "$(options_in_man "$command")"
    done
}

@test "the configuration's man page has the keys that the program knows" {
    same "$(sed -n 's/^    {"\([a-z_]*\)", \(RULE\|SECTION\).*/\1/p' "$ROOT/runner/config/keys.c" | sort)" \
        "$(sed -n '/^\.TP/{n; s/^\\fB\([a-z_]*\).*/\1/p}' "$ROOT/man/testfan.conf.5" | sort)"
}

@test "the man pages format without a warning" {
    need groff
    for page in "$ROOT"/man/*; do
        silent groff -man -ww -z -Tutf8 "$page"
    done
}

@test "--version names the MPI" {
    [[ $(testfan --version) =~ MPI:\ .*MPI.*[0-9] ]]
}

@test "bash completes commands, options and formats" {
    # shellcheck source=packaging/completion.bash
    source "$ROOT/packaging/completion.bash"
    completions() {
        COMP_WORDS=(testfan "$@") COMP_CWORD=$# COMPREPLY=()
        _testfan testfan
        echo "${COMPREPLY[*]}"
    }
    same "resume rerun replay report" "$(completions re)"
    same "--timeout --time-limit --timings" "$(completions run --tim)"
    same "json junit" "$(completions report r --format = j)"
    same "unittest pytest auto" "$(completions run --framework '')"
}

@test "the docs' links lead somewhere, and the README lists every page" {
    cd "$ROOT"
    links=$(grep -oP '\]\(\K(?!https?:)[^)#]+' ./*.md docs/*/*.md)
    while IFS=: read -r file link; do
        [[ -e $(dirname "$file")/$link ]] || { echo "$file: $link" && false; }
    done <<<"$links"
    for page in docs/*/*.md; do
        grep -qF "($page)" README.md || { echo "$page" && false; }
    done
}
