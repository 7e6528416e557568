"""Finished trials and the checkpoints of unfinished ones, as safetensors files."""

import re
import shutil
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from rllib_pgsl.store.folder import RunFolder

Arrays = dict[str, np.ndarray]


class Slot(NamedTuple):
    """A setting, trained for one fold on the real returns (shuffle 0) or on a shuffle of them."""

    setting: str
    fold: int
    shuffle: int = 0

    def file(self, kind: str, seeds: range) -> str:
        where = f"{self.setting}-fold{self.fold}-shuffle{self.shuffle}"
        return f"{kind}/{where}-seeds{seeds.start}-{seeds.stop - 1}.safetensors"


_FILE = re.compile(r"(\w+)-fold(\d+)-shuffle(\d+)-seeds(\d+)-(\d+)\.safetensors")


def read_arrays(folder: RunFolder, name: str) -> Arrays:
    with folder.reading(name) as path:
        return safetensors.numpy.load(path.read_bytes())


def write_arrays(folder: RunFolder, name: str, arrays: Arrays) -> None:
    packed = {key: np.require(each, requirements="C") for key, each in arrays.items()}
    folder.write(name, safetensors.numpy.save(packed))


class TrialStore:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self._stored: dict[Slot, list[range]] = defaultdict(list)
        for path in (folder.path / "trials").glob("*"):
            if match := _FILE.fullmatch(path.name):
                fold, shuffle, first, last = map(int, match.groups()[1:])
                self._stored[Slot(match[1], fold, shuffle)].append(range(first, last + 1))

    def refuse_damaged(self) -> None:
        """Reads each file's header, which also tells whether it is cut short."""
        for kind in ("trials", "checkpoints"):
            for path in sorted(self.folder.path.glob(f"{kind}/*.safetensors")):
                with self.folder.reading(f"{kind}/{path.name}"):
                    safetensors.safe_open(path, "numpy")

    def agents(self) -> int:
        """How many agents are stored."""
        return sum(len(seeds) for stored in self._stored.values() for seeds in stored)

    def seeds(self, slot: Slot) -> set[int]:
        return {seed for stored in self._stored.get(slot, ()) for seed in stored}

    def seeds_by_setting(self) -> dict[str, int]:
        """For each setting that has a stored trial, one more than its highest seed."""
        highest: dict[str, int] = {}
        for slot, stored in self._stored.items():
            for seeds in stored:
                highest[slot.setting] = max(highest.get(slot.setting, 0), seeds.stop)
        return highest

    def missing(self, slot: Slot, seeds: int, batch: int) -> list[range]:
        """The seeds not yet stored, as runs of at most `batch`."""
        runs: list[range] = []
        for seed in sorted(set(range(seeds)) - self.seeds(slot)):
            if runs and runs[-1].stop == seed and len(runs[-1]) < batch:
                runs[-1] = range(runs[-1].start, seed + 1)
            else:
                runs.append(range(seed, seed + 1))
        return runs

    def save(self, slot: Slot, seeds: range, outcome: Arrays) -> None:
        write_arrays(self.folder, slot.file("trials", seeds), outcome)
        self._stored[slot].append(seeds)
        self.folder.remove(slot.file("checkpoints", seeds))

    def load(self, slot: Slot) -> list[Arrays]:
        """The outcome of each stored batch, in order of seed. Arrays lead with an axis of seeds."""
        batches = sorted(self._stored[slot], key=lambda seeds: seeds.start)
        return [read_arrays(self.folder, slot.file("trials", seeds)) for seeds in batches]

    def save_checkpoint(self, slot: Slot, seeds: range, state: Arrays) -> None:
        write_arrays(self.folder, slot.file("checkpoints", seeds), state)

    def clear_checkpoints(self) -> None:
        """Some outlive their trial: those of a setting since changed, or of other batches."""
        shutil.rmtree(self.folder.path / "checkpoints", ignore_errors=True)

    def checkpoint(self, slot: Slot, seeds: range) -> Arrays | None:
        name = slot.file("checkpoints", seeds)
        return read_arrays(self.folder, name) if self.folder.has(name) else None
