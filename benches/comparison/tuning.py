"""Finds cuVS's fastest setting that reaches a recall, without timing a grid.

With all else fixed, recall and time both rise with the iterations. So:

1. each choice of index, algorithm, width and list size gets the fewest iterations that reach the recall on
   a sample of the queries, in one call; every batch size shares this answer;
2. each is timed briefly in calls of the real size, and lists grow until that gets slower;
3. the fastest are tried with more random starts, and with the other table of visited rows;
4. the fastest few are tuned again, and timed, on the calls as they are really made.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from .driver import Refused
from .results import ALL_LOTS, Row

BRUTE_FORCE = "brute_force"
ITOPK = {
    "single_cta": (32, 64, 96, 128, 192, 256, 384, 512),
    "multi_cta": (64, 128, 256, 512, 1024, 2048),
}
# Under a filter, multi_cta multiplies its list by itself.
FILTERED_ITOPK = {"single_cta": (32, 64, 128, 256, 512), "multi_cta": (32, 64, 128, 256), BRUTE_FORCE: (32,)}
# The sample of step 1 holds this many true neighbours.
SAMPLE_NEIGHBOURS = 20_000
# Where rows lie in more clusters than a walk has starts, no length of walk makes up for too few.
SAMPLINGS = (1, 8, 64, 512)
TWINS = 4
FINALISTS = 3
# A setting this much slower in step 2 than a proven one cannot win.
HOPELESS = 0.85
# In large batches, a longer list does not make up for being this much slower than another line.
FAR_BEHIND = 0.5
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
    # Visited rows: all of them in device memory ("full"), or the latest in shared memory ("small").
    table: str = "full"
    samplings: int = 1

    def knobs(self) -> tuple[object, ...]:
        return self.algorithm, self.table, self.itopk, self.width, self.iterations, self.samplings

    def has_long_list(self) -> bool:
        return self.algorithm != "multi_cta" and self.itopk > 256

    def most_iterations(self, lots: int) -> int:
        """Well past where a walk ends by itself. In multi_cta, each block has a list of 32."""
        if self.algorithm != "single_cta":
            return 96 if self.algorithm == "multi_cta" else 1
        # A row outside the filter leaves the list once its edges are read, so the walk goes on.
        rows = self.itopk * 5 // 4 + 25 * (ALL_LOTS // lots - 1)
        return rows // self.width + 12


@dataclass(frozen=True)
class Work:
    """The first `queries` of a set, at `batch` a call, with `lots` rows in 10,000 allowed."""

    k: int
    batch: int
    queries: int
    lots: int = ALL_LOTS

    def sample(self) -> "Work":
        queries = min(self.queries, max(500, SAMPLE_NEIGHBOURS // self.k))
        return replace(self, batch=queries, queries=queries)

    def brief(self) -> "Work":
        queries = min(self.queries, max(100, 30 * self.batch), 4000 if self.lots == ALL_LOTS else 2000)
        return replace(self, batch=min(self.batch, queries), queries=queries)


Measure = Callable[[Setting, Work, int], Row]


def least(passes: Callable[[int], bool], guess: int, most: int) -> int | None:
    """The least count that passes, to within 2%: gallops away from `guess`, then bisects."""
    low, high = 0, most + 1
    at, step = min(guess, most), max(1, guess // 32 if guess < most else most // 2)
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


def speed(found: tuple[float, Setting]) -> float:
    return found[0]


class Tuner:
    def __init__(self, measure: Measure, report: Callable[[Setting, Work, Row], None]) -> None:
        """`measure` takes the fastest of some passes, and should remember its answers."""
        self.measure, self.report = measure, report

    def best(self, lines: list[Setting], work: Work, floor: float) -> Setting:
        """`lines` are the indexes, algorithms and widths to try. Reports each finalist's timing."""
        ranked: list[tuple[float, Setting]] = []
        for samplings in SAMPLINGS:
            bare = [replace(setting, itopk=0, iterations=0, samplings=1) for _, setting in ranked]
            # Those that lead, and those that have yet to reach the recall.
            for line in [line for line in lines if line in bare[:TWINS] or line not in bare]:
                rival = max(ranked, key=speed)[1] if ranked and work.batch >= 1000 else None
                ranked += self.climb(replace(line, samplings=samplings), work, floor, rival)
            ranked.sort(key=speed, reverse=True)
            if ranked and ranked[0][1].samplings < samplings:
                break
        # cuVS refuses the small table under a filter.
        twins = TWINS if work.lots == ALL_LOTS else 0
        for guess in [setting for _, setting in ranked if setting.algorithm == "single_cta"][:twins]:
            with suppress(Refused):
                if twin := self.fewest_iterations(replace(guess, table="small"), work.sample(), floor):
                    ranked.append((self.measure(twin, work.brief(), 2)["qps"], twin))
        ranked.sort(key=speed, reverse=True)
        proven: list[tuple[float, Setting]] = []
        bar = 0.0
        for brief_qps, guess in ranked:
            if len(proven) == FINALISTS or brief_qps < bar:
                break
            with suppress(Refused):
                if setting := self.fewest_iterations(guess, work, floor):
                    proven.append((self.time(setting, work, floor)["qps"], setting))
                    bar = bar or HOPELESS * brief_qps
        if not proven:
            raise Refused(f"no setting reaches recall {floor}")
        return max(proven, key=speed)[1]

    def time(self, setting: Setting, work: Work, floor: float = 0) -> Row:
        # Thousands of lone calls are timed well enough by one pass.
        row = self.measure(setting, work, 1 if work.batch == 1 else PASSES)
        # Blocks race, so recall may slip under the floor by chance. The pass that met it then stands.
        if row["recall"] < floor:
            row = row | {"recall": self.measure(setting, work, 1)["recall"]}
        self.report(setting, work, row)
        return row

    def climb(
        self, line: Setting, work: Work, floor: float, rival: Setting | None
    ) -> Iterator[tuple[float, Setting]]:
        sample, is_filtered = work.sample(), work.lots < ALL_LOTS
        too_slow = FAR_BEHIND * self.measure(rival, sample, 1)["qps"] if rival else 0
        fastest, iterations = 0.0, 0
        for itopk in (FILTERED_ITOPK if is_filtered else ITOPK)[line.algorithm]:
            if itopk < work.k:
                continue
            guess = replace(line, itopk=itopk, iterations=iterations)
            with suppress(Refused):
                if setting := self.fewest_iterations(guess, sample, floor):
                    qps = self.measure(setting, work.brief(), 2)["qps"]
                    yield qps, setting
                    if qps < 0.95 * fastest:
                        return
                    fastest, iterations = max(fastest, qps), setting.iterations
                last = setting or replace(guess, iterations=guess.most_iterations(work.lots))
                # Under a filter, one block's short list drops rows that it needs, so a longer one ends sooner.
                may_catch_up = is_filtered and line.algorithm == "single_cta" and not setting
                if self.measure(last, sample, 1)["qps"] < too_slow and not may_catch_up:
                    return

    def fewest_iterations(self, guess: Setting, work: Work, floor: float) -> Setting | None:
        def passes(iterations: int) -> bool:
            return bool(self.measure(replace(guess, iterations=iterations), work, 1)["recall"] >= floor)

        most = guess.most_iterations(work.lots)
        iterations = least(passes, guess.iterations or most, most)
        return replace(guess, iterations=iterations) if iterations else None
