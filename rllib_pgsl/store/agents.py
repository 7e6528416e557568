"""Every trained agent, and the checkpoints of unfinished trials, as safetensors files."""

import hashlib
import re
import shutil
from collections.abc import Sequence
from typing import NamedTuple

import safetensors

from rllib_pgsl.arrays import Arrays
from rllib_pgsl.store.folder import RunFolder

# Format 1 kept a batch in one file, named `seeds0-4`, whose arrays lead with an axis of seeds.
_FILE = re.compile(r"(\w+)-fold(\d+)-shuffle(\d+)-seeds?(\d+)(?:-(\d+))?(-retrained)?\.safetensors")


class AgentId(NamedTuple):
    """The unit of work. Shuffle 0 is the real returns."""

    setting: str
    fold: int
    shuffle: int
    seed: int
    retrained: bool = False


class AgentStore:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.stored: dict[AgentId, tuple[str, int | None]] = {}
        """Each agent's file, and its row if it shares one."""
        for path in (folder.path / "trials").glob("*"):
            if match := _FILE.fullmatch(path.name):
                fold, shuffle, first = map(int, match.groups()[1:4])
                for row, seed in enumerate(range(first, int(match[5] or first) + 1)):
                    place = f"trials/{path.name}", row if match[5] else None
                    self.stored[AgentId(match[1], fold, shuffle, seed, bool(match[6]))] = place

    def refuse_damaged(self) -> None:
        """Reads each file's header, which also tells whether it is cut short."""
        for kind in ("trials", "checkpoints"):
            for path in sorted(self.folder.path.glob(f"{kind}/*.safetensors")):
                with self.folder.reading(f"{kind}/{path.name}"):
                    safetensors.safe_open(path, "numpy")

    def save(self, agent: AgentId, outcome: Arrays) -> None:
        name = "trials/{}-fold{}-shuffle{}-seed{}{}.safetensors".format(
            *agent[:4], "-retrained" * agent.retrained
        )
        self.folder.write_arrays(name, outcome)
        self.stored[agent] = name, None

    def load(self, agent: AgentId) -> Arrays:
        name, row = self.stored[agent]
        arrays = self.folder.read_arrays(name)
        return arrays if row is None else {key: each[row] for key, each in arrays.items()}

    def checkpoint(self, agents: Sequence[AgentId]) -> Arrays | None:
        name = checkpoint_file(agents)
        return self.folder.read_arrays(name) if self.folder.has(name) else None

    def forget_folds_from(self, first: int) -> None:
        for agent in [each for each in self.stored if each.fold >= first]:
            self.folder.remove(self.stored.pop(agent)[0])
        self.clear_checkpoints()

    def clear_checkpoints(self) -> None:
        """Some outlive their trial: those of a setting since changed, or of other batches."""
        shutil.rmtree(self.folder.path / "checkpoints", ignore_errors=True)


def checkpoint_file(agents: Sequence[AgentId]) -> str:
    """Where the trial of these agents keeps its checkpoint."""
    return f"checkpoints/{hashlib.sha256(repr(list(agents)).encode()).hexdigest()[:16]}.safetensors"
