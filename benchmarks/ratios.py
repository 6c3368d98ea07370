"""Print the speedup over each baseline: ``python -m benchmarks.ratios [ROW ...]``.

fastkappa and the baseline run alternately after a warm-up, and each reports its minimum time.
fastkappa's time includes building ``Ratings`` and validating the input. The values must be equal.
"""

import argparse
import itertools
import time
from functools import partial

import numpy as np
import polars as pl

import fastkappa as fk
from benchmarks import commands, data, peers
from benchmarks.comparison import Comparison
from benchmarks.data import LONG

# Each generator imports its baseline packages. asv imports this module without them, and a lazy
# import would run inside the first timed call of a baseline.


def compute_alpha(frame, **options):
    ratings = fk.Ratings.from_long(frame, **LONG)
    return fk.krippendorff_alpha(ratings, level="nominal", **{"ci": None, **options}).value


def generate_crowd_comparisons(scale, class_count):
    frame = data.generate_crowd(int(1e7 * scale), class_count)
    yield Comparison(
        "S1", "Crowd, integer ids, α", "`bincount` + `krippendorff`", 7, 20,
        lambda: compute_alpha(frame), lambda: peers.compute_alpha_from_integers(frame),
    )  # fmt: skip
    text_frame = data.as_text(frame)
    yield Comparison(
        "S2", "Crowd, text ids and labels, α", "Polars `group_by` + `krippendorff`", 7, 20,
        lambda: compute_alpha(text_frame), lambda: peers.compute_alpha_from_text(text_frame),
    )  # fmt: skip

    def compute_statistics():
        counts = peers.count_labels_by_item(frame["item"].to_numpy(), frame["label"].to_numpy())
        return peers.compute_nominal_statistics(counts)

    yield Comparison(
        "S3", "S1 with 10,000 resamples", "NumPy loop", 1000, 4000,
        lambda: compute_alpha(frame, ci="smoothed", n_resamples=10_000, random_raters=False),
        lambda: peers.measure_numpy_bootstrap(compute_statistics, 10_000),
    )  # fmt: skip
    frame = data.as_long(data.generate_labels(int(2e6 * scale), 5, class_count))
    frame = frame.with_columns(rater=(pl.col("item") * 7 + pl.col("rater")) % 5000)
    yield Comparison(
        "S3", "The same, with exactly 5 ratings per item", "NumPy loop", 1000, 4000,
        lambda: compute_alpha(frame, ci="smoothed", n_resamples=10_000, random_raters=False),
        lambda: peers.measure_numpy_bootstrap(compute_statistics, 10_000),
    )  # fmt: skip


def generate_distinct_item_comparisons(scale, _):
    from scipy import sparse

    table = data.generate_scores(int(1e6 * scale), 4)
    yield Comparison(
        "S4", "1M × 4 continuous, interval α, 2,000 resamples", "NumPy loop", 20, 60,
        lambda: fk.krippendorff_alpha(table, level="interval").value,
        lambda: peers.measure_numpy_bootstrap(
            lambda: peers.compute_interval_statistics(table), 2000
        ),
    )  # fmt: skip
    labels = data.generate_labels(int(5e5 * scale), 5, 1000)

    def compute_statistics():
        indices = np.arange(labels.size) // 5, labels.ravel()
        return peers.compute_nominal_statistics(sparse.csr_array((np.ones(labels.size), indices)))

    yield Comparison(
        "S5", "500k × 5, 1,000 classes, 2,000 resamples", "NumPy loop, sparse matrix", 25, 80,
        lambda: fk.krippendorff_alpha(labels, level="nominal").value,
        lambda: peers.measure_numpy_bootstrap(compute_statistics, 2000),
    )  # fmt: skip


def generate_array_comparisons(scale, class_count):
    import krippendorff
    from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

    table = data.generate_labels(int(2e6 * scale), 5, class_count)
    yield Comparison(
        "S6", "Array of 10M ratings, α", "`krippendorff`", 80, 400,
        lambda: fk.krippendorff_alpha(table, level="nominal", ci=None).value,
        lambda: krippendorff.alpha(table.T, level_of_measurement="nominal"),
    )  # fmt: skip
    yield Comparison(
        "S6", "The same, Fleiss' κ", "statsmodels", 80, 400,
        lambda: fk.fleiss_kappa(table, ci=None).value,
        lambda: fleiss_kappa(aggregate_raters(table)[0]),
    )  # fmt: skip
    values = np.exp(data.generate_scores(int(1e6 * scale), 3))
    for level in "ordinal", "ratio":
        yield Comparison(
            "S7", f"{level.title()} α, 3M distinct values", "One `np.argsort`", 1, 3,
            lambda level=level: fk.krippendorff_alpha(values, level=level, ci=None).value,
            lambda: np.argsort(values.ravel())[:0].tolist() or None,
        )  # fmt: skip
    small_table = data.generate_labels(100, 4, class_count).astype(float)
    yield Comparison(
        "S13", "α, 100 × 4 array", "`krippendorff`", 1, 2,
        lambda: fk.krippendorff_alpha(small_table, level="nominal", ci=None).value,
        lambda: krippendorff.alpha(small_table.T, level_of_measurement="nominal"),
    )  # fmt: skip


def generate_two_rater_comparisons(scale, class_count):
    from scipy import stats
    from sklearn.metrics import cohen_kappa_score

    a, b = data.generate_labels(int(8e6 * scale), 2, class_count).T.copy()
    yield Comparison(
        "S8", "Cohen's κ with its interval, 8M pairs", "scikit-learn, value only", 25, 60,
        lambda: fk.cohen_kappa(a, b).value, lambda: cohen_kappa_score(a, b),
    )  # fmt: skip

    def measure_sklearn_bootstrap():
        start_time, generator = time.perf_counter(), np.random.default_rng(0)
        for indices in generator.integers(200, size=(100, 200)):
            cohen_kappa_score(a[indices], b[indices])
        return cohen_kappa_score(a[:200], b[:200]), (time.perf_counter() - start_time) * 20

    yield Comparison(
        "S9", "Cohen's κ with its interval, 200 pairs", "2,000 scikit-learn calls", 1300, 4000,
        lambda: fk.cohen_kappa(a[:200], b[:200]).value, measure_sklearn_bootstrap,
    )  # fmt: skip
    seeds = itertools.count(1)  # The draws of a small sample are cached by its size and seed.
    yield Comparison(
        "S9", "The same, with a new seed each time", "2,000 scikit-learn calls", 1300, 4000,
        lambda: fk.cohen_kappa(a[:200], b[:200], rng=next(seeds)).value, measure_sklearn_bootstrap,
    )  # fmt: skip
    x, y = data.generate_scores(int(1e6 * scale), 2).T.copy()
    for name, (u, v) in ("1M pairs", (x, y)), ("1M pairs with ties", (x.round(3), y.round(3))):
        yield Comparison(
            "S11", f"Kendall's τ, {name}", "SciPy", 2, 5,
            lambda u=u, v=v: fk.kendall_tau(u, v, ci=None).value,
            lambda u=u, v=v: stats.kendalltau(u, v).statistic,
        )  # fmt: skip
        yield Comparison(
            "S11", f"Spearman's ρ, {name}", "SciPy", 2, 5,
            lambda u=u, v=v: fk.spearman(u, v, ci=None).value,
            lambda u=u, v=v: stats.spearmanr(u, v).statistic,
        )  # fmt: skip

    def measure_scipy_bootstrap():
        start_time, indices = time.perf_counter(), np.random.default_rng(0).choice(len(x), len(x))
        stats.spearmanr(x[indices], y[indices])
        seconds = time.perf_counter() - start_time
        return stats.spearmanr(x, y).statistic, seconds * 2000

    yield Comparison(
        "F7", "Spearman's ρ with its interval, 1M pairs", "2,000 SciPy calls", 500, 2000,
        lambda: fk.spearman(x, y).value, measure_scipy_bootstrap,
    )  # fmt: skip


def generate_frame_comparisons(scale, class_count):
    import pingouin

    long_frame = data.as_long(data.generate_scores(int(1e6 * scale), 5)).to_pandas()
    yield Comparison(
        "S10", "ICC, analytic interval, 5M pandas rows", "pingouin", 15, 60,
        lambda: fk.icc(
            fk.Ratings.from_long(long_frame, **LONG), form="ICC(2,1)", ci="analytic"
        ).value,
        lambda: pingouin.intraclass_corr(long_frame, "item", "rater", "label")["ICC"][1],
    )  # fmt: skip
    grouped = data.generate_crowd(int(3e6 * scale), class_count).with_columns(
        group=pl.col("item") // 60
    )

    def compute_alpha_by_group(ci=None):
        ratings = fk.Ratings.from_long(grouped, **LONG, by="group")
        options = {"level": "nominal", "ci": ci, "random_raters": False}
        return fk.agreement(ratings, coefficients="krippendorff_alpha", **options)["value"]

    yield Comparison(
        "S12", "α for each of 10,000 groups, 3M rows", "`partition_by` + `bincount` + "
        "`krippendorff`",
        7, 20, compute_alpha_by_group, lambda: peers.compute_alpha_by_group(grouped),
    )  # fmt: skip
    yield Comparison(
        "F8", "S12 with intervals", "One `bincount` and product for each group", 3, 10,
        lambda: compute_alpha_by_group("smoothed"),
        lambda: peers.compute_alpha_by_group(grouped, peers.bootstrap_alpha_from_counts),
    )  # fmt: skip


def generate_workflow_comparisons(scale, class_count):
    from sklearn.metrics import classification_report, cohen_kappa_score

    a, b = data.generate_labels(int(1e7 * scale), 2, class_count).T.copy()
    yield Comparison(
        "W1", "`validate_judge`, 10M pairs", "scikit-learn's κ and class report", 10, 10,
        lambda: fk.validate_judge(a, b).kappa.value,
        lambda: classification_report(a, b) and cohen_kappa_score(a, b),
    )  # fmt: skip
    frame = data.generate_crowd(int(1e7 * scale), class_count)
    for function in fk.rater_table, fk.item_table:
        yield Comparison(
            "W2", f"`{function.__name__}` of the crowd", "fastkappa's α, S1", 0.1, 0.1,
            lambda function=function: function(
                fk.Ratings.from_long(frame, **LONG), level="nominal"
            ),
            lambda: compute_alpha(frame) and None,
        )  # fmt: skip


def generate_evalica_comparisons(scale, class_count):
    import evalica
    import pandas as pd

    for workload, item_count in ("Array of 10M ratings, α", int(2e6 * scale)), ("α, 100 × 5", 100):
        table = data.generate_labels(item_count, 5, class_count)
        frame = pd.DataFrame(table.T)
        yield Comparison(
            "E1", workload, "evalica", 1, 1,
            lambda table=table: fk.krippendorff_alpha(table, level="nominal", ci=None).value,
            lambda frame=frame: evalica.alpha(frame).alpha,
        )  # fmt: skip


def generate_costly_comparisons(scale, class_count):
    """Compare each default call with its value alone, plus the interval of interval α."""
    rating_count = int(1e6 * scale)
    scores = data.generate_scores(rating_count // 5, 5)
    crowd = data.generate_crowd(rating_count, 20, n_raters=300)
    read_crowd = partial(fk.Ratings.from_long, **LONG)
    tags = pl.concat_list(pl.col("label"), 20 + pl.col("label") * pl.col("item") % 17)
    grouped = crowd.with_columns(group=pl.col("item") // 10_000)
    calls = {
        "Conger's κ": partial(fk.conger_kappa, crowd, **LONG),
        "Light's κ": partial(fk.light_kappa, data.generate_labels(len(scores), 5, 20)),
        "MASI α": partial(
            fk.krippendorff_alpha, crowd.with_columns(label=tags), **LONG, level="masi"
        ),
        "Ordinal α": partial(fk.krippendorff_alpha, scores, level="ordinal"),
        "Ratio α": partial(fk.krippendorff_alpha, np.exp(scores), level="ratio"),
        "Kendall's τ": partial(fk.kendall_tau, data.generate_scores(rating_count // 2, 2)),
        "ICC by REML, 20 groups": lambda **options: fk.agreement(
            read_crowd(grouped, by="group"), coefficients="icc", form="ICC(2,1)", **options
        ),
    }
    for name, call in calls.items():
        yield Comparison(
            "F9", f"{name} with its interval, 1M ratings", "Its value + interval α", 0.33, 1, call,
            lambda call=call: [call(ci=None), fk.krippendorff_alpha(scores, level="interval")][:0]
            or None,
        )  # fmt: skip


ROWS_BY_GENERATOR = {
    generate_crowd_comparisons: {"S1", "S2", "S3"},
    generate_distinct_item_comparisons: {"S4", "S5"},
    generate_array_comparisons: {"S6", "S7", "S13"},
    generate_two_rater_comparisons: {"S8", "S9", "S11", "F7"},
    generate_frame_comparisons: {"S10", "S12", "F8"},
    generate_workflow_comparisons: {"W1", "W2"},
    generate_evalica_comparisons: {"E1"},
    generate_costly_comparisons: {"F9"},
    commands.generate_file_comparisons: {"F1", "F2", "F3", "F4"},
    commands.generate_large_file_comparisons: {"F1b"},
    commands.generate_small_file_comparisons: {"S15", "S16"},
}


def measure_best_time(function, min_seconds):
    """Call ``function`` repeatedly for ``min_seconds``, and return its value and minimum time."""
    best_seconds, deadline = np.inf, time.perf_counter() + min_seconds
    while best_seconds == np.inf or time.perf_counter() < deadline:
        start_time = time.perf_counter()
        result = function()
        elapsed_seconds = time.perf_counter() - start_time
        value, elapsed_seconds = result if isinstance(result, tuple) else (result, elapsed_seconds)
        best_seconds = min(best_seconds, elapsed_seconds)
    return value, best_seconds


def run_comparison(comparison, round_count):
    comparison.run_fastkappa()
    fastkappa_seconds = baseline_seconds = np.inf
    for _ in range(round_count):
        value, seconds = measure_best_time(comparison.run_fastkappa, 0.5)
        fastkappa_seconds = min(fastkappa_seconds, seconds)
        expected, seconds = measure_best_time(comparison.run_baseline, 0.5)
        baseline_seconds = min(baseline_seconds, seconds)
        if expected is not None:
            np.testing.assert_allclose(value, expected, rtol=0, atol=1e-9)
    return fastkappa_seconds, baseline_seconds


def format_duration(seconds):
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * factor:.3g} {unit}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="such as S1; the default is all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the large inputs' sizes")
    parser.add_argument("--classes", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    # Freeing a large array makes glibc reuse its memory, which spares the baselines page faults.
    np.ones(3_000_000)
    print(
        "| Row | Workload | Baseline | Baseline time | fastkappa time | Ratio | Required | Target |"
    )
    print("| --- " * 8 + "|")
    for generate_comparisons, rows in ROWS_BY_GENERATOR.items():
        selected_rows = rows & set(options.rows or rows)
        if not selected_rows:
            continue
        for comparison in generate_comparisons(options.scale, options.classes):
            if comparison.row in selected_rows:
                with fk.configure_execution(defer_compilation=False):  # The rows are warm.
                    fastkappa_seconds, baseline_seconds = run_comparison(comparison, options.rounds)
                ratio = baseline_seconds / fastkappa_seconds
                times = " | ".join(map(format_duration, (baseline_seconds, fastkappa_seconds)))
                speedup = f"{ratio:,.{(ratio < 20) + (ratio < 2)}f}×"
                targets = f"{comparison.required_ratio:,}× | {comparison.target_ratio:,}×"
                print(
                    f"| {' | '.join(comparison[:3])} | {times} | {speedup} | {targets} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
