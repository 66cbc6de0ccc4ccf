"""Turns a series into the paths of a small SVG chart."""

from collections.abc import Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 300, 80


@dataclass(frozen=True)
class Chart:
    line: str
    band: str
    """From the lowest to the highest value behind each point, so that averaging hides no dip."""
    low: float
    high: float


def chart(points: Sequence[Sequence[float]], start: float, end: float, gap: float, least_range: float = 0) -> Chart:
    """Each point is x, lowest, mean and highest. Points more than `gap` apart are not joined."""
    low, high = min(point[1] for point in points), max(point[3] for point in points)
    span = max(high - low, least_range) or 1

    def place(x: float, y: float) -> str:
        across = min((x - start) / (end - start or 1), 1)
        return f"{4 + across * (WIDTH - 8):.1f},{HEIGHT / 2 - (y - (low + high) / 2) / span * (HEIGHT - 12):.1f}"

    runs: list[list[Sequence[float]]] = []
    for point in points:
        if not runs or point[0] - runs[-1][-1][0] > gap:
            runs.append([])
        runs[-1].append(point)
    # The first point is drawn twice, so that a run of one shows as a dot.
    line = "".join("M" + " ".join(place(point[0], point[2]) for point in (run[0], *run)) for run in runs)
    edges = ([(p[0], p[3]) for p in run] + [(p[0], p[1]) for p in reversed(run)] for run in runs)
    return Chart(line, "".join("M" + " ".join(place(*corner) for corner in edge) + "Z" for edge in edges), low, high)
