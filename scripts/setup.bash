# What scripts/demo, scripts/check and scripts/fuzz share: getting packages, and building.
# shellcheck shell=bash
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/testfan
PATH=$PATH:/usr/sbin:/sbin

say() { echo "== $*" >&2; }

# Each need is PACKAGE=PROOF: Debian's package, and a program, a pkg-config module (*.pc) or a Python
# module (*.py) of it. By the proof, what came from a module or a conda environment counts too.
# shellcheck disable=SC2034
BUILD_NEEDS=(
    build-essential=make build-essential=cc autoconf=autoconf automake=automake
    pkg-config=pkg-config libuv1-dev=libuv.pc libglib2.0-dev=glib-2.0.pc
    libprotobuf-c-dev=libprotobuf-c.pc protobuf-c-compiler=protoc-gen-c zlib1g-dev=zlib.pc
    libjansson-dev=jansson.pc libexpat1-dev=expat.pc libopenmpi-dev=mpicc openmpi-bin=mpirun
    python3=python3
)

# python_with MODULES: prints an interpreter that has them.
python_with() {
    local python
    for python in python3 /usr/bin/python3; do
        "$python" -c "import $1" 2>/dev/null && command -v "$python" && return
    done
}

is_there() {
    case $1 in
    *.pc) pkg-config --exists "${1%.pc}" 2>/dev/null ;;
    *.py) python_with "${1%.py}" >/dev/null ;;
    /*) [[ -e $1 ]] ;;
    *) command -v "$1" >/dev/null ;;
    esac
}

# install_packages NEED...: installs what is missing or, without root, says how to and fails.
install_packages() {
    local need missing=()
    for need; do
        is_there "${need#*=}" || missing+=("${need%%=*}")
    done
    ((${#missing[@]} > 0)) || return 0
    mapfile -t missing < <(printf '%s\n' "${missing[@]}" | sort -u)

    if ((EUID != 0)) || ! is_there apt-get; then
        cat >&2 <<MESSAGE
Missing, by their names in Debian: ${missing[*]}
  With root:     sudo apt-get install ${missing[*]}
  Without root:  micromamba create -f $ROOT/environment.yml && micromamba activate testfan
  With modules:  load those that docs/guide/install.md lists
MESSAGE
        return 1
    fi
    say "installing ${missing[*]}"
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        "${missing[@]}" >/dev/null
}

# conda_env NAME PACKAGE...: prints the folder of that environment, made from conda-forge.
conda_env() {
    local dir=$CACHE/$1
    shift
    if [[ $(cat "$dir/ready" 2>/dev/null) != "$*" ]]; then
        is_there micromamba || return
        say "installing $*"
        rm -rf "$dir"
        micromamba create -y -q -p "$dir" -c conda-forge "$@" >&2 || return
        echo "$*" >"$dir/ready"
    fi
    echo "$dir"
}

# build DIR [CONFIGURE-OPTION...]
build() {
    local dir=$1
    shift
    say "building in $dir"
    [[ -x $ROOT/configure ]] || autoreconf --install "$ROOT" 2>&1 | { grep -v ': installing' || true; }
    mkdir -p "$dir"
    [[ -f $dir/Makefile ]] || (cd "$dir" && "$ROOT/configure" --quiet "$@")
    make -C "$dir" -j"$(nproc)" -s --no-print-directory V=1
}
