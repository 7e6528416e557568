"""How much data the package takes on."""

from rllib_pgsl.errors import InputError

MAX_BARS = 50_000_000
MAX_FILE_BYTES = 4 * 2**30


def check_bars(count: int, where: str) -> None:
    if count > MAX_BARS:
        raise InputError(
            f"{where}: more than {MAX_BARS:,} bars, which is the limit. "
            "Use fewer assets, a shorter period or longer bars."
        )


def check_bytes(size: int, where: str) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{where}: more than {MAX_FILE_BYTES / 2**30:g} GiB, which is the limit for a file. "
            "Remove the columns or the years that you do not need."
        )
