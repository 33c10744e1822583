"""MPS daemons, lent to one case at a time. docs/clusters.md says why jobs must not share one."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

CONTROL = "nvidia-cuda-mps-control"
PIPES = "CUDA_MPS_PIPE_DIRECTORY"


def control(folder: str, *arguments: str, command: str = "") -> None:
    env = {**os.environ, PIPES: folder, "CUDA_MPS_LOG_DIRECTORY": folder}
    subprocess.run([CONTROL, *arguments], input=command.encode(), env=env, timeout=20, check=True)


def stop(folder: str) -> None:
    with contextlib.suppress(subprocess.SubprocessError):
        control(folder, command="quit -t 2\n")


class Daemons:
    """They are kept for later cases, since starting one takes longer than most tests."""

    def __init__(self, scratch: Path, has_gpu: bool) -> None:
        self.scratch = scratch
        self.given = os.environ.pop(PIPES, None)
        self.are_available = bool(self.given or has_gpu and shutil.which(CONTROL))
        self.running: set[str] = set()
        self.idle: list[str] = []

    def take(self) -> str:
        with contextlib.suppress(IndexError):
            return self.given or self.idle.pop()
        folder = tempfile.mkdtemp(dir=self.scratch)
        self.running.add(folder)
        control(folder, "-d")
        return folder

    def give_back(self, folder: str, has_failed: bool) -> None:
        if self.given:
            return
        if has_failed:
            self.running.remove(folder)
            stop(folder)
        else:
            self.idle.append(folder)

    def close(self) -> None:
        for folder in self.running:
            stop(folder)
