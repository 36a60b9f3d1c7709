"""cuVS's indexes of one set, in a process that is replaced when it crashes or stalls."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from .child import Child
from .driver import Refused, ask, start_driver
from .results import Row
from .sets import BITS, Set
from .tuning import BRUTE_FORCE, Index, Setting, Work

# A kernel's first call links it, unless CUDA's cache has it.
FIRST_CALL_TIMEOUT = 25
CALL_TIMEOUT = 12
BUILD_TIMEOUT = 30


class Session(ExitStack):
    def __init__(self, work: Path, data: Set, report: Callable[[str, Row], None]) -> None:
        super().__init__()
        self.work, self.data, self.report = work, data, report
        self.scratch = Path(self.enter_context(TemporaryDirectory(dir=work)))
        self.running = self.enter_context(ExitStack())
        self.driver: Child | None = None
        # What this process has loaded.
        self.indexes: set[Index] = set()
        self.kernels: set[object] = set()
        # What outlasts it.
        self.graphs: dict[Index, Path] = {}
        self.broken: set[object] = set()
        self.failures: set[str] = set()

    def search(self, command: str, setting: Setting, work: Work, *arguments: object) -> Row:
        """Every failure is reported once, and is a Refused: the tuner goes on without that setting."""
        index = setting.index
        # Coded rows get a rerank for free: a true neighbour counts anywhere among a few more hits.
        is_coded = index.type == "u8" and self.data.type != "u8"
        found = work.k + max(6, work.k // 4) if is_coded else work.k
        kernel = (index.type, setting.algorithm, setting.has_long_list(), work.lots)
        # So that one fault costs one restart, and not one for each setting like it.
        kind = (command, kernel, setting.table, work.k)
        if self.broken & {index, kind}:
            raise Refused("it failed before")
        suspect: object = index
        try:
            self.provide(index)
            suspect = kind
            timeout = CALL_TIMEOUT if kernel in self.kernels else FIRST_CALL_TIMEOUT
            row = self.ask(timeout, command, index, *setting.knobs(), work.k, found, work.lots, *arguments)
        except (Refused, ChildProcessError) as error:
            if suspect is index or isinstance(error, ChildProcessError):
                self.broken.add(suspect)
            if suspect in self.broken or str(error) not in self.failures:
                self.failures.add(str(error))
                step = " ".join(map(str, (command, index, *setting.knobs(), work)))
                self.report("failure", {"step": step, "error": str(error)})
            raise Refused(str(error)) from error
        self.kernels.add(kernel)
        return row

    def provide(self, index: Index) -> None:
        """Each graph is built once, from bits or f16 rows, and serves every type of rows."""
        if index in self.indexes:
            return
        graph = index if index.type == BITS else replace(index, type="f16")
        if index.builder == BRUTE_FORCE:
            self.ask(BUILD_TIMEOUT, "flat", index, index.type)
        elif graph in self.graphs:
            self.ask(BUILD_TIMEOUT, "load", index, index.type, self.graphs[graph])
        elif graph in self.broken:
            raise Refused("its graph could not be built")
        else:
            self.broken.add(graph)
            self.report("build", self.build(graph, self.data.rows) | asdict(graph))
            path = self.scratch / f"{len(self.graphs)}.ibin"
            self.ask(BUILD_TIMEOUT, "save", graph, path)
            self.broken.remove(graph)
            self.graphs[graph] = path
            self.indexes.add(graph)
            self.provide(index)
        self.indexes.add(index)

    def build(self, index: Index, rows: int) -> Row:
        return self.ask(BUILD_TIMEOUT, "build", index, index.type, index.degree, index.builder, rows)

    def ask(self, timeout: float, *words: object) -> Row:
        """`timeout` is for a million rows. After a crash or a stall, the next command starts a new process."""
        if self.driver is None:
            self.driver = self.running.enter_context(
                start_driver(self.work, self.data.folder, self.data.type)
            )
        try:
            return ask(self.driver, timeout * max(1, self.data.rows / 1e6), *words)
        except ChildProcessError:
            self.driver = None
            self.indexes.clear()
            self.kernels.clear()
            self.running.close()
            raise
