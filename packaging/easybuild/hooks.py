"""Puts EasyBuild's test steps on testfan, with no easyconfig edited: eb --hooks=THIS-FILE.

The hook reads each shell command that EasyBuild is about to run. Where one calls a test runner in a
way that it understands, it replaces that call and keeps the text around it. It imports nothing of
EasyBuild, and is one file so that a site can load it by its path.
docs/guide/easybuild.md is its manual.
"""

import contextlib
import inspect
import json
import logging
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from typing import Iterator, List, NamedTuple, Optional, Set, Tuple

# `make install` writes the way from this folder to the program's here.
BINDIR = "../../../bin"
TESTFAN = os.path.normpath(os.path.join(os.path.realpath(__file__), "..", BINDIR, "testfan"))


class NotUnderstood(Exception):
    """The call might mean something else under testfan."""


# EasyBuild's log file takes what is said below its root logger.
LOG = logging.getLogger("fancyroot.testfan")
LOG.addHandler(logging.NullHandler())


def say(message: str, level: int = logging.INFO) -> None:
    """Writes to the console and to the build's log."""
    print(("WARNING: " if level == logging.WARNING else "== ") + "testfan: " + message, flush=True)
    LOG.log(level, "testfan: %s", message)


# The site's settings


def site_options() -> List[str]:
    try:
        return shlex.split(os.environ.get("TESTFAN_OPTIONS", ""))
    except ValueError as error:
        raise ImportError(f"TESTFAN_OPTIONS cannot be split into words: {error}") from None


def served_runners() -> Set[str]:
    asked = set(re.findall(r"[^\s,;:]+", os.environ.get("TESTFAN_STEPS", "").lower()))
    for name in sorted(asked - {"pytest", "ctest"}):
        raise ImportError(f'TESTFAN_STEPS may name pytest and ctest, but not "{name}"')
    return asked | {"run_test.py"}


# EasyBuild reports an ImportError at its start, and not after hours of compiling.
site_options()
served_runners()

# Reading a shell command


class Word(NamedTuple):
    text: str  # As it was written, with its quotes.
    start: int

    @property
    def value(self) -> str:
        return re.sub(r"""["'\\]""", "", self.text)

    @property
    def name(self) -> str:
        return os.path.basename(self.value)


TOKEN = re.compile(
    r"""(?P<blank> [ \t]+ | \\\n | \#.* )
      | (?P<redirection> (?:\d*|&) (?:>>|>&|<(?!<)&?|>) [ \t]* )
      | (?P<operator> [;&|()\n] )
      | (?: '[^']*' | "(?:\\[\s\S]|[^"\\])*" | \\. | `[^`]*` | \$\([^()]*\) | [^\s'"\\`;&|()<>] )+
    """,
    re.VERBOSE,
)
PYTHON = re.compile(r"python[\d.]*$")
# These start the command that follows their options and numbers, once and on this node.
WRAPPERS = {
    "env",
    "exec",
    "nice",
    "nohup",
    "time",
    "timeout",
    "xvfb-run",
    "if",
    "then",
    "else",
    "{",
}


def simple_commands(command: str) -> Iterator[List[Word]]:
    """Yields the words of each simple command. A redirection and its target are an empty word."""
    words: List[Word] = []
    position, is_target = 0, False
    while position < len(command):
        token = TOKEN.match(command, position)
        if not token:
            raise NotUnderstood("it has an open quote or a here-document")
        if token.lastgroup == "operator":
            yield words
            words = []
        elif token.lastgroup == "redirection":
            is_target = True
        elif token.lastgroup != "blank":
            words.append(Word("" if is_target else token.group(), position))
            is_target = False
        position = token.end()
    yield words


class Call(NamedTuple):
    runner: str
    program: List[Word]  # The words that name the runner, such as "python -m pytest".
    arguments: List[Word]


def find_call(words: List[Word]) -> Optional[Call]:
    while words and not words[-1].text:
        words = words[:-1]
    while words and (words[0].text in WRAPPERS or re.match(r"\w+=|-|\d|$", words[0].text)):
        words = words[1:]
    if not words:
        return None
    if words[0].name in ("pytest", "ctest"):
        return Call(words[0].name, words[:1], words[1:])
    if not PYTHON.match(words[0].name):
        return None
    count = 1
    while count < len(words) and words[count].text in ("-u", "-s", "-B"):
        count += 1
    if [word.text for word in words[count : count + 2]] == ["-m", "pytest"]:
        return Call("pytest", words[: count + 2], words[count + 2 :])
    if words[count:] and words[count].name == "run_test.py":
        return Call("run_test.py", words[: count + 1], words[count + 1 :])
    return None


# What a call looks like behind another program or inside a string, where it cannot be replaced.
SIGNS = {
    "run_test.py": r"(\bpython[\d.]*|\$\{?\w+\}?) +(-\S+ +)*\S*\brun_test\.py|^\S*\brun_test\.py",
    "pytest": r"(-m|-c ['\"]|&&|^(srun|mpirun|mpiexec|do)\b.*) *\bpytest\b(?![-.])",
    "ctest": r"(-c ['\"]|&&|^(srun|mpirun|mpiexec|do)\b.*) *\bctest\b(?![-.])",
}


def find_calls(command: str, runners: Set[str]) -> List[Call]:
    commands = [words for words in simple_commands(command) if words]
    calls = [call for call in map(find_call, commands) if call and call.runner in runners]
    if calls and any(words[0].text in ("for", "while", "until") for words in commands):
        raise NotUnderstood("it has a loop")
    if sum(call.runner == "run_test.py" for call in calls) > 1:
        raise NotUnderstood("it calls run_test.py twice, and the easyblock reads one report")
    if any(not word.text for call in calls for word in call.arguments):
        raise NotUnderstood("a redirection stands among the runner's arguments")
    for words in commands:
        text = " ".join(word.text for word in words)
        only_names = words[0].name in ("echo", "printf", "grep", "sed")
        has_sign = any(re.search(SIGNS[runner], text) for runner in runners)
        if has_sign and not only_names and not find_call(words):
            raise NotUnderstood("the runner is not called plainly")
    return calls


# Saying the same to testfan


class StandIn(NamedTuple):
    """The parts of `testfan run`, as words for the shell."""

    variables: List[str]
    options: List[str]  # With the PATHs.
    selection: List[str]  # Lists of names, or "--" and what follows it. It comes last.
    slots: int = 0  # As the step's own -j or -n gives them; else 0.


class Grammar(NamedTuple):
    """Regular expressions for the names of a runner's options."""

    flags: str
    with_value: str


def parse(words: List[Word], grammar: Grammar) -> Iterator[Tuple[str, str]]:
    """Yields each option with its value or "", and "" with each operand."""
    rest = iter(words)
    for word in rest:
        joined = re.match(r"(--[\w-]+(?==)|-\w)=?(.+)", word.text, re.DOTALL)
        if re.fullmatch(grammar.flags, word.text):
            yield word.text, ""
        elif re.fullmatch(grammar.with_value, word.text):
            yield word.text, next(rest, Word("''", 0)).text
        elif joined and re.fullmatch(grammar.with_value, joined[1]):
            yield joined[1], joined[2]
        elif word.value.startswith("-"):
            raise NotUnderstood(f"its option {word.text} is not known")
        else:
            yield "", word.text


def python_variables(call: Call) -> List[str]:
    of_flag = {
        "-u": "PYTHONUNBUFFERED=1",
        "-s": "PYTHONNOUSERSITE=1",
        "-B": "PYTHONDONTWRITEBYTECODE=1",
    }
    return [of_flag[word.text] for word in call.program if word.text in of_flag]


def slots_of(count: str) -> int:
    return int(count) if re.fullmatch(r"[1-9]\d*", count) else 0


RUN_TEST = Grammar(
    flags=r"-v+|--(verbose|continue-through-error|keep-going|pipe-logs|(no-)?showlocals|pytest)"
    r"|--(enable-timeout|no-translation-validation|exclude-[a-z-]+|distributed-tests|shard)"
    r"|--(dynamo|inductor|cpp|jit|functorch|core|onnx)|-[ix]|--(in|ex)clude(=.+)?",
    with_value="(?!)",
)


def for_run_test(call: Call) -> StandIn:
    """testfan takes these flags as they are, and asks the tree's run_test.py what they select."""
    takes_names = False
    for option, operand in parse(call.arguments, RUN_TEST):
        if option:
            takes_names = option in ("-i", "-x", "--include", "--exclude", "--shard")
        elif not takes_names:
            raise NotUnderstood(f"its argument {operand} belongs to no option")
    folder = re.sub(r"/?run_test\.py", "", call.program[-1].text)
    options = [folder if folder.strip("'\"") else ".", "--easybuild", "--python"]
    options.append(call.program[0].text)
    return StandIn(python_variables(call), options, [word.text for word in call.arguments])


PYTEST = Grammar(
    flags=r"-[vqsxl]+|--(verbose|quiet|exitfirst|showlocals|pyargs|no-header|no-cov|full-trace)"
    r"|--(disable-(pytest-)?warnings|strict-\w+|doctest-modules|benchmark-(disable|skip)|cov=.+)",
    with_value=r"-[kmponrcW]|--(ignore(-glob)?|deselect|numprocesses|maxprocesses|dist|maxfail|tb)"
    r"|--(durations|color|capture|timeout|rootdir|confcutdir|import-mode|override-ini|reruns)",
)


def interpreter_of(script: str) -> str:
    try:
        with open(shutil.which(script) or "", errors="replace") as file:
            last_word = file.readline(4096).split()[-1].lstrip("#!")
    except (OSError, IndexError):
        last_word = ""
    if not PYTHON.match(os.path.basename(last_word)):
        raise NotUnderstood(f"the first line of {script} does not name its Python")
    return shlex.quote(last_word)


def for_pytest(call: Call) -> StandIn:
    parts = list(parse(call.arguments, PYTEST))
    variables, python = python_variables(call), call.program[0].text
    if len(call.program) == 1:
        # Unlike `python -m pytest`, the script does not import from the current folder.
        variables, python = ["PYTEST_TESTFAN_SAFE_PATH=1"], interpreter_of(call.program[0].value)
    options, passed_on = ["--framework", "pytest", "--python", python], []
    slots = 0
    for option, value in parts:
        if not option and ("::" in value or re.match(r"[\"']?[$`][^/]*$", value)):
            raise NotUnderstood(f"its argument {value} may be no file or folder")
        if not option:
            options += ["-m", value] if ("--pyargs", "") in parts and "/" not in value else [value]
        elif option in ("-n", "--numprocesses"):
            slots = slots_of(value)
        elif option not in ("--pyargs", "--maxprocesses", "--dist"):
            passed_on += [option, value] if value else [option]
    return StandIn(variables, options, ["--", *passed_on] if passed_on else [], slots)


CTEST = Grammar(
    flags=r"-V+|-Q|--((extra-)?verbose|output-on-failure|progress|schedule-random|no-tests=error)",
    with_value=r"-([jRELCI]|LE)|--(parallel|test-dir|timeout|build-config|label-(regex|exclude))"
    r"|--(tests|exclude)-regex",
)


def for_ctest(call: Call) -> StandIn:
    folder, options, passed_on, slots = ".", ["--format", "ctest"], [], 0
    for option, value in parse(call.arguments, CTEST):
        if not option or value.startswith("-"):
            raise NotUnderstood(f"its argument {value} belongs to no option")
        if option == "--test-dir":
            folder = value
        elif option == "--timeout":
            options += [option, value]
        elif option in ("-j", "--parallel"):
            slots = slots_of(value)
        elif value:
            passed_on += [option, value]
    return StandIn([], [folder, *options], ["--", *passed_on] if passed_on else [], slots)


STAND_INS = {"run_test.py": for_run_test, "pytest": for_pytest, "ctest": for_ctest}

# Where the run takes place


def current_build() -> Tuple[str, bool]:
    """Returns the name of what is being built, and whether it is at its sanity check."""
    name, is_sanity_check = "build", False
    for frame in inspect.stack(0):
        easyblock = frame.frame.f_locals.get("self")
        if hasattr(type(easyblock), "sanity_check_step") and name == "build":
            name = f"{easyblock.name}-{easyblock.version}"  # type: ignore[union-attr]
        is_sanity_check |= "sanity_check" in frame.function
    return name, is_sanity_check


def runs_tests(call: Call, work_dir: str) -> bool:
    """It does not if it only asks a question, or if its run_test.py is some other project's."""
    if {word.text for word in call.arguments} & {
        "-h",
        "--help",
        "--version",
        "--collect-only",
        "-N",
    }:
        return False
    found = [os.path.join(work_dir, folder, call.program[-1].value) for folder in ("", "test")]
    for path in filter(os.path.isfile, found if call.runner == "run_test.py" else []):
        with open(path, "rb") as file:
            return b"torch" in file.read()
    return True


def new_run_folder(name: str) -> str:
    """Makes a folder outside the build's, which EasyBuild removes."""
    runs = os.path.abspath(os.path.expanduser(os.environ.get("TESTFAN_RUNS") or "~/testfan-runs"))
    os.makedirs(runs, exist_ok=True)
    folder = first = os.path.join(runs, name.replace("/", "_") + time.strftime("-%Y%m%d-%H%M%S"))
    count = 1
    while True:
        try:
            os.mkdir(folder)
            return folder
        except FileExistsError:
            count += 1
            folder = f"{first}-{count}"


def has_several_nodes() -> bool:
    if "SLURM_JOB_ID" in os.environ:
        return os.environ.get("SLURM_JOB_NUM_NODES", os.environ.get("SLURM_NNODES")) != "1"
    return bool({"PBS_NODEFILE", "PE_HOSTFILE", "LSB_MCPU_HOSTS", "FLUX_URI"} & set(os.environ))


def launch_obstacle(work_dir: str, run: str) -> Optional[str]:
    """Has each node look for something new in each folder that the tests need."""
    folders = {"--buildpath": work_dir, "--tmpdir": tempfile.gettempdir(), "TESTFAN_RUNS": run}
    with contextlib.ExitStack() as stack:
        probe = stack.enter_context(tempfile.TemporaryDirectory(dir=run))
        with open(os.path.join(probe, "rules.ini"), "w") as rules:
            for key, path in folders.items():
                mark = os.path.join(stack.enter_context(tempfile.TemporaryDirectory(dir=path)), "x")
                os.mkdir(mark)
                rules.write(f"[command {key.lstrip('-')}]\neach = node\ngpus = none\ncwd = /\n")
                rules.write(f"command = test -e {shlex.quote(mark)}\n")
        command = [TESTFAN, "run", "--launch", "--config", rules.name, "-o", probe + "/run"]
        command += [word for word in site_options() if word.startswith("--launch-args=")]
        ended = subprocess.run(
            [*command, "--time-limit", "5m"],
            cwd=probe,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="replace",
        )
        if ended.returncode != 1:
            last_line = ended.stderr.strip().rpartition("\n")[2]
            return f"a trial launch failed: {last_line}" if ended.returncode else None
        with open(probe + "/run/results.json") as results:
            failed = [
                suite for suite in json.load(results)["suites"] if suite["verdict"] != "passed"
            ]
    obstacles = []
    for key, path in folders.items():
        nodes = [suite["node"] for suite in failed if suite["name"].endswith(key.lstrip("-"))]
        if nodes:
            obstacles.append(f"{', '.join(nodes)} cannot see {path}; set {key} to a shared folder")
    return ". ".join(obstacles)


def may_launch(work_dir: str, run: str) -> bool:
    if not has_several_nodes():
        say("the tests run on this node, since there is no allocation of several nodes")
        return False
    try:
        obstacle = launch_obstacle(work_dir, run)
    except OSError as error:
        obstacle = f"a trial launch failed: {error}"
    if obstacle is not None:
        say(f"the tests run on this node alone, because {obstacle}", logging.WARNING)
    return obstacle is None


def replacement(stand_in: StandIn, before: str, work_dir: str, build: str) -> str:
    """Returns the text for one call, and says where its run will be. `before` leads up to it."""
    run = new_run_folder(build)
    # With one slot, the step's tests may not run side by side.
    launch = stand_in.slots != 1 and may_launch(work_dir, run)
    # EasyBuild's temporary folder is then a shared one, and the tests' own belong on their nodes.
    variables = stand_in.variables + ['TMPDIR="${TESTFAN_TMP:-/tmp}"'] * launch
    program = ["env", *variables] * bool(variables) + [shlex.quote(TESTFAN)]
    options = [word for word in site_options() if launch or not word.startswith("--launch")]

    modules = os.environ.get("LOADEDMODULES", "").replace(":", " ")
    steps = [f"module load {modules}"] * bool(modules) + [f"cd {shlex.quote(work_dir)}"]
    for name in ("SANDCASTLE", "SKIP_TEST_BOTTLENECK"):
        steps += [f"export {name}={shlex.quote(os.environ[name])}"] if name in os.environ else []
    rerun = [*program, "rerun", shlex.quote(run), "-o", shlex.quote(run + "-rerun")]
    say(f"the run and its reports are kept in {run}")
    say(f"to rerun what fails: {' && '.join(steps)} && {before}{' '.join(rerun)}")

    words = [
        *program,
        "run",
        *stand_in.options,
        *["-j", str(stand_in.slots)] * bool(stand_in.slots),
    ]
    words += ["-o", shlex.quote(run), *["--launch"] * launch]
    return " ".join([*words, *map(shlex.quote, options), *stand_in.selection])


def pre_run_shell_cmd_hook(cmd: object, *args: object, **kwargs: object) -> Optional[str]:
    """Returns the command to run in place of `cmd`, or None to leave it alone."""
    runners = served_runners()
    if not isinstance(cmd, str) or not any(runner in cmd for runner in runners):
        return None
    build, is_sanity_check = current_build()
    if is_sanity_check:
        return None
    work_dir = os.path.abspath(str(kwargs.get("work_dir") or "."))
    rewritten, position = "", 0
    try:
        calls = [call for call in find_calls(cmd, runners) if runs_tests(call, work_dir)]
        for call, stand_in in [(call, STAND_INS[call.runner](call)) for call in calls]:
            start, last = call.program[0].start, (call.program + call.arguments)[-1]
            rewritten += cmd[position:start] + replacement(stand_in, cmd[:start], work_dir, build)
            position = last.start + len(last.text)
    except (NotUnderstood, OSError) as reason:
        say(f"this command runs without testfan, because {reason}: {cmd}", logging.WARNING)
        return None
    return rewritten + cmd[position:] if calls else None
