#!/usr/bin/env python3
"""Draws the plots of docs/performance.md from the output of `farshmem-bench --csv`.

usage: bench/plot.py OUTPUT.svg LABEL=FILE.csv [LABEL=FILE.csv ...]
"""

import csv
import sys
from pathlib import Path

import matplotlib.pyplot as plt

PANELS = [
    ("kernel.put_rate", "GB/s", "Put by 16 blocks"),
    ("kernel.put_skewed_rate", "GB/s", "The same, misaligned by 4 bytes"),
    ("host.put_rate", "GB/s", "Puts from the host"),
    ("kernel.round_trip", "us", "Put with signal, there and back"),
    ("stream.sum", "us", "Sum on a stream"),
    ("stream.alltoall", "us", "All-to-all on a stream"),
]

Rows = list[dict[str, str]]


def read_runs(arguments: list[str]) -> dict[str, Rows]:
    runs = {}
    for argument in arguments:
        label, _, name = argument.rpartition("=")
        try:
            lines = Path(name).read_text(encoding="utf-8-sig").splitlines()
        except (OSError, UnicodeDecodeError) as error:
            sys.exit(f"plot.py: cannot read {name}: {error}")
        reader = csv.DictReader(line for line in lines if not line.startswith("#"))
        if not {"benchmark", "bytes", "us", "GB/s"} <= set(reader.fieldnames or []):
            sys.exit(f"plot.py: {name} is not the output of farshmem-bench --csv")
        runs[label or name] = list(reader)
    return runs


def draw(output: str, runs: dict[str, Rows]) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "farshmem"})
    figure, panels = plt.subplots(2, 3, figsize=(12, 6.5), layout="constrained")
    for axes, (benchmark, unit, title) in zip(panels.flat, PANELS, strict=True):
        for label, rows in runs.items():
            points = [row for row in rows if row["benchmark"] == benchmark]
            sizes = [int(row["bytes"]) for row in points]
            axes.loglog(sizes, [float(row[unit]) for row in points], marker=".", label=label)
        better = "µs (lower is better)" if unit == "us" else "GB/s (higher is better)"
        axes.set(title=title, xlabel="bytes", ylabel=better)
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    panels.flat[0].legend()
    figure.savefig(output, metadata={"Date": None})


if __name__ == "__main__":
    if not sys.argv[2:]:
        sys.exit(__doc__)
    draw(sys.argv[1], read_runs(sys.argv[2:]))
