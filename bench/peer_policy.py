"""Asks PyTorch's run_test.py how it would run its suites, and prints simulate-pytorch's Policy.

python peer_policy.py TREE TIMES.json NODES...
"""

import importlib
import json
import os
import sys
from collections import defaultdict
from typing import Any, Dict, List


def shards(run_test: Any, names: List[str], times: Dict[str, float], nodes: int) -> List[Any]:
    """What --shard gives each node if it knows the times, as it does in PyTorch's own CI."""
    tests = [run_test.TestRun(name) for name in names]
    result = []
    for _, parts in run_test.calculate_shards(nodes, tests, times, None, run_test.must_serial):
        shares: Dict[str, float] = defaultdict(float)
        for part in parts:
            shares[part.name] += 1 / part.num_shards
        result.append(shares)
    return result


def main() -> None:
    tree, times_path, *nodes = sys.argv[1:]
    sys.path.insert(0, tree)
    # At import, PyTorch's test library reads argv and asks whether run_test.py is the program.
    sys.argv = [os.path.join(tree, "run_test.py")]
    sys.modules["__main__"].__file__ = sys.argv[0]
    run_test: Any = importlib.import_module("run_test")
    with open(times_path) as file:
        times = json.load(file)

    names = run_test.get_selected_tests(run_test.parse_args())
    handlers = {name: run_test.CUSTOM_HANDLERS.get(name) for name in names}
    # test_distributed() runs its suite for each backend, with two ways to initialise it. With the
    # backend "test", the suites define no tests.
    variants = 2 * len(set(run_test.DISTRIBUTED_TESTS_CONFIG) - {"test"})
    isolating = (run_test.test_distributed, run_test.run_test_with_subprocess)
    policy = {
        "processes": run_test.NUM_PROCS,
        "serial": [name for name in names if run_test.must_serial(name)],
        "launches": {
            name: variants if handlers[name] is run_test.test_distributed else 1 for name in names
        },
        "isolated": [name for name in names if handlers[name] in isolating],
        "shards": {count: shards(run_test, names, times, int(count)) for count in nodes},
    }
    print(json.dumps(policy))


if __name__ == "__main__":
    main()
