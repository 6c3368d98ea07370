"""Print the speedup from each number of threads: ``python -m benchmarks.threads``.

The serial fraction is the part of one thread's time that is spent outside the thread pool's tasks.
Speedups are also limited by the bandwidth of memory, and by the Python code inside those tasks.
"""

import os
import time
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import polars as pl

import fastkappa as fk
from benchmarks import data
from benchmarks.data import LONG
from benchmarks.ratios import format_duration, measure_best_time


def generate_workloads():
    compute_alpha = partial(fk.krippendorff_alpha, **LONG, level="nominal")
    crowd = data.generate_crowd(10_000_000)
    yield "Crowd α, integer ids", partial(compute_alpha, crowd, ci=None)
    yield "Crowd α, text ids", partial(compute_alpha, data.as_text(crowd), ci=None)
    yield "Crowd α, both intervals", partial(compute_alpha, crowd)
    scores = data.generate_scores(1_000_000, 4)
    yield "4M continuous scores", partial(fk.krippendorff_alpha, scores, level="interval")
    grouped = data.generate_crowd(3_000_000).with_columns(group=pl.col("item") // 60)
    options = {"coefficients": "krippendorff_alpha", "level": "nominal", "random_raters": False}
    yield "10,000 groups", partial(fk.agreement, grouped, **LONG, by="group", **options)


def measure_serial_fraction(workload):
    durations = []

    @contextmanager
    def time_tasks(*_):  # The thread pool runs its tasks inside a progress bar.
        start_time = time.perf_counter()
        yield SimpleNamespace(advance=lambda: None)
        durations.append(time.perf_counter() - start_time)

    with patch("fastkappa.threads.ProgressBar", time_tasks):
        start_time = time.perf_counter()
        workload(n_threads=1)
        return 1 - sum(durations) / (time.perf_counter() - start_time)


def main():
    max_count = os.process_cpu_count()
    thread_counts = sorted({max_count, *(1 << n for n in range(1, max_count.bit_length()))})
    headers = [
        "Job",
        "One thread",
        *(f"Speedup with {n}" for n in thread_counts),
        "Serial fraction",
    ]
    print(f"| {' | '.join(headers)} |\n{'| --- ' * len(headers)}|")
    np.ones(3_000_000)  # As in benchmarks.ratios.
    for name, workload in generate_workloads():
        workload()
        seconds = [
            min(measure_best_time(partial(workload, n_threads=n), 0.5)[1] for _ in range(3))
            for n in (1, *thread_counts)
        ]
        speedups = [seconds[0] / duration for duration in seconds[1:]]
        fraction = min(measure_serial_fraction(workload) for _ in range(3))
        cells = name, format_duration(seconds[0]), *(f"{s:.1f}×" for s in speedups)
        print(f"| {' | '.join(cells)} | {fraction:.0%} |", flush=True)


if __name__ == "__main__":
    main()
