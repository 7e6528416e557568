"""Where prices come from, and how to read them."""

from rllib_pgsl.settings.base import Section


class DataSettings(Section):
    source: str = "sample:nasdaq"
    """A file, a folder of files, `yahoo:META`, `sample:nasdaq` or `synthetic:planted`."""
