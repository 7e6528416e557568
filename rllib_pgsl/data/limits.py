"""How much data the package takes on."""

from rllib_pgsl.errors import InputError

MAX_BARS = 50_000_000
MAX_FILE_BYTES = 4 * 2**30


def check_bars(count: int, where: str) -> None:
    if count > MAX_BARS:
        way_on = "Use fewer assets, a shorter period or longer bars"
        raise InputError(f"{where}: more than {MAX_BARS:,} bars, which is the limit. {way_on}.")
