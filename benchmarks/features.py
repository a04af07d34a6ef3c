"""Time every feature through the API, the command and the widgets, on inputs of three sizes.

    xvfb-run -a -s "-screen 0 1600x1000x24" python benchmarks/features.py [PATTERN ...]

Each cell is seconds and the most gigabytes, on an input of 1, 10 and 100 times its unit. The API
and the widgets are timed in a process that has done the work once; a command starts anew.
The drawn inputs take 6 GB of disk.
"""

import argparse
import fnmatch
import json
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path

import psutil
from feature_cases import CASES, Case, Job, window

SCALES = (1, 10, 100)
ROUTES = ("api", "command", "widget")


def watched(arguments: list[object]) -> tuple[float, list[tuple[float, float]], str]:
    """Run a program; return its seconds, its family's memory over time, and its output."""
    began, memory = time.perf_counter(), []
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen(list(map(str, arguments)), stdout=output, stderr=output)
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                memory.append((time.time(), sum(p.memory_info().rss for p in family) / 1e9))
            except psutil.Error:
                continue
            time.sleep(0.03)
        seconds = time.perf_counter() - began
        output.seek(0)
        if process.returncode:
            raise RuntimeError(output.read())
        return seconds, memory, output.read()


def measured(name: str, route: str, work: Path, scales: list[int]) -> list[tuple[float, float]]:
    """Return the seconds and the gigabytes at each scale."""
    case, cells = CASES[name], []
    sources = [case.source(work, scale) for scale in scales]
    if route != "command":
        options = ["--work", work, "--inside", "--routes", route, "--scales", *scales]
        _, memory, output = watched([sys.executable, __file__, name, *options])
        spans = json.loads(next(line for line in output.splitlines() if line.startswith("[[")))
        return [(b - a, max(gb for at, gb in memory if at < b + 0.1)) for a, b in spans]
    for source in sources:
        with tempfile.TemporaryDirectory(dir=work) as folder:
            arguments = case.command(Job(source, Path(folder)))
            seconds, memory, _ = watched([sys.executable, "-m", "napari_anthesis", *arguments])
        cells.append((seconds, max(gb for _, gb in memory)))
    return cells


def inside(case: Case, route: str, work: Path, scales: list[int]) -> None:
    """Do the work in this process, and print when each scale began and ended."""
    warnings.simplefilter("ignore")
    spans = []
    for scale in scales if case.cold else (scales[0], *scales):
        with tempfile.TemporaryDirectory(dir=work) as folder:
            job = Job(case.source(work, scale), Path(folder))
            action = getattr(case, route)(job)
            began = time.time()
            action()
            spans.append((began, time.time()))
            if route == "widget":
                window().close()
                window.cache_clear()
    print(json.dumps(spans[-len(scales) :]), flush=True)


def main() -> None:
    """Print a table in Markdown."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=["*"], help=", ".join(CASES))
    parser.add_argument("--routes", nargs="+", default=ROUTES, choices=ROUTES)
    parser.add_argument("--scales", nargs="+", default=SCALES, type=int)
    parser.add_argument("--work", type=Path, default=Path(__file__).parent / "work/features")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    # The widgets' remembered choices and the pyramids stay out of the user's folders.
    os.environ |= dict.fromkeys(("XDG_DATA_HOME", "XDG_CACHE_HOME"), str(given.work.absolute()))
    if given.inside:
        return inside(CASES[given.patterns[0]], given.routes[0], given.work, given.scales)
    print(
        f"| Feature | Unit | {' | '.join(given.routes)} |\n|---|---|" + "---|" * len(given.routes)
    )
    for name, case in CASES.items():
        if any(fnmatch.fnmatch(name, pattern) for pattern in given.patterns):
            cells = []
            for route in given.routes:
                scales = given.scales[: None if case.grows else 1]
                values = measured(name, route, given.work, scales) if getattr(case, route) else []
                times = ", ".join(f"{s:.0f}" if s >= 9.95 else f"{s:#.2g}" for s, _ in values)
                sizes = " to ".join(
                    dict.fromkeys(f"{gb:.1f}" for _, gb in values[:: max(1, len(values) - 1)])
                )
                cells.append(f"{times} s; {sizes} GB" if values else "")
            print(f"| {name} | {case.unit} | {' | '.join(cells)} |", flush=True)
    return None


if __name__ == "__main__":
    main()
