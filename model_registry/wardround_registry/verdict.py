"""Whether a candidate goes on, waits or is rolled back: a pure function of what has been observed.

The evidence is looked at again and again as it grows, so a rollback needs far more than the usual two standard errors.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

ABSTAINED, FAILED = "abstained", "failed"
"""Any other answer is a JSON list of labels."""

SURE, CONFIDENT = 3.0, 1.645
"""Standard errors: to roll back, and to go on."""
ERROR_MARGIN, ABSTENTION_MARGIN, ACCURACY_MARGIN = 0.01, 0.05, 0.03
LATENCY_SLACK = 0.0005
"""Seconds by which a candidate may pass its limit, since timers and schedulers cannot tell less apart."""
OF_CHANCE = 0.75
"""A candidate that ignores its input seldom disagrees if a disease is rare. But it does so as often as chance would."""
LEAST_LIMIT = 0.03
FEWEST = 20
PATIENCE = 1000
"""Pairs after which a doubt that outcomes have not settled goes against the candidate."""


class Seen(NamedTuple):
    """`cases` inputs that went alike. An answer is None where that version had no time to run."""

    stable: str | None
    candidate: str | None
    cases: int = 1
    truth: str | None = None
    slower: bool = False
    """The candidate took longer than the limit allows."""
    canary_now: bool = False
    """The candidate answered the caller, in the present stage."""
    stable_seconds: float = 0
    candidate_seconds: float = 0


@dataclass(frozen=True)
class Limits:
    cases: int = 100
    seconds: float = 0
    slowdown: float = 2
    disagreement: float = 0.15
    chosen: bool = False
    """An operator chose the limit on disagreement, so it stands as it is."""


class Verdict(NamedTuple):
    action: Literal["advance", "wait", "roll back"]
    cause: str
    reason: str


def judge(seen: Sequence[Seen], limits: Limits, stage: int, seconds: float) -> Verdict:
    """`seen` is the whole rollout so far, and `seconds` the age of the present stage."""
    pairs = [each for each in seen if each.stable is not None and each.candidate is not None]
    findings = [
        _errors(seen),
        _accuracy(pairs),
        _abstentions(pairs),
        _disagreement(pairs, limits),
        _latency(pairs, limits),
    ]
    if bad := next((found for found in findings if found and found.action == "roll back"), None):
        return bad
    have = _count(pairs) if stage == 0 else _count([each for each in seen if each.canary_now])
    if have < limits.cases:
        what = "cases that both versions answered" if stage == 0 else "callers answered in this step"
        return Verdict("wait", "traffic", f"it has {have:,} of the {limits.cases:,} {what}")
    if doubt := next((found for found in findings if found), None):
        return doubt
    if seconds < limits.seconds:
        return Verdict("wait", "time", f"each stage lasts at least {limits.seconds:g} s")
    answered = _answered(pairs)
    agreed = _count([each for each in answered if each.stable == each.candidate])
    reason = f"it agreed with the stable version on {agreed:,} of {_count(answered):,} cases"
    if (scored := _score(pairs)).cases:
        reason += f", and of {scored}"
    return Verdict("advance", "passed", reason)


def bounds(hits: int, cases: int, z: float) -> tuple[float, float]:
    """Wilson's interval for a share."""
    if not cases:
        return 0, 1
    middle, spread = hits + z * z / 2, z * math.sqrt(hits * (cases - hits) / cases + z * z / 4)
    return (middle - spread) / (cases + z * z), (middle + spread) / (cases + z * z)


class _Score(NamedTuple):
    """Cases whose truth is known: how many both got right, only the candidate, and only the stable version."""

    cases: int
    both: int
    gained: int
    lost: int

    @property
    def lead(self) -> float:
        """McNemar's statistic: above zero where the candidate is ahead."""
        return (self.gained - self.lost) / math.sqrt(self.gained + self.lost or 1)

    @property
    def as_good(self) -> bool:
        least = self.gained - self.lost - CONFIDENT * math.sqrt(self.gained + self.lost + 1)
        return self.cases >= FEWEST and least >= -ACCURACY_MARGIN * self.cases

    def __str__(self) -> str:
        return (
            f"{self.cases:,} cases with a known label it got {self.both + self.gained:,} right, "
            f"and the stable version {self.both + self.lost:,}"
        )


def _score(pairs: Sequence[Seen]) -> _Score:
    tally: Counter[tuple[bool, bool]] = Counter()
    for each in pairs:
        if each.truth is not None:
            tally[each.candidate == each.truth, each.stable == each.truth] += each.cases
    return _Score(tally.total(), tally[True, True], tally[True, False], tally[False, True])


def _count(seen: Sequence[Seen]) -> int:
    return sum(each.cases for each in seen)


def _answered(pairs: Sequence[Seen]) -> list[Seen]:
    return [each for each in pairs if not {each.stable, each.candidate} & {ABSTAINED, FAILED}]


def _errors(seen: Sequence[Seen]) -> Verdict | None:
    """An input on which both fail is not the candidate's fault."""
    ran = [each for each in seen if each.candidate is not None and each.stable != FAILED]
    cases, failed = _count(ran), _count([each for each in ran if each.candidate == FAILED])
    reason = f"it failed on {failed:,} of {cases:,} cases"
    if failed >= 3 and bounds(failed, cases, SURE)[0] > ERROR_MARGIN:
        return Verdict("roll back", "errors", reason)
    return _doubt("errors", reason, cases) if failed > ERROR_MARGIN * cases else None


def _accuracy(pairs: Sequence[Seen]) -> Verdict | None:
    score = _score(pairs)
    if score.lost - score.gained <= 0.01 * score.cases:
        return None
    if score.lead <= -SURE:
        return Verdict("roll back", "accuracy", f"it is less accurate: of {score}")
    suspect = -CONFIDENT if score.lost - score.gained > 0.05 * score.cases else -2.3
    if score.lead <= suspect and _count(pairs) < PATIENCE:
        return Verdict("wait", "accuracy", f"it may be less accurate: of {score}")
    return None


def _abstentions(pairs: Sequence[Seen]) -> Verdict | None:
    cases = _count(pairs)
    ours = _count([each for each in pairs if each.candidate == ABSTAINED])
    theirs = _count([each for each in pairs if each.stable == ABSTAINED])
    reason = f"it abstained on {ours:,} of {cases:,} cases, and the stable version on {theirs:,}"
    if ours - theirs <= ABSTENTION_MARGIN * cases:
        return None
    if cases >= FEWEST and bounds(ours - theirs, cases, SURE)[0] > ABSTENTION_MARGIN:
        return Verdict("roll back", "abstentions", reason)
    return _doubt("abstentions", reason, cases)


def _disagreement(pairs: Sequence[Seen], limits: Limits) -> Verdict | None:
    """Disagreement alone cannot tell a better version from a worse, so known labels overrule it."""
    answered, score = _answered(pairs), _score(pairs)
    if score.as_good:
        return None
    cases, differ = _count(answered), _count([each for each in answered if each.stable != each.candidate])
    blind = OF_CHANCE * _chance_of_disagreeing(answered)
    limit = limits.disagreement if limits.chosen else min(limits.disagreement, max(LEAST_LIMIT, blind))
    if bounds(differ, cases, CONFIDENT)[1] <= limit:
        return None
    reason = f"it disagreed with the stable version on {differ:,} of {cases:,} cases, and the limit is {limit:.0%}"
    if differ <= limit * cases:
        return None if cases >= PATIENCE else Verdict("wait", "disagreement", f"{reason}; that is too few to be sure")
    if score.cases and (score.lead > 0 or score.cases < PATIENCE) and cases < 100 * score.cases:
        return Verdict("wait", "disagreement", f"{reason}; more outcomes will tell which is right")
    if cases >= 2 * FEWEST and bounds(differ, cases, SURE)[0] > max(min(blind, 0.5), limit):
        return Verdict("roll back", "disagreement", reason)
    return _doubt("disagreement", f"{reason}; outcomes or --replay could show that it is the better one", cases)


def _chance_of_disagreeing(answered: Sequence[Seen]) -> float:
    """For two versions that gave these answers this often, but to cases at random."""
    theirs: Counter[str | None] = Counter()
    ours: Counter[str | None] = Counter()
    for each in answered:
        theirs[each.stable] += each.cases
        ours[each.candidate] += each.cases
    return 1 - sum(count * ours[answer] for answer, count in theirs.items()) / (theirs.total() ** 2 or 1)


def _latency(pairs: Sequence[Seen], limits: Limits) -> Verdict | None:
    """A sign test on pairs, which a few stalls on a busy machine cannot sway."""
    timed = [each for each in pairs if FAILED not in (each.stable, each.candidate) and each.stable_seconds]
    cases, slow = _count(timed), _count([each for each in timed if each.slower])
    if slow <= cases / 2:
        return None
    ours, theirs = sum(each.candidate_seconds for each in timed), sum(each.stable_seconds for each in timed)
    reason = (
        f"its latency was over {limits.slowdown:g} times the stable version's on {slow:,} of {cases:,} cases: "
        f"{ours / cases * 1000:.1f} ms against {theirs / cases * 1000:.1f} ms on average"
    )
    if cases >= FEWEST and bounds(slow, cases, SURE)[0] > 0.5:
        return Verdict("roll back", "latency", reason)
    return _doubt("latency", reason, cases)


def _doubt(cause: str, reason: str, cases: int) -> Verdict:
    return Verdict("roll back" if cases >= PATIENCE else "wait", cause, reason)
