# A file server, a reader or a driver that hangs, and a node that is short of something.
load common
load gate

@test "a run goes on while nobody reads its standard error" {
    gated_tree
    touch open
    mkfifo pipe
    exec 9<>pipe
    timeout 1 cat /dev/zero >&9 || true
    testfan run t -o r >log 2>pipe 3>&- &
    job=$!
    wait_for 60 has_passed r 45
    timeout 20 grep -aq 'running 6 suites' <&9
    ends_with 0
    is_whole r
}
