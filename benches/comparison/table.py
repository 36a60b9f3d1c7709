"""Each side's best result beside the target, in Markdown."""

from collections.abc import Iterator
from dataclasses import dataclass

from .results import (
    ALL_LOTS,
    CUVS,
    FILTER_LOTS,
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

BATCH_TARGETS = {"sift": 7, "text384": 10, "text768": 13, "text1536": 12, "bits384": 5, "bits1536": 5}
THOUSAND_TARGETS = {"sift": 3, "text384": 5, "text768": 6}
UNITS = {
    "qps": (1e3, "k/s"),
    "rows_a_second": (1e3, "k rows/s"),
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
    target: float | None = None

    def cells(self) -> list[str]:
        more_is_better = self.field == "qps"
        pick = max if more_is_better else min
        ours, theirs = (
            pick((row[self.field] for row in rows), default=None) for rows in (self.ours, self.theirs)
        )
        ratio = f"{ours / theirs:.2f}" if ours and theirs else ""
        target = verdict = ""
        if self.target:
            target = f"{'≥' if more_is_better else '≤'} {self.target:.3g}"
            if ours and theirs:
                met = ours / theirs >= self.target if more_is_better else ours / theirs <= self.target
                verdict = "yes" if met else "NO"
        return [self.work, shown(ours, self.field), shown(theirs, self.field), ratio, target, verdict]


def shown(value: float | None, field: str) -> str:
    if value is None:
        return "none"
    scale, unit = UNITS[field]
    return f"{value / scale:,.0f} {unit}" if value >= 100 * scale else f"{value / scale:.3g} {unit}"


def fastest(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row["qps"])[-1:]


def lines(rows: list[Row], name: str) -> Iterator[Line]:
    ours, theirs = select(rows, set=name, side=OURS), select(rows, set=name, side=CUVS)

    def line(work: str, field: str, target: float, floor: float = 0, **wanted: object) -> Line:
        return Line(work, field, select(ours, floor, **wanted), select(theirs, floor, **wanted), target)

    def whole(work: str, k: int, floor: float, target: float | None) -> Line:
        return Line(work, "qps", whole_batches(ours, k, floor), whole_batches(theirs, k, floor), target)

    for floor in FLOORS:
        yield whole(f"one batch, {floor}", 10, floor, BATCH_TARGETS.get(name))
    for floor in FLOORS:
        untuned = select(ours, kind="asked", asked=floor)
        yield Line(f"one batch, untuned, {floor}", "qps", untuned, whole_batches(theirs, 10, floor))
    yield line("build", "seconds", 1 / 6, kind="build")
    yield Line("build from GPU memory", "seconds", select(ours, kind="gpu_build"), select(theirs, kind="build"), 0.1)
    for floor in FLOORS:
        for percentile in ("p50", "p99"):
            work = f"one query, {percentile}, {floor}"
            yield Line(work, f"{percentile}_us", lone_calls(ours, floor), lone_calls(theirs, floor), 0.4)
    for count in THREADS:
        many = line(f"{count} threads, {FLOORS[0]}", "qps", 2, FLOORS[0], threads=count)
        yield many
        yield Line(f"{count} threads, p99", "p99_us", fastest(many.ours), fastest(many.theirs), 1)
    for floor in FLOORS:
        for batch in sorted(SMALL_BATCHES):
            target = THOUSAND_TARGETS.get(name, 2) if batch == 1000 else 2
            for k in (10, 100):
                work = f"batches of {batch}, k = {k}, {floor}"
                yield line(work, "qps", target, floor, kind="batch", k=k, batch=batch)
        yield whole(f"k = 100, {floor}", 100, floor, 2)
    yield line("device memory", "bytes", 1.25, kind="memory")
    for lots in FILTER_LOTS:
        wanted = {"kind": "filter", "allowed": lots / ALL_LOTS, "far": False}
        sides = select(ours, FLOORS[0], **wanted), select(theirs, FLOORS[0], **wanted)
        yield Line(
            f"{lots / 100:g}% allowed, {FLOORS[0]}", "qps", *sides, 5 if lots == FILTER_LOTS[0] else None
        )


def our_own(rows: list[Row]) -> Iterator[list[str]]:
    """What only our side measures, with no tuning."""
    for row in select(rows, side=OURS):
        if row["kind"] == "asked":
            hindsight = row["best_fixed_qps"] / row["qps"]
            work = f"asked for {row['asked']}: {row['scanned']:.1%} scanned, {hindsight:.2f} x the best fixed time"
        elif row["kind"] == "filter":
            work = f"{100 * row['allowed']:g}% allowed, {'far off' if row['far'] else 'at random'}"
        elif row["kind"] == "tenants":
            work = f"{row['tenants']} tenants, host to host"
        elif row["kind"] == "writes":
            work = row["history"]
        else:
            continue
        written = shown(row["rows_a_second"], "rows_a_second") if "rows_a_second" in row else ""
        yield [row["set"], work, f"{row['recall']:.4f}", shown(row["qps"], "qps"), row["plan"], written]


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
        narrow = select(rows, set=name, side=CUVS, allowed=FILTER_LOTS[0] / ALL_LOTS)
        for best in fastest(select(narrow, FLOORS[0], kind="filter")):
            yield (
                f"{name}, {100 * best['allowed']:g}% allowed: cuVS's best under a bitset is {best['algorithm']} "
                f"on {best['type']}, at recall {best['recall']:.4f}. Its brute force over an f32 copy of the "
                f"allowed rows, made beforehand, does {shown(select(narrow, kind='copied')[0]['qps'], 'qps')}"
            )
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
    text = markdown(["set", "work, recall", "warpwalk", "cuVS", "ratio", "target", "met"], body)
    text += markdown(["set", "warpwalk alone", "recall", "queries", "plan", "writes"], list(our_own(rows)))
    return "\n".join([*text, *(f"- {note}" for note in notes(rows))])


def markdown(heading: list[str], body: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(heading, *body, strict=True)]
    table = [heading, ["-" * width for width in widths], *body]
    return [*("| " + " | ".join(map(str.ljust, cells, widths)) + " |" for cells in table), ""] if body else []
