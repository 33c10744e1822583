"""The command line, the choice and order of cases, and the report."""

from __future__ import annotations

import argparse
import contextlib
import os
import random
import re
import shlex
import signal
import tempfile
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

from .cases import MACHINES, SOURCE_DIR, Case, find_cases
from .machine import Machine, Result

CORES = len(os.sched_getaffinity(0))
MAX_PES_AT_ONCE = 32
LINES_SHOWN = 40


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/run", description="Runs farshmem's tests.")
    option = parser.add_argument
    option("patterns", nargs="*", metavar="REGEX", help="run the cases whose name has a match")
    option("-x", "--except", dest="exceptions", action="append", default=[], metavar="REGEX")
    option("--build-dir", type=Path, help="default: the source folder, or build/ in it")
    option("-j", "--jobs", type=int, default=os.environ.get("JOBS", max(2, CORES // 2)))
    option("--patience", type=float, default=1, metavar="X", help="multiplies each time limit")
    option("--stop-after", type=float, metavar="SECONDS", help="skip what has not started by then")
    option(
        "--machine",
        action="append",
        choices=MACHINES,
        help="run the emulated cases that fit on this described machine; may be repeated",
    )
    option("--shuffle", type=int, metavar="SEED")
    option("--strict", action="store_true", help="fail if a launcher or install test is skipped")
    option("--list", action="store_true", help="print the cases' names and run nothing")
    option("-v", "--verbose", action="store_true", help="show every case's output")
    options = parser.parse_args()
    places = [options.build_dir] if options.build_dir else [SOURCE_DIR, SOURCE_DIR / "build"]
    built = [place for place in places if (place / "features").exists()]
    if not built:
        parser.error(f"nothing is built in {places[-1]}: run make test-programs")
    options.build_dir = built[0].resolve()
    return options


def choose(options: argparse.Namespace, machine: Machine) -> list[Case]:
    def matches(case: Case, patterns: list[str]) -> bool:
        return any(re.search(pattern, f"tests/{case.name}") for pattern in patterns)

    cases = [
        case
        for case in find_cases()
        if matches(case, options.patterns or [""])
        and not matches(case, options.exceptions)
        and not (machine.gpu and case.on == "emulator")
    ]
    if options.machine:
        cases = [
            replace(c, machine=name) for name in options.machine for c in cases if c.fits(name)
        ]
    if options.shuffle is None:
        cases.sort(key=lambda case: -case.timeout)  # so that no long case is left to run by itself
    else:
        random.Random(options.shuffle).shuffle(cases)
    return sorted(cases, key=lambda case: case.alone)


class Report:
    def __init__(self, options: argparse.Namespace, machine: Machine) -> None:
        self.options = options
        self.machine = machine
        self.start = time.monotonic()
        self.passed = self.emulated = 0
        self.failed: list[str] = []
        self.skipped: Counter[str] = Counter()

    def seconds(self) -> float:
        return time.monotonic() - self.start

    def add(self, case: Case, result: Result) -> None:
        required = self.options.strict and case.source.parts[1] in ("launchers", "install")
        if result.verdict == "skip" and required:
            result.verdict = "FAIL"
        if result.verdict == "skip":
            self.skipped[result.reason] += 1
            if not result.seconds:
                return  # It was never started; the summary counts it.
        reason = f": {result.reason}" if result.reason else ""
        print(f"{result.verdict} {result.seconds:5.1f}s  {case.name}{reason}", flush=True)
        if result.verdict == "pass":
            self.passed += 1
            self.emulated += case.on == "emulator"
        elif result.verdict == "FAIL":
            self.failed.append(case.name)
        if result.verdict == "FAIL" or self.options.verbose:
            self.show(case, result.output.splitlines())

    def show(self, case: Case, lines: list[str]) -> None:
        settings = [f"{name}={value}" for name, value in self.machine.settings(case).items()]
        if len(lines) > LINES_SHOWN and not self.options.verbose:
            lines[LINES_SHOWN // 2 : -LINES_SHOWN // 2] = ["[...]"]
        lines.insert(0, "$ " + shlex.join(settings + self.machine.command(case)))
        print("".join(f"    {line}\n" for line in lines), end="", flush=True)

    def summarize(self) -> None:
        print()
        for reason, count in self.skipped.most_common():
            print(f"{count} skipped: {reason}")
        for name in self.failed:
            print(f"failed: {name}")
        if self.emulated:
            print(f"{self.emulated} passed on the GPU emulator, not on a GPU")
        print(f"took {self.seconds():.0f} s")
        skipped = sum(self.skipped.values())
        print(f"{self.passed} passed, {len(self.failed)} failed, {skipped} skipped")


def fits(case: Case, running: list[Case], jobs: int, machine: Machine) -> bool:
    together = [case, *running]
    return not running or (
        len(together) <= jobs
        and not any(each.alone for each in together)
        and not (machine.daemons.given and sum(each.mps for each in together) > 1)
        and sum(each.pes for each in together) <= MAX_PES_AT_ONCE
        # A kernel spins while a thread that it waits for has no core, which slows every case.
        and not (machine.gpu and sum(each.busy_threads for each in together) > CORES)
    )


def run_all(waiting: list[Case], machine: Machine, report: Report) -> None:
    jobs, stop_after = report.options.jobs, report.options.stop_after
    running: dict[Future[Result], Case] = {}

    with ThreadPoolExecutor(jobs) as pool:
        try:
            while waiting or running:
                for case in list(waiting):
                    if stop_after and report.seconds() > stop_after:
                        report.add(case, Result("skip", "--stop-after was reached"))
                    elif fits(case, list(running.values()), jobs, machine):
                        running[pool.submit(machine.run, case)] = case
                    else:
                        continue
                    waiting.remove(case)
                for done in wait(running, return_when=FIRST_COMPLETED).done:
                    report.add(running.pop(done), done.result())
        finally:
            for process in list(machine.running):
                machine.stop(process)


def main() -> int:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as scratch:
        machine = Machine(options.build_dir, Path(scratch), options.patience)
        cases = choose(options, machine)
        if not cases:
            raise SystemExit("tests/run: no case matches; --list shows their names")
        if options.list:
            print("\n".join(case.name for case in cases))
            return 0
        report = Report(options, machine)
        try:
            with contextlib.closing(machine.daemons):
                run_all(cases, machine, report)
        except KeyboardInterrupt:
            report.failed.append("the run was interrupted")
        report.summarize()
    return 1 if report.failed else 0
