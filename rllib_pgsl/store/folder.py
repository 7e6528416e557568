"""The run folder. Every file appears whole or not at all, and `summary.json` appears last."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from rllib_pgsl.errors import InputError
from rllib_pgsl.store.csv_tables import read_table, write_table

FORMAT_VERSION = 1
MANIFEST, CONFIG, SUMMARY, REPORT = "manifest.json", "resolved.yaml", "summary.json", "report.html"
_LOCK, _PARTIAL = ".lock", ".partial"
TABLES = (
    *("trials", "returns", "settings", "curves", "shuffles"),
    *("portfolio", "strategies", "folds", "assets", "sensitivity", "ranking"),
)
_OUR_NAMES = (*TABLES, "resolved", "summary", "report", "agents", "checkpoints", "tensorboard")


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def manifest(self) -> dict[str, Any]:
        if not self.has(MANIFEST):
            raise InputError(f"{self.path}: not a run folder, since it has no {MANIFEST}.")
        manifest = self.read_json(MANIFEST)
        if manifest.get("format_version") != FORMAT_VERSION:
            raise InputError(
                f"{self.path}: its format_version is {manifest.get('format_version')}, and this "
                f"release reads {FORMAT_VERSION}. Upgrade rllib-pgsl."
            )
        return manifest

    def summary(self) -> dict[str, Any]:
        self.manifest()
        if not self.has(SUMMARY):
            raise InputError(f"{self.path}: the run is not complete. Run it again to resume.")
        return self.read_json(SUMMARY)

    def table(self, name: str) -> pd.DataFrame:
        with self.reading(f"{name}.csv") as path:
            return read_table(path)

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        with self.writing(f"{name}.csv") as file:
            write_table(table, file)

    def read_json(self, name: str) -> Any:
        with self.reading(name) as path:
            return json.loads(path.read_bytes())

    def write_json(self, name: str, content: Any) -> None:
        self.write(name, json.dumps(content, indent=1, allow_nan=False).encode())

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name) as file:
            file.write(content)

    def remove(self, *names: str) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.path / name
        except Exception as error:
            raise InputError(
                f"{self.path / name}: missing or damaged ({' '.join(str(error).split())}). "
                "Delete it, and run the experiment again to restore it."
            ) from error

    @contextmanager
    def writing(self, name: str) -> Iterator[Any]:
        path = self.path / name
        path.parent.mkdir(exist_ok=True)
        partial = path.with_name(path.name + _PARTIAL)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder against a second run. The system frees it if this process dies."""
        lock = FileLock(self.path / _LOCK, timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._refuse_foreign_files()
            lock.acquire()
        except Timeout:
            raise InputError(
                f"{self.path}: another run is using it. Wait, or change --out."
            ) from None
        except OSError as error:
            raise InputError(f"{self.path}: cannot write there: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()

    def _refuse_foreign_files(self) -> None:
        if self.has(MANIFEST):
            return
        for path in self.path.iterdir():
            if path.stem in _OUR_NAMES:
                raise InputError(
                    f"{self.path}: it holds {path.name}, which a run would overwrite, and is not "
                    "a run folder. Give --out a new folder."
                )
