"""Finds the tests, and turns their `test:` lines into cases."""

from __future__ import annotations

import itertools
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

SOURCE_DIR = Path(__file__).resolve().parents[2]
PROGRAM_FOLDERS = ["unit", "host", "host/generated", "gpu", "gpu/generated"]
PES_PER_NODE = {"mapped": None, "network": 1, "mixed": 2, "rdma": 1}
KEYS = {"pes", "paths", "args", "env", "status", "says", "on", "timeout", "alone", "mps", "needs"}
KEYS |= {"machine", "movable", "cores"}
# What describes each to the emulator, besides the number of GPUs.
MACHINES = {
    "nvswitch": {"EMULATED_VISIBLE": "own"},
    "islands": {"EMULATED_LINKS": "none,pcie:0-1,pcie:2-3,pcie:4-5,pcie:6-7"},
    "rack": {"EMULATED_VISIBLE": "own", "EMULATED_FABRIC": "0-71"},
}
TEST_LINE = re.compile(r"^(?://|#) test:(.*)$", re.MULTILINE)

Line = dict[str, list[str]]


@dataclass
class Case:
    source: Path  # relative to SOURCE_DIR
    on: str  # cpu (a GPU is used if there is one), gpu or emulator
    pes: int  # 0: started directly, not by oshrun
    path: str
    args: str
    env: list[str] = field(default_factory=list)
    status: str = "0"  # a number, or "nonzero"
    says: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)
    timeout: float = 60
    alone: bool = False
    mps: bool = True
    machine: str = ""  # one of MACHINES
    movable: bool = True
    cores: int = 1

    @property
    def is_script(self) -> bool:
        return self.source.suffix in (".sh", ".py")

    @property
    def busy_threads(self) -> int:
        """A PE with network peers has a progress thread too."""
        return max(self.pes * (1 if self.path == "mapped" else 2), self.cores)

    def fits(self, machine: str) -> bool:
        """Whether it could run there as well as on the emulator's one GPU."""
        paths = ("network", "mixed") if machine == "rack" else ("mapped",)
        has_settings = any(not each.startswith("FARSHMEM_TIMEOUT=") for each in self.env)
        may_name_a_path = self.says and not self.source.match("examples/*.cu")
        is_plain = self.status == "0" and self.movable and not (has_settings or may_name_a_path)
        return is_plain and self.on == "emulator" and self.pes > 1 and self.path in paths

    @property
    def name(self) -> str:
        words = [str(self.source).removeprefix("tests/"), self.args, *self.env]
        if self.pes:
            words += [f"pes={self.pes}", self.path, self.machine]
        if self.on == "emulator":
            words.append("(emulated)")
        return " ".join(word for word in words if word)


def parse_line(source: Path, text: str) -> Line:
    line: Line = {}
    for word in shlex.split(text):
        key, _, value = word.partition("=")
        if key not in KEYS:
            raise SystemExit(f"{source}: a test line has no key '{key}', only {sorted(KEYS)}")
        line.setdefault(key, []).append(value)
    return line


def layouts(counts: list[str], paths: list[str]) -> Iterator[tuple[int, str]]:
    """Leaves out a path that, with so few PEs, would only repeat the mapped one."""
    for pes, path in itertools.product(map(int, counts), paths):
        if "mapped" not in paths or (PES_PER_NODE[path] or -1) < pes:
            yield pes, path


def expand(source: Path, line: Line) -> Iterator[Case]:
    def one(key: str, default: str) -> str:
        return line.get(key, [default])[-1]

    def each(key: str, default: str) -> list[str]:
        return one(key, default).split(",")

    direct = source.suffix == ".sh" or source.parts[1] == "unit"
    paths = each("paths", "mapped" if direct else "mapped,network,mixed")
    places = each("on", "gpu,emulator" if source.suffix == ".cu" else "cpu")
    unknown = set(paths) - set(PES_PER_NODE) | set(places) - {"cpu", "gpu", "emulator"}
    if unknown:
        raise SystemExit(f"{source}: a test line names the unknown path or place {unknown}")
    if "rdma" in paths and places != ["emulator"]:
        raise SystemExit(f"{source}: paths=rdma is simulated, and needs on=emulator")
    machines = each("machine", "")
    if "machine" in line and (places != ["emulator"] or set(machines) - set(MACHINES)):
        raise SystemExit(f"{source}: machine= needs on=emulator, and one of {sorted(MACHINES)}")
    status = one("status", "0")
    for on, machine, args, (pes, path) in itertools.product(
        places, machines, each("args", ""), layouts(each("pes", "0" if direct else "2"), paths)
    ):
        yield Case(
            source,
            on,
            pes,
            path,
            args,
            env=line.get("env", []),
            status=status,
            says=line.get("says", []),
            needs=line.get("needs", []),
            timeout=float(one("timeout", "60")),
            alone=one("alone", "no") == "yes",
            # After a client's fault, a daemon may refuse the next case.
            mps=one("mps", "yes" if status == "0" else "no") == "yes",
            machine=machine,
            cores=int(one("cores", "1")),
            movable=not machine and one("movable", "yes") == "yes",
        )


def sources() -> Iterator[tuple[Path, bool]]:
    """Each file that may be a test, and whether it is one even without a test line."""
    for folder, suffix in itertools.product(PROGRAM_FOLDERS, ("c", "cpp", "cu")):
        for file in SOURCE_DIR.glob(f"tests/{folder}/*.{suffix}"):
            yield file, True
    for file in SOURCE_DIR.glob("tests/*/*.sh"):
        yield file, file.read_text().startswith("#!")  # The rest are there to be sourced.
    for file in [*SOURCE_DIR.glob("examples/*.*"), *SOURCE_DIR.glob("bench/*.*")]:
        if file.suffix in (".c", ".cpp", ".cu", ".py"):
            yield file, False


def find_cases() -> Iterator[Case]:
    for file, always in sorted(sources()):
        source = file.relative_to(SOURCE_DIR)
        for text in TEST_LINE.findall(file.read_text()) or ([""] if always else []):
            yield from expand(source, parse_line(source, text))
