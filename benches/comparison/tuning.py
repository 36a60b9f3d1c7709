"""Finds cuVS's fastest setting that reaches a recall, without timing a grid.

With all else fixed, recall and time both rise with the iterations. So:

1. each choice of index, algorithm, width and list size gets the fewest iterations that reach the recall on
   a sample of the queries, in one call; every batch size shares this answer;
2. each is timed briefly in calls of the real size, and lists grow until that gets slower;
3. the fastest few are tuned again, and timed, on the calls as they are really made.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from .driver import Refused
from .results import Row

ITOPK = {
    "single_cta": (32, 64, 96, 128, 192, 256, 384, 512),
    "multi_cta": (64, 128, 256, 512, 1024, 2048),
}
# The sample of step 1 holds this many true neighbours.
SAMPLE_NEIGHBOURS = 20_000
FINALISTS = 3
# A setting this much slower in step 2 than a proven one cannot win.
HOPELESS = 0.85
PASSES = 5


@dataclass(frozen=True)
class Index:
    type: str
    degree: int
    builder: str

    def __str__(self) -> str:
        return f"{self.type}/{self.degree}/{self.builder}"


@dataclass(frozen=True)
class Setting:
    index: Index
    algorithm: str
    width: int
    itopk: int = 0
    iterations: int = 0

    def most_iterations(self) -> int:
        """Well past where a walk ends by itself. In multi_cta, each block has a list of 32."""
        return 96 if self.algorithm == "multi_cta" else self.itopk * 5 // (4 * self.width) + 12


@dataclass(frozen=True)
class Work:
    """The first `queries` of a set, at `batch` a call."""

    k: int
    batch: int
    queries: int


Measure = Callable[[Setting, Work, int], Row]


def least(passes: Callable[[int], bool], guess: int, most: int) -> int | None:
    """The least count that passes, to within 2%: gallops away from `guess`, then bisects."""
    low, high = 0, most + 1
    at, step = min(guess, most), max(1, guess // 32)
    while high - low > max(1, high // 50) or (high > most and low < most):
        if passes(at):
            high = at
        else:
            low = at
        if high > most:
            at = min(low + step, most)
        else:
            at = max(high - step, high // 2) if low == 0 else (low + high) // 2
        step *= 3
    return high if high <= most else None


class Tuner:
    def __init__(self, measure: Measure, report: Callable[[Setting, Work, Row], None]) -> None:
        """`measure` takes the fastest of some passes, and should remember its answers."""
        self.measure, self.report = measure, report

    def best(self, lines: list[Setting], work: Work, floor: float) -> Setting:
        """`lines` are the indexes, algorithms and widths to try. Reports each finalist's timing."""
        ranked = sorted(
            (found for line in lines for found in self.climb(line, work, floor)), key=lambda f: -f[0]
        )
        proven: list[tuple[float, Setting]] = []
        bar = 0.0
        for brief_qps, guess in ranked:
            if len(proven) == FINALISTS or brief_qps < bar:
                break
            if setting := self.fewest_iterations(guess, work, floor):
                proven.append((self.time(setting, work, floor)["qps"], setting))
                bar = bar or HOPELESS * brief_qps
        if not proven:
            raise Refused(f"no setting reaches recall {floor}")
        return max(proven, key=lambda found: found[0])[1]

    def time(self, setting: Setting, work: Work, floor: float = 0) -> Row:
        # Thousands of lone calls are timed well enough by one pass.
        row = self.measure(setting, work, 1 if work.batch == 1 else PASSES)
        # Blocks race, so recall may slip under the floor by chance. The pass that met it then stands.
        if row["recall"] < floor:
            row = row | {"recall": self.measure(setting, work, 1)["recall"]}
        self.report(setting, work, row)
        return row

    def climb(self, line: Setting, work: Work, floor: float) -> Iterator[tuple[float, Setting]]:
        sampled = min(work.queries, max(500, SAMPLE_NEIGHBOURS // work.k))
        sample = Work(work.k, sampled, sampled)
        timed = min(work.queries, max(100, 30 * work.batch), 4000)
        brief = Work(work.k, min(work.batch, timed), timed)
        fastest, iterations = 0.0, 0
        for itopk in (itopk for itopk in ITOPK[line.algorithm] if itopk >= work.k):
            guess = replace(line, itopk=itopk, iterations=iterations)
            try:
                setting = self.fewest_iterations(guess, sample, floor)
                if setting is None:
                    continue
                qps = self.measure(setting, brief, 2)["qps"]
            except Refused:
                continue
            yield qps, setting
            if qps < 0.95 * fastest:
                return
            fastest, iterations = max(fastest, qps), setting.iterations

    def fewest_iterations(self, guess: Setting, work: Work, floor: float) -> Setting | None:
        def passes(iterations: int) -> bool:
            return bool(self.measure(replace(guess, iterations=iterations), work, 1)["recall"] >= floor)

        most = guess.most_iterations()
        iterations = least(passes, guess.iterations or most, most)
        return replace(guess, iterations=iterations) if iterations else None
