"""A setting's scalars, written to the run folder as they arrive."""

import re
import time
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary


class Scalars:
    """An event file. Tune's own logger starts a thread for each trial, in a temporary folder."""

    def __init__(self, run: Path, name: str) -> None:
        folder = run / "tensorboard" / re.sub(r"[^\w=.-]+", "_", name)[-150:]
        folder.mkdir(parents=True, exist_ok=True)
        self._writer = EventsWriter(str(folder / "events"))

    def write(self, update: int, scalars: dict[str, float]) -> None:
        values = [Summary.Value(tag=tag, simple_value=each) for tag, each in scalars.items()]
        event = Event(wall_time=time.time(), step=update, summary=Summary(value=values))
        self._writer.write_event(event)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
