"""SIGKILL the driver at 20 random moments, rerunning after each. Run `python -m benchmarks.kills`.

No stored trial may be lost or run again, and every run that gets to its end must equal an
unbroken one. Exits with an error otherwise.
"""

import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

KILLS = 20
CHANGES = ("seeds=4", "updates=60", "checkpoint_s=0.05")
COMPARED = ("trials.csv", "returns.csv", "ranking.csv", "agents/0.safetensors")


def attempt(folder, kill_after=None):
    """Whether it ran to its end."""
    command = [sys.executable, "-m", "rllib_pgsl", "run", "lr-epsilon", "--out", folder / "run"]
    command += [word for change in CHANGES for word in ("--set", change)]
    # A killed driver cannot remove its temporary files, so they go where this script will.
    scratch = {"PATH": "", "HOME": str(folder), "TMPDIR": str(folder), "RAY_TMPDIR": str(folder)}
    driver = psutil.Popen(command, stdout=subprocess.DEVNULL, env=scratch)
    try:
        assert driver.wait(kill_after) == 0, "the run failed"
        return True
    except psutil.TimeoutExpired:
        family = driver.children(recursive=True)
        driver.kill()
        driver.wait()
    for orphan in family:  # Ray's agents would take a minute to notice.
        with suppress(psutil.NoSuchProcess):
            orphan.kill()
    return False


def stored(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("run/trials/*.safetensors")}


def results(folder):
    return [(folder / "run" / name).read_bytes() for name in COMPARED]


def main(scratch):
    folders = (Path(tempfile.mkdtemp(dir=scratch, prefix="")) for _ in range(100))
    unbroken, started = next(folders), time.monotonic()
    attempt(unbroken)
    duration, moments = time.monotonic() - started, random.Random(0)
    folder, kills, endings = next(folders), 0, 0
    while True:
        before = stored(folder)
        moment = moments.uniform(0.5, 0.8 * duration) if kills < KILLS else None
        ended = attempt(folder, moment)
        assert before.items() <= stored(folder).items(), "a stored trial was lost or run again"
        if ended or (folder / "run" / "summary.json").exists():
            assert results(folder) == results(unbroken), "the results differ"
        if not ended:
            kills += 1
            print(
                f"Kill {kills} at {moment:.1f} s: {len(stored(folder))} trials stored", flush=True
            )
            continue
        folder, endings = next(folders), endings + 1
        if moment is None:
            break
    print(
        f"{kills} kills of a {duration:.0f} s run of {len(stored(unbroken))} trials lost nothing. "
        f"All {endings} runs that reached their end equal the unbroken one, byte for byte."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        main(name)
