# What scripts/check and tests/run share: reading TAP, so that a program that dies cannot pass.
# shellcheck shell=bash

# How many results `relay` has printed.
relayed=0

# relay NAME COMMAND...: passes on the command's TAP, without its plan "1..N", and fails if a result
# does. It adds a failure if the plan is not met, or if the exit status has no failure to explain it.
relay() {
    local line plan=no results=0 failures=0 status=0
    while IFS= read -r line || [[ $line ]]; do
        case $line in
        1..*) plan=${line#1..} && continue ;;
        'ok '*) ((++results)) ;;
        'not ok '*) ((++results, ++failures)) ;;
        esac
        printf '%s\n' "$line"
    done < <("${@:2}")
    wait $! || status=$?
    if [[ $plan != "$results" ]] || ((results == 0 || (status != 0 && failures == 0))); then
        echo "not ok - $1 ended with status $status, after $results of $plan planned results"
        ((++results, ++failures))
    fi
    relayed=$((relayed + results))
    ((failures == 0))
}

# Passes TAP through, and adds the last line.
count() {
    local line passed=0 failed=0 skipped=0
    while IFS= read -r line; do
        printf '%s\n' "$line"
        case $line in
        'ok '*'# '[Ss][Kk][Ii][Pp]*) if [[ ${CI:-} ]]; then ((++failed)); else ((++skipped)); fi ;;
        'ok '*) ((++passed)) ;;
        'not ok '* | 'Bail out!'*) ((++failed)) ;;
        esac
    done
    ((skipped == 0)) || echo "# $skipped skipped"
    echo "$passed passed, $failed failed"
    ((failed == 0 && passed > 0))
}
