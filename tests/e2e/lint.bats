# The checks can fail: each lint passes a tiny tree, and fails once a fault is planted in it.
load common

# header FILE: one that is fit to start a room from.
header() {
    printf '/* %s - a part.\n *\n * This says what the room is for. */\n#pragma once\n' "${1##*/}" | write "$1"
}

# The scripts are links, so they take this tree for theirs and are not linted themselves.
setup() {
    cd "$BATS_TEST_TMPDIR" || return
    mkdir scripts
    ln -s "$ROOT"/scripts/{lint,lint-layout,tap.bash} scripts
    ln -s "$ROOT"/{.clang-format,.clang-tidy,ruff.toml,mypy.ini} .
    write build/Makefile <<<$'print-cppflags:\n\t@echo -DFROM_THE_BUILD=1'
    local room
    for room in proto proto/transport reports/{model,read,analysis,write} worker runner runner/sched; do
        header "$room/${room##*/}.h"
    done
    write runner/sched/sched.c <<<$'#include "runner/sched/sched.h"\n\nint answer = FROM_THE_BUILD;'
    write worker/agent/__init__.py </dev/null
    for room in serving loading; do
        write "worker/agent/$room/__init__.py" </dev/null
        write "worker/agent/$room/part.py" <<<'ANSWER = 1'
    done
    write scripts/tool <<<$'#!/bin/sh\necho fine'
}

# includes FILE HEADER...
includes() {
    printf '#include "%s"\n' "${@:2}" >>"$1"
}

passes() {
    run -0 scripts/lint build "$1"
    same "ok - lint: $1"$'\n1..1' "$output"
}

# fails LINT MESSAGE...
fails() {
    run -1 scripts/lint build "$1"
    same "not ok - lint: $1" "${lines[0]}"
    local message
    for message in "${@:2}"; do
        contains "$output" "$message"
    done
}

# faults LINE...: the layout has exactly these faults. The indented lines only explain one.
faults() {
    fails layout
    same "$(printf '# %s\n' "$@")" "$(grep '^# [^ ]' <<<"$output")"
}

@test "layout: includes point one way" {
    includes runner/runner.c worker/worker.h reports/write/write.h runner/sched/sched.h
    includes worker/worker.c reports/read/read.h reports/analysis/analysis.h proto/proto.h
    includes runner/sched/sched.c reports/model/model.h proto/proto.h
    passes layout
    includes proto/transport/wire.c reports/model/model.h
    includes reports/model/model.c runner/other/other.h
    includes runner/sched/sched.c reports/analysis/analysis.h worker/worker.h
    includes worker/worker.c reports/write/write.h reports/model/model.h
    includes reports/write/write.c ../../worker/worker.h write.h
    faults "reports/write/write.c: includes ../../worker/worker.h by a path that is not from the top of the tree" \
        "reports/write/write.c: includes write.h by a path that is not from the top of the tree" \
        "proto/transport/wire.c: proto may not include reports/model/model.h" \
        "reports/model/model.c: reports may not include runner/other/other.h" \
        "runner/sched/sched.c: runner/sched may not include reports/analysis/analysis.h" \
        "runner/sched/sched.c: runner/sched may not include worker/worker.h" \
        "worker/worker.c: worker may not include reports/write/write.h" \
        "worker/worker.c: worker may not include reports/model/model.h"
}

@test "layout: MPI and libuv stay in their rooms" {
    echo '#include <mpi.h>' >proto/transport/wire.c
    echo '#include <uv.h>' | tee worker/worker.c runner/runner.c >>proto/transport/transport.h
    passes layout
    echo '#include <mpi.h>' >proto/proto.c
    echo '#  include <uv.h>' >reports/read/read.c
    includes runner/sched/sched.c proto/transport/transport.h
    faults "proto/proto.c: only proto/transport may include mpi.h, even through another header" \
        "reports/read/read.c: may not include uv.h, even through another header" \
        "runner/sched/sched.c: may not include uv.h, even through another header"
}

@test "layout: rooms form no circle, even if their modules form none" {
    includes reports/write/a.c reports/analysis/analysis.h
    includes reports/analysis/b.c reports/model/model.h
    passes layout
    includes reports/model/c.c reports/write/write.h
    faults "a circle of rooms: reports/analysis -> reports/model -> reports/write -> reports/analysis"
    contains "$output" "reports/model/c.c uses reports/write/write.h"
}

@test "layout: the modules of a room form no circle" {
    touch worker/queue.h
    includes worker/worker.c worker/worker.h worker/queue.h
    passes layout
    includes worker/queue.c worker/worker.h
    faults "a circle of modules: worker/queue -> worker/worker -> worker/queue"
}

@test "layout: the agent's packages form no circle, however they import" {
    echo 'from ..serving.part import ANSWER' >worker/agent/loading/user.py
    passes layout
    for statement in 'from ..loading.part import ANSWER' 'from ..loading import part' \
        'from .. import loading' 'def late(): from ..loading import part'; do
        echo "$statement" >worker/agent/serving/user.py
        faults "a circle of packages: worker/agent/loading -> worker/agent/serving -> worker/agent/loading"
    done
}

@test "layout: no type is defined twice, in whatever form" {
    write worker/worker.c <<'C'
struct Opaque { int a; };
typedef struct { struct { int a; } inner; char brace; /* } */ } Record;
typedef enum { ONE = '}' } Kind;
typedef const Record *(*Callback)(int (*inner)(void));
typedef unsigned char Bytes[4];
C
    echo 'typedef struct Opaque Opaque;' >>worker/worker.h
    echo '/* typedef int Kind; */ const char *text = "struct Opaque {";' >runner/runner.c
    passes layout
    printf 'typedef int %s;\n' Opaque Record Kind Callback Bytes >>runner/runner.c
    local name expected=()
    for name in Bytes Callback Kind Opaque Record; do
        expected+=("the type $name is defined in runner/runner.c and worker/worker.c")
    done
    faults "${expected[@]}"
}

@test "layout: a folder has at most 22 source files" {
    touch proto/{1..21}.c proto/{1.o,plan.pb-c.c} worker/agent/serving/{1..20}.py
    passes layout
    touch proto/22.h worker/agent/serving/21.py
    faults "proto: has 23 source files, more than 22" \
        "worker/agent/serving: has 23 source files, more than 22"
}

@test "layout: each room has a header to start from" {
    header worker/node/any.h
    header worker/other.h
    passes layout
    printf '/* worker.h - one paragraph. */\n/* Another comment.\n *\n * With two. */\n' >worker/worker.h
    mv worker/node/{any,renamed}.h
    write worker/task/task.c </dev/null
    local wanted='with a comment "/* NAME.h - ..." that has a second paragraph'
    faults "worker/worker.h: does not open $wanted" "worker/node: no header opens $wanted" \
        "worker/task: no header opens $wanted"
}

@test "layout: a tree without a layer is no pass" {
    rm -r reports
    faults "reports: there is no such folder"
}

@test "clang-format sees sources and headers, in rooms and among the tests, and leaves schemas alone" {
    need clang-format
    local schema=$'message  A {\n  uint32 a = 1;   // Aligned by its author.\n}'
    echo "$schema" >proto/plan.proto
    passes clang-format
    same "$schema" "$(clang-format proto/plan.proto)"
    local files=(reports/write/deep/a.c reports/write/deep/a.h tests/unit/a.c tests/fixtures/a.cc)
    for file in "${files[@]}"; do write "$file" <<<'int  spaced;'; done
    fails clang-format "${files[@]/%/:1:}"
}

@test "clang-tidy sees sources and headers" {
    need clang-tidy make
    passes clang-tidy
    echo 'int same(int a) { return a == a; }' >worker/worker.c
    fails clang-tidy "worker/worker.c:1:" misc-redundant-expression
    rm worker/worker.c
    echo '#define TWICE(a) a * 2' >>runner/sched/sched.h
    fails clang-tidy "runner/sched/sched.h:5:" bugprone-macro-parentheses
}

@test "ruff sees the agent, its tests, and scripts without a suffix" {
    need ruff
    passes ruff-check
    passes ruff-format
    local files=(worker/agent/serving/a.py tests/agent/test_a.py scripts/a)
    for file in "${files[@]}"; do write "$file" <<<$'#!/usr/bin/env python3\nimport os'; done
    fails ruff-check F401 "${files[@]/%/:2:}"
    passes ruff-format
    for file in "${files[@]}"; do echo 'a=1' >>"$file"; done
    fails ruff-format "${files[@]}"
}

@test "mypy is strict with the agent and with scripts, and follows the agent's imports" {
    need mypy
    write tests/agent/test_a.py <<<'def untyped(a): pass'
    passes mypy
    write scripts/a <<<$'#!/usr/bin/env python3\ndef untyped(a): pass'
    write worker/agent/loading/a.py <<<$'from ..serving.part import ANSWER\nTEXT: str = ANSWER'
    write worker/agent/loading/b.py <<<'from ..serving.moved import ANSWER'
    fails mypy scripts/a:2: worker/agent/loading/a.py:2: worker/agent/loading/b.py:1:
}

@test "shellcheck sees scripts, libraries and tests" {
    need shellcheck
    passes shellcheck
    local files=(scripts/a scripts/a.bash tests/e2e/a.bats examples/a.sbatch .ci/run)
    # shellcheck disable=SC2016
    for file in "${files[@]}"; do write "$file" <<<$'#!/bin/bash\nls $1'; done
    fails shellcheck SC2086 "${files[@]/%/ line 2:}"
}

@test "a lint that does not exist is no pass" {
    run -2 scripts/lint build layout layuot
}

# counted SCRIPT: the last line that scripts/check would print for a program that does this.
counted() {
    bash -c 'source scripts/tap.bash; relay it sh -c "$1" | count' bash "$1" | tail -n 1
}

@test "the count has a failure for a program that dies, or ends before its plan is met" {
    same "2 passed, 0 failed" "$(counted 'echo ok 1; echo ok 2; echo 1..2')"
    same "1 passed, 1 failed" "$(counted 'echo 1..2; echo ok 1; echo not ok 2; exit 1')"
    same "1 passed, 1 failed" "$(counted 'echo 1..2; echo ok 1')"
    same "1 passed, 1 failed" "$(counted 'echo ok 1')"
    same "1 passed, 1 failed" "$(counted 'echo 1..1; echo ok 1; exit 1')"
    same "1 passed, 1 failed" "$(counted 'printf "ok 1 half a li"; kill -KILL $$')"
    same "0 passed, 1 failed" "$(counted 'echo 1..0')"
    same "0 passed, 0 failed" "$(CI='' counted 'echo 1..1; echo "ok 1 # SKIP"')"
    same "0 passed, 1 failed" "$(CI=1 counted 'echo 1..1; echo "ok 1 # SKIP"')"
}
