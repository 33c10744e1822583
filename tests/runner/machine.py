"""What this machine and build can run, and running one case there."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from .cases import MACHINES, PES_PER_NODE, SOURCE_DIR, Case
from .mps import PIPES, Daemons

EXIT_SKIP = 77
UCX_COMPLAINT = re.compile(r"UCX +(WARN|ERROR)")
NEEDS_LINE = re.compile(r"^(?://|#) needs: (.*)$", re.MULTILINE)


@dataclass
class Result:
    verdict: str  # pass, FAIL or skip
    reason: str = ""
    output: str = ""
    seconds: float = 0


def has_gpu() -> bool:
    if not shutil.which("nvidia-smi"):
        return False
    return b"GPU 0" in subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout


def judge(case: Case, status: int | None, output: str) -> tuple[str, str]:
    if status is None:
        return "FAIL", "timed out"
    if status == EXIT_SKIP:
        said = [line for line in output.splitlines() if not line.startswith("oshrun:")]
        return "skip", said[-1] if said else "the test gave no reason"
    if not (status != 0 if case.status == "nonzero" else status == int(case.status)):
        return "FAIL", f"status {status}, not {case.status}"
    for text in case.says:
        if text not in output:
            return "FAIL", f'did not say "{text}"'
    if status == 0 and UCX_COMPLAINT.search(output):
        return "FAIL", "UCX complained"
    return "pass", ""


class Machine:
    def __init__(self, build_dir: Path, scratch: Path, patience: float) -> None:
        self.build_dir = build_dir
        self.scratch = scratch
        self.patience = patience
        self.features = set((build_dir / "features").read_text().split())
        self.gpu = "CUDA" in self.features and has_gpu()
        self.daemons = Daemons(scratch, self.gpu)
        self.running: set[subprocess.Popen[bytes]] = set()

    def program(self, case: Case) -> Path:
        if case.is_script:
            return SOURCE_DIR / case.source
        if case.source.suffix == ".cu" and case.on == "emulator":
            return self.build_dir / case.source.with_suffix(".emulated")
        if case.source.name.startswith("farshmem-"):
            return self.build_dir / "bin" / case.source.stem
        return self.build_dir / case.source.with_suffix("")

    def skip_reason(self, case: Case) -> str | None:
        needs = set(" ".join(NEEDS_LINE.findall((SOURCE_DIR / case.source).read_text())).split())
        needs.update(case.needs)
        if case.on != "cpu" or case.source.suffix == ".cu":
            needs.add("CUDA")
        if case.path != "mapped":
            needs.add("UCX")
        if case.source.parts[1] == "unit" and not case.is_script:
            needs.add("CHECK")
        if needs - self.features:
            return "built without " + " and ".join(sorted(needs - self.features))
        if case.on == "gpu" and not self.gpu:
            return "no GPU"
        return None

    def command(self, case: Case) -> list[str]:
        launcher = [str(self.build_dir / "bin/oshrun"), "-n", str(case.pes)] if case.pes else []
        interpreter = {".sh": ["bash"], ".py": ["python3"]}.get(case.source.suffix, [])
        return [*launcher, *interpreter, str(self.program(case)), *shlex.split(case.args)]

    def settings(self, case: Case) -> dict[str, str]:
        env = {}
        if PES_PER_NODE[case.path]:
            env["FARSHMEM_PES_PER_NODE"] = str(PES_PER_NODE[case.path])
        if case.on == "emulator":
            search = [str(self.build_dir / "tests/emulator"), os.environ.get("LD_LIBRARY_PATH")]
            if case.path == "rdma":
                search.insert(0, str(self.build_dir / "tests/nic"))
                env["EMULATED_RDMA"] = "1"
                env["FARSHMEM_REQUIRE"] = "rdma"
            env["LD_LIBRARY_PATH"] = ":".join(filter(None, search))
        if case.machine:
            env |= {"EMULATED_GPUS": str(case.pes), **MACHINES[case.machine]}
        if self.gpu or case.on == "emulator":
            env["TEST_HAS_GPU"] = "1"
        if self.daemons.are_available and case.mps:
            env["CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"] = str(max(1, 100 // (case.pes or 2)))
        for setting in case.env:
            name, _, value = setting.partition("=")
            env[name] = value
        return env

    def environment(self, case: Case) -> dict[str, str]:
        return {
            **os.environ,
            "BUILD_DIR": str(self.build_dir),
            "SOURCE_DIR": str(SOURCE_DIR),
            "SHARED_DIR": str(self.scratch),
            "OSHRUN": str(self.build_dir / "bin/oshrun"),
            "PATH": f"{self.build_dir}/bin:{os.environ['PATH']}",
            # Check's own limit of 4 s for a test would ignore --patience.
            "CK_DEFAULT_TIMEOUT": str(case.timeout * self.patience / 2),
            # All traffic stays on this machine.
            "FARSHMEM_INTERFACE": "lo",
            "UCX_NET_DEVICES": "lo",
            "OMPI_MCA_oob_tcp_if_include": "lo",
            "OMPI_MCA_btl_tcp_if_include": "lo",
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            **self.settings(case),
        }

    def run(self, case: Case) -> Result:
        if skip_reason := self.skip_reason(case):
            return Result("skip", skip_reason)
        if not self.program(case).exists():
            return Result("FAIL", "not built: run make test-programs")
        if not (case.mps and self.daemons.are_available):
            return self.start_and_judge(case, self.environment(case))
        daemon = self.daemons.take()
        result = self.start_and_judge(case, self.environment(case) | {PIPES: daemon})
        self.daemons.give_back(daemon, result.verdict == "FAIL")
        return result

    def start_and_judge(self, case: Case, environment: dict[str, str]) -> Result:
        start = time.monotonic()
        # A file, not a pipe, so that a process left behind cannot keep us reading.
        with tempfile.TemporaryFile() as log, tempfile.TemporaryDirectory() as folder:
            process = subprocess.Popen(
                self.command(case),
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            self.running.add(process)
            status = None
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = process.wait(case.timeout * self.patience)
            self.stop(process)
            log.seek(0)
            output = log.read().decode(errors="replace")
        return Result(*judge(case, status, output), output, time.monotonic() - start)

    def stop(self, process: subprocess.Popen[bytes]) -> None:
        """Ends the whole process group, first asking, so that rigs can take themselves down."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        self.running.discard(process)
