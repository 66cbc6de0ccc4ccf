"""Shows long work on standard error: a bar in a terminal, and elsewhere a line now and then."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

Show = Callable[[str, float, Mapping[str, float]], None]
"""Takes the stage, the share done, and the latest scores."""
LINE_SECONDS = 30


def clock(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 60 else f"{seconds // 60:.0f} min {int(seconds % 60):02} s"


class Pace:
    """Start-up says little about the rest, so the pace is taken from the first real progress on."""

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None

    def left(self, done: float, now: float) -> float | None:
        if done > 0.04 and not self._first:
            self._first = done, now
        if not self._first or done < self._first[0] + 0.02:
            return None
        return (now - self._first[1]) * (1 - done) / (done - self._first[0])


@contextmanager
def showing() -> Iterator[Show]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn

    pace, terminal, last = Pace(), sys.stderr.isatty(), ("", 0.0)
    columns = SpinnerColumn(), BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not terminal) as bar:
        task = bar.add_task("starting", total=1)

        def show(stage: str, done: float, scores: Mapping[str, float]) -> None:
            nonlocal last
            now = time.monotonic()
            figures = "".join(f", {name} {value:.3f}" for name, value in scores.items()) * stage.startswith("training")
            left = pace.left(done, now)
            text = stage + figures + (f"; about {clock(left)} left" if left and left > 1 else "")
            bar.update(task, completed=done, description=text)
            if not terminal and (stage != last[0] or now > last[1] + LINE_SECONDS):
                print(f"{done:4.0%} {text}", file=sys.stderr, flush=True)
                last = stage, now

        yield show
