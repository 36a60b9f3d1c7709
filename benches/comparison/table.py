"""Each side's best result beside the target, in Markdown."""

from collections.abc import Iterator
from dataclasses import dataclass

from .results import (
    CUVS,
    FLOORS,
    OURS,
    SMALL_BATCHES,
    THREADS,
    Row,
    lone_calls,
    select,
    set_names,
    whole_batches,
)

UNITS = {
    "qps": (1e3, "k/s"),
    "seconds": (1, "s"),
    "bytes": (1e6, "MB"),
    "p50_us": (1, "µs"),
    "p99_us": (1, "µs"),
}


@dataclass
class Line:
    work: str
    field: str
    ours: list[Row]
    theirs: list[Row]
    # For ours over theirs: a least value for throughput, and a greatest for all else.
    target: float

    def cells(self) -> list[str]:
        more_is_better = self.field == "qps"
        pick = max if more_is_better else min
        ours, theirs = (
            pick((row[self.field] for row in rows), default=None) for rows in (self.ours, self.theirs)
        )
        ratio = verdict = ""
        if ours and theirs:
            ratio = f"{ours / theirs:.2f}"
            met = ours / theirs >= self.target if more_is_better else ours / theirs <= self.target
            verdict = "yes" if met else "NO"
        target = f"{'≥' if more_is_better else '≤'} {self.target:g}"
        return [self.work, self.shown(ours), self.shown(theirs), ratio, target, verdict]

    def shown(self, value: float | None) -> str:
        if value is None:
            return "none"
        scale, unit = UNITS[self.field]
        return f"{value / scale:,.0f} {unit}" if value >= 100 * scale else f"{value / scale:.3g} {unit}"


def fastest(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row["qps"])[-1:]


def lines(rows: list[Row], name: str) -> Iterator[Line]:
    ours, theirs = select(rows, set=name, side=OURS), select(rows, set=name, side=CUVS)

    def line(work: str, field: str, target: float, floor: float = 0, **wanted: object) -> Line:
        return Line(work, field, select(ours, floor, **wanted), select(theirs, floor, **wanted), target)

    def whole(work: str, k: int, floor: float, target: float) -> Line:
        return Line(work, "qps", whole_batches(ours, k, floor), whole_batches(theirs, k, floor), target)

    for floor in FLOORS:
        yield whole(f"one batch, {floor}", 10, floor, 8 if name.startswith("text") else 6)
    yield line("build", "seconds", 0.2, kind="build")
    for floor in FLOORS:
        for percentile in ("p50", "p99"):
            work = f"one query, {percentile}, {floor}"
            yield Line(work, f"{percentile}_us", lone_calls(ours, floor), lone_calls(theirs, floor), 0.5)
    for count in THREADS:
        many = line(f"{count} threads, {FLOORS[0]}", "qps", 2, FLOORS[0], threads=count)
        yield many
        yield Line(f"{count} threads, p99", "p99_us", fastest(many.ours), fastest(many.theirs), 1)
    for floor in FLOORS:
        for batch in sorted(SMALL_BATCHES):
            yield line(f"batches of {batch}, {floor}", "qps", 2, floor, kind="batch", k=10, batch=batch)
        yield whole(f"k = 100, {floor}", 100, floor, 2)
    yield line("device memory", "bytes", 1.25, kind="memory")


def scale_lines(rows: list[Row]) -> Iterator[Line]:
    """Here the second column is our own smaller index."""
    sizes = sorted(select(rows, kind="scale"), key=lambda row: row["rows"])
    for work, field in (("build", "seconds"), ("device memory", "bytes")):
        if len(sizes) > 1 and field in sizes[0]:
            small, large = sizes[0], sizes[-1]
            yield Line(
                f"{work}, {large['rows']:,} against {small['rows']:,} rows", field, [large], [small], 12
            )


def notes(rows: list[Row]) -> Iterator[str]:
    for row in select(rows, kind="host"):
        yield ", ".join(f"{key}: {value}" for key, value in row.items() if key != "kind")
    for name in set_names(rows):
        if steady := select(rows, set=name, kind="recall"):
            recalls = ", ".join(f"{row['recall']:.4f} at {row['batch']}" for row in steady)
            yield f"{name}: our recall by batch size, at one effort: {recalls}"
    for row in select(rows, kind="scale"):
        yield f"of {row['rows']:,} rows, {row['found']} of the last {row['sought']} find themselves"
    yield "the CPU back end against hnswlib: run cpu_peer.py"
    for row in select(rows, kind="failure"):
        yield f"FAILED: {row['side']} {row['set']} {row['step']}: {row['error'][:200]}"


def render(rows: list[Row]) -> str:
    body = [
        [name, *line.cells()]
        for name in set_names(rows)
        for line in lines(rows, name)
        if line.ours or line.theirs
    ]
    body += [["synthetic", *line.cells()] for line in scale_lines(rows)]
    table = [["set", "work, recall", "warpwalk", "cuVS", "ratio", "target", "met"], *body]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    text = ["| " + " | ".join(map(str.ljust, cells, widths)) + " |" for cells in table]
    return "\n".join([*text, "", *(f"- {note}" for note in notes(rows))])
