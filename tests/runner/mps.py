"""MPS daemons, lent to one case at a time. docs/clusters.md says why jobs must not share one."""

from __future__ import annotations

import contextlib
import os
import queue
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

CONTROL = "nvidia-cuda-mps-control"
PIPES = "CUDA_MPS_PIPE_DIRECTORY"


def control(folder: str, *arguments: str, command: str = "") -> None:
    env = {**os.environ, PIPES: folder, "CUDA_MPS_LOG_DIRECTORY": folder}
    subprocess.run([CONTROL, *arguments], input=command.encode(), env=env, timeout=20, check=True)


class Daemons:
    """They are kept for later cases, since starting one takes longer than most tests."""

    def __init__(self, scratch: Path, has_gpu: bool) -> None:
        self.scratch = scratch
        self.idle: queue.LifoQueue[str] = queue.LifoQueue()
        self.started: list[str] = []
        self.given = os.environ.pop(PIPES, None)
        if self.given:
            self.idle.put(self.given)
        self.are_available = bool(self.given or has_gpu and shutil.which(CONTROL))

    def take(self) -> str:
        try:
            return self.idle.get(block=bool(self.given))
        except queue.Empty:
            folder = tempfile.mkdtemp(dir=self.scratch)
            control(folder, "-d")
            self.started.append(folder)
            return folder

    @contextlib.contextmanager
    def lend(self, is_wanted: bool) -> Iterator[dict[str, str]]:
        """Gives the settings that lead a case to its daemon."""
        if not (is_wanted and self.are_available):
            yield {}
            return
        folder = self.take()
        try:
            yield {PIPES: folder}
        finally:
            self.idle.put(folder)

    def close(self) -> None:
        for folder in self.started:
            with contextlib.suppress(subprocess.SubprocessError):
                control(folder, command="quit -t 2\n")
