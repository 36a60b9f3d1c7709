"""Measures cuVS on one set: each graph built once, every mode on every index."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path

from .driver import Refused
from .results import ALL_LOTS, CUVS, FILTER_LOTS, FLOORS, SMALL_BATCHES, THREADS, Log, Row
from .session import BUILD_TIMEOUT, Session
from .sets import BITS, Set
from .tuning import BRUTE_FORCE, Index, Setting, Tuner, Work

FASTEST_BUILD = Index("u8", 32, "ivf_pq")
# The graphs that search fastest. Each is searched with 8-bit rows too.
GRAPHS = (Index("f16", 32, "nn_descent"), Index("f16", 64, "ivf_pq"))
INDEXES = [index for graph in GRAPHS for index in (replace(graph, type="u8"), graph)]
# IVF-PQ takes no bits. The first is the fastest to build.
BIT_INDEXES = [Index(BITS, degree, "nn_descent") for degree in (32, 64)]
# Past this many edges a step, cuVS sorts them by a slower kernel.
WIDEST_STEP = 256

# These four are as in `warpwalk bench`.
WARM_UP_ROWS = 50_000
FEWEST_QUERIES = 2000
ENOUGH_CALLS = 100
WINDOW_SECONDS = 0.4

# About what the two steps of `threads` take.
THREADS_SECONDS = 14


class CuvsSide:
    def __init__(self, work: Path, data: Set, log: Log) -> None:
        self.data, self.log = data, log
        self.indexes = BIT_INDEXES if data.type == BITS else INDEXES
        self.session = Session(work, data, self.report)
        measure = cache(self.passes)
        self.tuner = Tuner(measure, self.report_passes)
        # Threads choose among only some settings, so those timings must not pass for cuVS's best.
        self.silent_tuner = Tuner(measure, lambda *_: None)

    def run(self, modes: list[str], deadline: float) -> None:
        """Steps that would begin too late to end by `deadline`, on the log's clock, are left out."""
        filters = [("filter", f"{lots / 100:g}% allowed", partial(self.filter, lots)) for lots in FILTER_LOTS]
        steps: list[tuple[str, str, Callable[[], None]]] = [
            ("memory", "memory", self.memory),
            ("build", "build", self.fastest_build),
            ("batch", "batch", self.batch),
            ("single", "single", partial(self.floors, 10, 1)),
            filters[0],
            *(("small", f"batches of {batch}", partial(self.floors, 10, batch)) for batch in SMALL_BATCHES),
            ("k100", "k = 100", partial(self.floors, 100, self.data.queries)),
            ("k100", "k = 100 in batches of 1000", partial(self.floors, 100, 1000)),
            *filters[1:],
            # Last, because a persistent kernel stays on the GPU for seconds. Their time is set aside.
            ("threads", "a stream a thread", self.streams),
            ("threads", "persistent", self.persistent),
        ]
        deadline -= THREADS_SECONDS * ("threads" in modes)
        with self.session:
            for mode, name, step in steps:
                if mode in modes:
                    with self.log.step(CUVS, self.data.folder.name, name):
                        if mode != "threads" and self.log.elapsed() > deadline:
                            raise TimeoutError("left out, to end within --seconds")
                        step()

    def memory(self) -> None:
        index = replace(GRAPHS[0], type=self.data.type)
        row = self.session.ask(BUILD_TIMEOUT, "memory", index.type, index.degree)
        self.report("memory", row | {"type": index.type, "degree": index.degree})

    def fastest_build(self) -> None:
        index = BIT_INDEXES[0] if self.data.type == BITS else FASTEST_BUILD
        self.session.build(index, min(WARM_UP_ROWS, self.data.rows))
        self.report("build", self.session.build(index, self.data.rows) | asdict(index))

    def batch(self) -> None:
        work = self.work_of(10, self.data.queries)
        for best in [self.tuner.best(lines(self.indexes, work), work, floor) for floor in FLOORS]:
            # More points for the curve.
            for share in (0.6, 0.75, 0.88, 1.2, 1.5):
                self.tuner.time(replace(best, iterations=round(best.iterations * share)), work)

    def floors(self, k: int, batch: int) -> None:
        work = self.work_of(k, batch)
        for floor in FLOORS:
            self.tuner.best(lines(self.indexes, work), work, floor)

    def filter(self, lots: int) -> None:
        work = replace(self.work_of(10, self.data.queries), lots=lots)
        self.report("copied", self.session.ask(BUILD_TIMEOUT, "allow", lots) | {"allowed": lots / ALL_LOTS})
        self.tuner.best(filtered_lines(work), work, FLOORS[0])

    def streams(self) -> None:
        for algorithm, batch in (("single_cta", 100), ("multi_cta", 1)):
            work = self.work_of(10, batch)
            some = [line for line in lines(self.indexes, work) if line.algorithm == algorithm]
            self.threads("threads", self.silent_tuner.best(some, work, FLOORS[0]), THREADS)

    def persistent(self) -> None:
        """Tries the settings with the most throughput and the least delay. With u8 rows this mode stalls."""
        tuned = []
        for work in (self.work_of(10, self.data.queries), self.work_of(10, 100)):
            some = [line for line in lines(list(GRAPHS), work) if line.algorithm == "single_cta"]
            tuned.append(self.silent_tuner.best(some, work, FLOORS[0]))
        for setting in dict.fromkeys([replace(tuned[0], table="full"), *tuned]):
            self.threads("persistent", replace(setting, algorithm="persistent"), (*THREADS, 1))

    def threads(self, kind: str, setting: Setting, counts: tuple[int, ...]) -> None:
        for count in counts:
            for _ in range(4):
                try:
                    row = self.session.search("threads", setting, self.work_of(10, 1), count, WINDOW_SECONDS)
                except Refused:
                    break
                self.report(kind, row | fields(setting) | {"k": 10, "threads": count})
                if row["recall"] >= FLOORS[0]:
                    break
                setting = replace(setting, iterations=setting.iterations + 1 + setting.iterations // 20)

    def work_of(self, k: int, batch: int) -> Work:
        queries = min(self.data.queries, max(FEWEST_QUERIES, ENOUGH_CALLS * batch))
        return Work(k, min(batch, queries), queries)

    def passes(self, setting: Setting, work: Work, passes: int) -> Row:
        return self.session.search("passes", setting, work, work.queries, work.batch, passes)

    def report_passes(self, setting: Setting, work: Work, row: Row) -> None:
        row = row | fields(setting) | {"k": work.k, "batch": work.batch, "queries": work.queries}
        if work.lots < ALL_LOTS:
            self.report("filter", row | {"allowed": work.lots / ALL_LOTS, "far": False})
        else:
            self.report("single" if work.batch == 1 else "batch", row)

    def report(self, kind: str, row: Row) -> None:
        self.log.write({"side": CUVS, "set": self.data.folder.name, "kind": kind} | row)


def walks(indexes: list[Index], widths: tuple[int, ...], with_multi_cta: bool) -> list[Setting]:
    ways = [("single_cta", width) for width in widths] + [("multi_cta", 1)] * with_multi_cta
    return [Setting(index, *way) for index in indexes for way in ways if index.degree * way[1] <= WIDEST_STEP]


def lines(indexes: list[Index], work: Work) -> list[Setting]:
    """Few queries leave the GPU idle, which wide steps and several blocks a query make use of."""
    widths = () if work.batch == 1 else (4, 8) if work.batch <= 100 else (2, 4)
    return walks(indexes, widths, work.batch <= 1000 or work.k > 10)


def filtered_lines(work: Work) -> list[Setting]:
    """In a large batch, 8-bit rows walk fastest. Brute force, which takes only floats, suits few rows."""
    is_narrow = work.lots < ALL_LOTS // 10
    types = ("f16", "f32") if is_narrow else ("f16",)
    scans = [Setting(Index(element, 0, BRUTE_FORCE), BRUTE_FORCE, 1) for element in types]
    coded = [index for index in INDEXES if index.type == "u8"]
    return scans + walks(coded, (4, 8) if is_narrow else (2, 4), True)


def fields(setting: Setting) -> Row:
    row = asdict(setting)
    return dict(row.pop("index")) | row
