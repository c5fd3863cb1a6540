#!/usr/bin/env bats
# Rules for suites. tests/unit/test_config.c has the syntax, and each key.
load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    write tree/test_backend.py <<'EOF'
import os
import unittest


class Backend(unittest.TestCase):
    def test_is_gloo(self):
        self.assertEqual(os.environ["BACKEND"], "gloo")
EOF
}

@test "variants run a suite under several environments, and rerun needs no file" {
    write rules.ini <<'EOF'
[suite test_*]
variant.gloo = BACKEND=gloo
variant.nccl = BACKEND=nccl  # Fails.

[suite nccl/*]
retries = 1

[suite test_bakend]
split = no
EOF
    run -1 testfan run tree --config rules.ini -o run
    contains "$output" 'rules.ini:8: [suite test_bakend]: "test_bakend" matches no suite'
    same $'gloo/test_backend passed 1\nnccl/test_backend failed 2' \
        "$(json run '.suites[] | "\(.name) \(.tests[0].outcome) \(.tests[0].attempts)"' | sort)"
    rm rules.ini
    run -1 testfan rerun run -o again
    same nccl/test_backend "$(json again '.suites[].name')"
}

@test "a suite does not run when what it requires has failed" {
    printf '[command build]\ncommand = false\n[suite test_*]\nrequires = build\n' >rules.ini
    run -1 testfan run tree --config rules.ini -o run -i test_backend
    same $'build failed\ntest_backend not_run' "$(outcomes run | cut -f1,3 | tr '\t' ' ')"
}

@test "a wrong file stops the run before it begins" {
    printf '[suite *]\ntimeuot = 5m\n' >rules.ini
    run -2 testfan run tree --config rules.ini -o run
    contains "$output" 'rules.ini:2: [suite *]: timeuot: there is no such key; did you mean "timeout"?'
    [[ ! -e run ]]
    run -2 testfan run tree --config missing.ini -o run
    contains "$output" "configuration: cannot read missing.ini"
}

@test "the table says why a suite could not start" {
    printf '[suite test_*]\ncwd = nowhere\n' >rules.ini
    run -1 testfan run tree --config rules.ini -o run
    contains "$output" "test_backend: cannot enter the folder"
}
