import os
import socket
import subprocess
import sys

import pytest

from rllib_pgsl.errors import InputError
from rllib_pgsl.rllib.runtime import _join


def test_a_closed_port_is_one_line_and_status_2(tmp_path):
    with socket.socket() as closed:  # Bound, so that nobody else takes it, but not listening.
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        options = ["--data", "synthetic:planted", "--out", tmp_path / "run", "--address", address]
        result = subprocess.run(
            [sys.executable, "-m", "rllib_pgsl", "run", *options],
            env=os.environ | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"},
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert result.returncode == 2
    [line] = result.stderr.splitlines()
    assert line.startswith(f"--address {address}: cannot join a Ray cluster there.")
    assert "refused" in line


@pytest.mark.parametrize(
    "address", ["127.0.0.1", ":6379", "127.0.0.1:port", "127.0.0.1:99999", "ray://127.0.0.1:9"]
)
def test_a_malformed_address_says_what_to_give(address):
    with pytest.raises(InputError, match="ive HOST:PORT or 'auto'"):
        _join(address, {})
