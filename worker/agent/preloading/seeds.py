"""Tells which global random generators a project has seeded. A fork draws anew for the others."""

import random
import sys
from typing import List


def _has_seeded_numpy() -> bool:
    """np.random.seed discards the sequence that the import drew from the system."""
    state = getattr(sys.modules.get("numpy.random.mtrand"), "_rand", None)
    return getattr(getattr(state, "_bit_generator", None), "_seed_seq", None) is None


def _has_seeded_torch() -> bool:
    """A seed that PyTorch draws has 64 bits."""
    generator = getattr(sys.modules.get("torch"), "default_generator", None)
    return generator is not None and generator.initial_seed() < 1 << 32


class SeedWatch:
    """To be made before the project's code runs."""

    def __init__(self) -> None:
        self._state = random.getstate()

    def seeded(self) -> List[str]:
        """The names of the modules."""
        answers = {
            "random": random.getstate() != self._state,
            "numpy.random": _has_seeded_numpy(),
            "torch": _has_seeded_torch(),
        }
        return [name for name, answer in answers.items() if answer]
