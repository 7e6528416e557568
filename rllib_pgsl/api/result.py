"""A finished run."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from rllib_pgsl.api.daily import predict
from rllib_pgsl.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from rllib_pgsl.store.folder import RunFolder
    from rllib_pgsl.store.trained_agent import TrainedAgent


class Result:
    """A finished run, read from its folder. Each table is an attribute, such as `returns`."""

    def __init__(self, path: str | Path) -> None:
        from rllib_pgsl.store.folder import RunFolder

        self._folder = RunFolder(path)
        self.path = self._folder.path
        self.summary = self._folder.summary()
        self.manifest = self._folder.manifest()
        self.verdict: str = self.summary["verdict"]

    def __getattr__(self, name: str) -> "pd.DataFrame":
        from rllib_pgsl.store.folder import TABLES
        from rllib_pgsl.store.integrity import whole_table

        if name not in TABLES:
            raise AttributeError(f"A run has no '{name}'. Its tables are {', '.join(TABLES)}.")
        return whole_table(self._folder, self.summary, name)

    def __repr__(self) -> str:
        return f"Result('{self.path}'): {self.verdict}. {self.summary['reason']}"

    def predict(
        self, data: Any = None, *, trust_code: bool = False, **reading: Any
    ) -> "pd.DataFrame":
        return predict(self.path, data, trust_code=trust_code, **reading)

    def agent(
        self, fold: int | None = None, asset: str | None = None, *, trust_code: bool = False
    ) -> "TrainedAgent":
        """A fold's chosen ensemble as a callable. By default it is the newest, as in `predict`.

        Args:
            asset: Whose agent, where each asset has its own.
            trust_code: Run the code that the folder names, even if you have not run it here.
        """
        from rllib_pgsl.store.trained_agent import load_agent

        return load_agent(self._folder, fold, asset, trust_code)

    def report(self) -> Path:
        """Write report.html again, from the folder alone."""
        try:
            return write_report(self._folder, self.summary)
        except OSError as error:
            raise InputError(
                f"{self.path}: cannot write there: {error.strerror}. Copy the folder to where "
                "you can write, and report on the copy."
            ) from error
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"{self.path}: its tables or summary lack what the report needs ({error!r}). "
                "Run the experiment again to restore them."
            ) from error


def write_report(folder: "RunFolder", summary: dict[str, Any]) -> Path:
    from rllib_pgsl.report.page import render
    from rllib_pgsl.store.folder import REPORT

    folder.write(REPORT, render(folder.path, summary).encode())
    return folder.path / REPORT
