"""Plots latency and answers against offered load, from the CSV of a k6 run (`k6 run --out csv=FILE`)."""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

POINTS = 15


def read(path: Path) -> list[tuple[int, list[float]]]:
    """For each whole second: the requests that were due, and the latency of each answer."""
    offered, latencies = defaultdict(int), defaultdict(list)
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row.get("metric_name") in ("sent", "dropped_iterations"):
                offered[int(row["timestamp"])] += int(float(row["metric_value"]))
            elif row.get("metric_name") == "answer_ms":
                latencies[int(row["timestamp"])].append(float(row["metric_value"]))
    return [(offered[second], latencies[second]) for second in sorted(offered)[1:-1]]


def draw(seconds: list[tuple[int, list[float]]]) -> Figure:
    seconds = sorted(seconds)
    step = -(-len(seconds) // POINTS)
    groups = [seconds[start : start + step] for start in range(0, len(seconds), step)]
    load = [np.mean([offered for offered, _ in group]) for group in groups]
    latencies = [[one for _, answers in group for one in answers] for group in groups]
    figure = Figure(figsize=(7, 6), layout="constrained")
    above, below = figure.subplots(2, sharex=True)
    for percentile in (50, 95, 99):
        values = [np.percentile(group, percentile) if group else np.nan for group in latencies]
        above.plot(load, values, marker=".", label=f"p{percentile}")
    above.set(ylabel="Latency (ms)", yscale="log")
    above.legend()
    below.plot(load, [len(answers) / len(group) for answers, group in zip(latencies, groups, strict=True)], marker=".")
    below.set(xlabel="Requests a second, offered", ylabel="Answers a second", ylim=0)
    for axes in (above, below):
        axes.grid(alpha=0.3)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m loadtests.latency_plot", description=__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("picture", type=Path, help="A .png, .svg or .pdf file to write.")
    given = parser.parse_args()
    if not given.csv.is_file() or not (seconds := read(given.csv)):
        parser.error(f"{given.csv} is not the CSV of a run of diagnose.js that lasted three seconds or more")
    draw(seconds).savefig(given.picture)


if __name__ == "__main__":
    main()
