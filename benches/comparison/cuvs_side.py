"""Measures cuVS on one set: one process, each graph built once, every mode on every index."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path

from .child import Child
from .driver import Refused, ask, start_driver
from .results import CUVS, FLOORS, SMALL_BATCHES, THREADS, Log, Row
from .sets import Set
from .tuning import Index, Setting, Tuner, Work

FASTEST_BUILD = Index("u8", 32, "ivf_pq")
# The graphs that search fastest. Each is searched with 8-bit rows too.
GRAPHS = (Index("f16", 32, "nn_descent"), Index("f16", 64, "ivf_pq"))

# These four are as in `warpwalk bench`.
WARM_UP_ROWS = 50_000
FEWEST_QUERIES = 2000
ENOUGH_CALLS = 100
WINDOW_SECONDS = 0.4

# A search's first call links its kernel, which takes seconds. A false alarm would cost every index.
SEARCH_TIMEOUT = 40
PERSISTENT_TIMEOUT = 20
BUILD_TIMEOUT_A_MILLION_ROWS = 45


class CuvsSide:
    def __init__(self, work: Path, data: Set, log: Log) -> None:
        self.work, self.data, self.log = work, data, log
        self.driver: Child | None = None
        self.running = ExitStack()
        self.built: set[Index] = set()
        self.unbuildable: set[Index] = set()
        self.refusals: set[str] = set()
        measure = cache(self.passes)
        self.tuner = Tuner(measure, self.report_passes)
        # Threads choose among only some settings, so those timings must not pass for cuVS's best.
        self.silent_tuner = Tuner(measure, lambda *_: None)

    def run(self, modes: list[str], deadline: float) -> None:
        """Once the log's clock is past `deadline`, small batches and k = 100 are left out."""
        extras = [("small", self.work_of(10, batch)) for batch in SMALL_BATCHES]
        extras.append(("k100", self.work_of(100, self.data.queries)))
        steps: list[tuple[str, str, Callable[[], None]]] = [
            ("memory", "memory", self.memory),
            ("build", "build", self.fastest_build),
            ("batch", "batch", self.batch),
            ("single", "single", partial(self.floors, self.work_of(10, 1))),
            ("threads", "a stream a thread", self.streams),
            *((mode, f"k = {w.k}, batch {w.batch}", partial(self.floors, w, deadline)) for mode, w in extras),
            # Last, because its kernel stays on the GPU and can stall.
            ("threads", "persistent", self.persistent),
        ]
        with self.running:
            for mode, name, step in steps:
                if mode in modes:
                    with self.log.step(CUVS, self.data.folder.name, name):
                        step()

    def memory(self) -> None:
        index = replace(GRAPHS[0], type=self.data.type)
        row = self.ask(self.build_timeout(), "memory", index.type, index.degree)
        self.report("memory", row | {"type": index.type, "degree": index.degree})

    def fastest_build(self) -> None:
        self.build(FASTEST_BUILD, min(WARM_UP_ROWS, self.data.rows))
        self.report("build", self.build(FASTEST_BUILD, self.data.rows) | asdict(FASTEST_BUILD))

    def batch(self) -> None:
        work = self.work_of(10, self.data.queries)
        for best in [self.tuner.best(self.lines(work), work, floor) for floor in FLOORS]:
            # More points for the curve.
            for share in (0.6, 0.75, 0.88, 1.2, 1.5):
                self.tuner.time(replace(best, iterations=round(best.iterations * share)), work)

    def floors(self, work: Work, deadline: float = float("inf")) -> None:
        if self.log.elapsed() > deadline:
            raise TimeoutError("left out, to end within --seconds")
        for floor in FLOORS:
            self.tuner.best(self.lines(work), work, floor)

    def streams(self) -> None:
        for work in (self.work_of(10, 1), self.work_of(10, 100)):
            algorithm = "multi_cta" if work.batch == 1 else "single_cta"
            lines = [line for line in self.lines(work) if line.algorithm == algorithm]
            self.threads("threads", self.silent_tuner.best(lines, work, FLOORS[0]), THREADS)

    def persistent(self) -> None:
        """Tries the settings with the most throughput and the least delay. With u8 rows this mode stalls."""
        settings = []
        for work in (self.work_of(10, self.data.queries), self.work_of(10, 100)):
            lines = [
                line for line in self.lines(work) if line.algorithm == "single_cta" and line.index in GRAPHS
            ]
            settings.append(self.silent_tuner.best(lines, work, FLOORS[0]))
        for setting in dict.fromkeys(settings):
            self.threads("persistent", replace(setting, algorithm="persistent"), (*THREADS, 1))

    def threads(self, kind: str, setting: Setting, counts: tuple[int, ...]) -> None:
        for count in counts:
            for _ in range(4):
                row = self.search("threads", setting, 10, count, WINDOW_SECONDS)
                self.report(kind, row | fields(setting) | {"k": 10, "threads": count})
                if row["recall"] >= FLOORS[0]:
                    break
                setting = replace(setting, iterations=setting.iterations + 1 + setting.iterations // 50)

    def work_of(self, k: int, batch: int) -> Work:
        queries = min(self.data.queries, max(FEWEST_QUERIES, ENOUGH_CALLS * batch))
        return Work(k, min(batch, queries), queries)

    def lines(self, work: Work) -> list[Setting]:
        """Few queries leave the GPU idle, which wide steps and several blocks a query make use of."""
        widths = () if work.batch == 1 else (4, 8) if work.batch <= 100 else (2, 4)
        ways = [("single_cta", width) for width in widths]
        if work.batch <= 1000 or work.k > 10:
            ways.append(("multi_cta", 1))
        return [Setting(index, algorithm, width) for index in self.indexes() for algorithm, width in ways]

    def indexes(self) -> list[Index]:
        indexes = [index for graph in GRAPHS for index in (replace(graph, type="u8"), graph)]
        for index in indexes:
            if index not in self.built | self.unbuildable:
                self.unbuildable.add(index)
                with self.log.step(CUVS, self.data.folder.name, f"index {index}"):
                    self.provide(index)
                    self.unbuildable.remove(index)
        return [index for index in indexes if index in self.built]

    def provide(self, index: Index) -> None:
        if index in self.built:
            return
        if index in GRAPHS:
            self.report("build", self.build(index, self.data.rows) | asdict(index))
        else:
            graph = replace(index, type="f16")
            self.provide(graph)
            try:
                self.ask(self.build_timeout(), "regraft", index, index.type, graph)
                self.passes(Setting(index, "single_cta", 2, 64), self.work_of(10, 1000), 1)
            except Refused:
                self.build(index, self.data.rows)
        self.built.add(index)

    def build(self, index: Index, rows: int) -> Row:
        return self.ask(self.build_timeout(), "build", index, index.type, index.degree, index.builder, rows)

    def build_timeout(self) -> float:
        return BUILD_TIMEOUT_A_MILLION_ROWS * max(1, self.data.rows / 1e6)

    def passes(self, setting: Setting, work: Work, passes: int) -> Row:
        return self.search("passes", setting, work.k, work.queries, work.batch, passes)

    def search(self, command: str, setting: Setting, k: int, *arguments: object) -> Row:
        # Coded rows get a rerank for free: a true neighbour counts anywhere among a few more hits.
        is_coded = setting.index.type == "u8" and self.data.type != "u8"
        found = k + max(6, k // 4) if is_coded else k
        knobs = (setting.algorithm, setting.itopk, setting.width, setting.iterations)
        timeout = PERSISTENT_TIMEOUT if setting.algorithm == "persistent" else SEARCH_TIMEOUT
        try:
            return self.ask(timeout, command, setting.index, *knobs, k, found, *arguments)
        except Refused as error:
            # The tuner goes on without this setting, which may have been cuVS's best: say so.
            if str(error) not in self.refusals:
                self.refusals.add(str(error))
                self.report("failure", {"step": f"{setting.index} {knobs}", "error": str(error)})
            raise

    def ask(self, timeout: float, *words: object) -> Row:
        """After a crash or a stall, the next command starts a new process."""
        if self.driver is None:
            self.driver = self.running.enter_context(start_driver(self.work, self.data))
        try:
            return ask(self.driver, timeout, *words)
        except ChildProcessError:
            self.driver = None
            self.built.clear()
            self.running.close()
            raise

    def report_passes(self, setting: Setting, work: Work, row: Row) -> None:
        self.report("single" if work.batch == 1 else "batch", row | fields(setting) | asdict(work))

    def report(self, kind: str, row: Row) -> None:
        self.log.write({"side": CUVS, "set": self.data.folder.name, "kind": kind} | row)


def fields(setting: Setting) -> Row:
    row = asdict(setting)
    return dict(row.pop("index")) | row
