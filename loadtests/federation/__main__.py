"""Times rounds with no training beside Flower and NVFlare, and measures the aggregator's memory. Ends with JSON."""

import argparse
import json
import statistics
import sys

from loadtests.federation import systems

LARGE, SMALL = 45_000_000, 10_000
WARM_UP = 1
"""Rounds that are not timed, because they include connecting and the first use of memory."""
ROW = "{:<30}{:>6}{:>9}{:>8}{:>12}{:>20}{:>10}"


class Table:
    def __init__(self):
        self.rows = []
        print(ROW.format("System", "Sites", "Model", "Rounds", "Median (s)", "Fastest, slowest", "Peak MB"), flush=True)

    def add(self, system, sites, size, measured):
        if not measured["drift"] < 1e-3:
            sys.exit(f"{system} changed the weights by {measured['drift']}, so it did not average them")
        seconds = measured["seconds"][WARM_UP:]
        median, peak = round(statistics.median(seconds), 4), round(measured["peak_mb"][-1])
        self.rows.append(row := {"system": system, "sites": sites, "bytes": size, "seconds": median, "peak_mb": peak})
        model, spread = "45 MB" if size == LARGE else "10 KB", f"{min(seconds):.3f}, {max(seconds):.3f}"
        print(ROW.format(system, sites, model, len(seconds), f"{median:.3f}", spread, peak), flush=True)
        return row


def speed(table, counts, rounds, peers):
    """Each ratio is the best peer's figure over ours, at whichever number of sites is worst for us."""
    ratios, rounds = {"ratio": [], "masked_ratio": [], "memory_ratio": []}, rounds + WARM_UP
    for sites in counts:
        with systems.wardround(sites) as run:
            table.add("Wardround, masked", sites, SMALL, run(SMALL, 50 + WARM_UP))
            plain = table.add("Wardround, plain", sites, LARGE, run(LARGE, rounds, masked=False))
            masked = table.add("Wardround, masked", sites, LARGE, run(LARGE, rounds))
            table.add("Wardround, masked, quorum", sites, LARGE, run(LARGE, rounds, quorum=sites - 1))
        theirs = [table.add(name, sites, LARGE, systems.peer(name, sites, LARGE, rounds)) for name in peers]
        table.add("Flower SecAgg+, no network", sites, LARGE, systems.peer("Flower SecAgg+", sites, LARGE, 2 + WARM_UP))
        best = min(row["seconds"] for row in theirs)
        ratios["ratio"].append(best / plain["seconds"])
        ratios["masked_ratio"].append(best / masked["seconds"])
        if sites == max(counts):
            ratios["memory_ratio"].append(min(row["peak_mb"] for row in theirs) / masked["peak_mb"])
    return {name: round(min(values), 2) for name, values in ratios.items()}


def memory(table):
    """Plain sums, which the hub handles exactly as masked ones. Fifty sites' masks would keep two cores for minutes."""
    with systems.wardround(3) as run:
        table.add("Wardround, plain", 3, LARGE, long := run(LARGE, 200, masked=False))
    with systems.wardround(50, processes=5) as run:
        wide = table.add("Wardround, plain", 50, LARGE, run(LARGE, 5, masked=False))
    peaks = {f"3 sites, round {number}": round(long["peak_mb"][number - 1]) for number in (5, 50, 200)}
    return {"peak_mb": peaks | {"50 sites, round 5": wide["peak_mb"]}}


def main():
    parser = argparse.ArgumentParser(prog="python -m loadtests.federation", description=__doc__)
    parser.add_argument("--only", choices=["speed", "memory"], help="Run one half.")
    parser.add_argument("--sites", type=int, nargs="+", default=[3, 10], help="For the speed half: two or more.")
    parser.add_argument("--rounds", type=int, default=5, help="Timed rounds of 45 MB, for each row.")
    parser.add_argument("--simulator", action="store_true", help="Add NVFlare's simulator, which has no TLS.")
    given = parser.parse_args()
    if min(given.sites) < 2 or given.rounds < 1:
        parser.error("this needs at least two sites and one round")
    if given.only != "memory":
        systems.install_peers()
    table, figures = Table(), {}
    if given.only != "memory":
        figures |= speed(
            table, given.sites, given.rounds, ["Flower", "NVFlare", *["NVFlare simulator"] * given.simulator]
        )
    if given.only != "speed":
        figures |= memory(table)
    print(json.dumps(figures | {"rows": table.rows}))


if __name__ == "__main__":
    main()
