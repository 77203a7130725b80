"""Judges the history that the soak has written: its summaries, its totals and its names."""

import filecmp
import math
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from harness import CPROF, read_metrics

MODES = "cpu", "offcpu", "lock"
RUNTIMES = "python", "java", "js"
GENERATION = re.compile(r"(?:inner_|outer_|made_|Made)(\d{7})")
CALL = re.compile(r"outer_\d{7}[^;]*;(?:[^;]*;)*?[^;]*inner_\d{7}")
UNREAD = re.compile(r";\[(python|java|js)\](?=;|$)")
NATIVE = {"new binaries": r"^copy\d+;.*;burn$", "the first library": r";with_first;.*;first_work",
          "the second library": r";with_second;.*;second_work", "the perf map": r";round_\d+$"}

# A query's memory grows with its range, since nearly all of these stacks differ.
LONGEST_QUERY = 300

# Mounts the first word read-only, so that a query can't make summaries there.
READ_ONLY = "unshare", "-m", "sh", "-ec", 'mount --bind -o ro "$0" "$0"; exec "$@"'

Check = tuple[bool, str]


def is_misnamed(stack: str) -> bool:
    """Whether a folded stack has a name that the code of churn.sh can't have in that place."""
    comm, *frames = stack.split(";")
    names = set(frames)
    runtime, _, generation = comm.partition("-")
    return (any(number != generation for number in GENERATION.findall(stack))
            or runtime in RUNTIMES and any(found != runtime for found in UNREAD.findall(stack))
            or "burn" in names and not comm.startswith("copy") or ";filler_" in stack
            or {"with_first", "second_work"} <= names or {"with_second", "first_work"} <= names)


def has_summaries(history: Path) -> bool:
    """Whether each mode has finished a segment, and only its last one lacks a summary."""
    return all(len(list(history.glob(f"{mode}-*.summary"))) >=
               max(1, len(list(history.glob(f"{mode}-*.pb.gz"))) - 1) for mode in MODES)


def summaries(history: Path) -> set[tuple[str, int]]:
    return {(path.name, path.stat().st_mtime_ns) for path in history.glob("*.summary")}


class Tally:
    """What the stacks of one mode add up to."""

    def __init__(self) -> None:
        self.values: Counter[str] = Counter()
        self.generations: dict[str, set[str]] = defaultdict(set)
        self.misnamed: list[str] = []

    def add(self, folded: Path) -> None:
        with folded.open() as lines:
            for line in lines:
                stack, _, value = line.rpartition(" ")
                self.values.update(dict.fromkeys(self.kinds_of(stack), int(value)))
                if is_misnamed(stack):
                    self.misnamed.append(line.strip())

    def kinds_of(self, stack: str) -> Iterator[str]:
        comm = stack.partition(";")[0]
        yield "all"
        yield from (mark for mark in ("[lost]", "[truncated]") if mark in stack)
        yield from (kind for kind, pattern in NATIVE.items() if re.search(pattern, stack))
        if comm == "sleeper":
            yield comm
        if found := re.fullmatch(r"(python|java|js)-(\d{7})", comm):
            if UNREAD.search(stack):
                yield f"{found[1]} unread"
            elif CALL.search(stack):
                self.generations[found[1]].add(found[2])
                yield found[1]


def query(folder: Path, store: str, mode: str, times: list[str]) -> Path:
    prefix = [*READ_ONLY, store] if store == "segments" else []
    with open(folder / f"{store}.folded", "w") as out, open(folder / "queries.log", "a") as log:
        subprocess.run([*prefix, CPROF, "report", "--store", store, "--mode", mode, "-f", "folded",
                        *times], stdout=out, stderr=log, cwd=folder, check=True)
    return Path(out.name)


def judge_mode(folder: Path, mode: str, start: float, end: float) -> Iterator[Check]:
    parts = max(3, math.ceil((end - start) / LONGEST_QUERY))
    cuts = [f"@{start + (end - start) * part / parts:.0f}" for part in range(1, parts)]
    tally, differing, unnamed = Tally(), [], []
    kinds = [*RUNTIMES, *(NATIVE if mode == "cpu" else ())]
    for part in range(parts):
        times = [*(["--since", cuts[part - 1]] if part else []),
                 *(["--until", cuts[part]] if part < parts - 1 else [])]
        answers = [query(folder, store, mode, times) for store in ("history", "segments")]
        filecmp.clear_cache()
        if not filecmp.cmp(*answers, shallow=False):
            differing.append(" ".join(times))
        before = tally.values.copy()
        tally.add(answers[0])
        unnamed += [f"{kind} in {' '.join(times)}" for kind in kinds
                    if tally.values[kind] == before[kind]]
    values = tally.values
    yield not differing, f"summaries and segments give the same stacks in {parts} ranges " \
        f"{differing or ''}"
    yield from judge_total(folder, mode, values)
    yield not unnamed, f"each range has names of {', '.join(kinds)} {unnamed or ''}"
    for runtime in RUNTIMES:
        named, unread = values[runtime], values[f"{runtime} unread"]
        yield named > 4 * unread, f"{runtime}: {named} named in " \
            f"{len(tally.generations[runtime])} generations, {unread} under [{runtime}]"
    (folder / f"{mode}.misnamed").write_text("".join(line + "\n" for line in tally.misnamed))
    yield not tally.misnamed, "\n".join([f"{len(tally.misnamed)} stacks misnamed",
                                         *tally.misnamed[:5]])


def judge_total(folder: Path, mode: str, values: Counter[str]) -> Iterator[Check]:
    metrics = read_metrics(folder / "metrics")
    said = re.search(rf"in {mode} mode:\ncprof: (\d+) .* in ([\d.]+) s,",
                     (folder / "cprof.log").read_text())
    counters = {"the summary": int(said[1])}
    if mode == "cpu":
        counters |= {name: int(metrics[name])
                     for name in ("cprof_samples_total", "cprof_samples_taken_total")}
    elif mode == "offcpu":
        counters["cprof_wait_seconds_total"] = round(metrics["cprof_wait_seconds_total"] * 1e6)
        slept, lasted = values["sleeper"] / 1e6, float(said[2])
        yield abs(slept - lasted) < 1, f"the sleeper has waited for {slept:.1f} of {lasted} s"
    yield set(counters.values()) == {values["all"]}, f"{values['all']} stored, of which " \
        f"{values['[lost]']} lost and {values['[truncated]']} truncated; cprof counted {counters}"


def judge(folder: Path, start: float, end: float) -> Iterator[Check]:
    history = folder / "history"
    written = summaries(history)
    (folder / "segments").mkdir()
    for segment in history.glob("*.pb.gz"):
        (folder / "segments" / segment.name).hardlink_to(segment)
    for mode in MODES:
        for passed, text in judge_mode(folder, mode, start, end):
            yield passed, f"{mode}: {text}"
    # A query makes a summary again if it can't use it.
    yield ({name.partition("-")[0] for name, _ in written} == set(MODES)
           and written <= summaries(history),
           f"queries took the {len(written)} summaries that the run wrote as they were")
