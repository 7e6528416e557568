"""Each trial's scalars, written to the run folder as they arrive."""

import re
import time
from typing import Any

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary

from rllib_pgsl.experiment.plan import Job

_CHARTED = re.compile(r".*sharpe|entropy|kl|grad_norm|total_loss|action_share_\d+|lr|epsilon")


class Scalars:
    """Tune's own logger starts a thread for each trial, and writes to Ray's temporary folder."""

    def __init__(self, job: Job) -> None:
        name = re.sub(r"[^\w=.-]+", "_", str(job))[-150:]
        folder = job.track.store.folder.path / "tensorboard" / name
        folder.mkdir(parents=True, exist_ok=True)
        self._writer = EventsWriter(str(folder / "events"))

    def write(self, result: dict[str, Any]) -> None:
        charted = filter(_CHARTED.fullmatch, result)
        summary = Summary(
            value=[Summary.Value(tag=tag, simple_value=result[tag]) for tag in charted]
        )
        self._writer.write_event(
            Event(wall_time=time.time(), step=result["update"], summary=summary)
        )
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
