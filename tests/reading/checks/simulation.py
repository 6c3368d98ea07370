"""Generate valid tables, and the mistakes that the checks exist for, to measure their error rates.

For larger samples than the tests use: python -m tests.reading.checks.simulation 5000
"""

import itertools
import string
import sys
from collections import Counter

import numpy as np
import pandas as pd

import fastkappa as fk

KINDS = ("binary", "skewed", "likert", "likert0", "bipolar", "slider", "counts", "continuous")
WORD_KINDS = ("words", "skewed words", "many classes", "phrases")


def generate_table(rng, kind, item_count, rater_count):
    """Return valid ratings, with a row for each item."""
    shape, accuracy = (item_count, rater_count), rng.uniform(0.4, 0.95)
    latent = rng.normal(size=(item_count, 1)) + rng.normal(size=shape) * 2 * (1 - accuracy)
    match kind:
        case "likert" | "likert0" | "bipolar":
            point_count = rng.choice([4, 5, 7, 9, 10])
            points = np.rint(latent * point_count / 5 + rng.uniform(1, point_count))
            offset = {"likert": 0, "likert0": 1, "bipolar": (point_count + 1) // 2}[kind]
            return points.clip(1, point_count).astype(int) - offset
        case "slider":
            return np.rint(latent * 25 + rng.uniform(20, 80)).clip(0, 100).astype(int)
        case "counts":
            return rng.poisson(np.exp(latent))
        case "continuous":
            return (latent * 10).round(rng.integers(1, 5))
    class_count = {"binary": 2, "many classes": 300, "phrases": 40}.get(kind, rng.integers(3, 7))
    weights = (0.15 if "skewed" in kind else 0.99) ** np.arange(class_count)
    true_codes, noise = (
        rng.choice(class_count, size, p=weights / weights.sum())
        for size in ((item_count, 1), shape)
    )
    codes = np.where(rng.random(shape) < accuracy, true_codes, noise)
    if kind not in WORD_KINDS:
        return codes
    return np.char.add("asks about the topic " if kind == "phrases" else "class", codes.astype(str))


def to_frame(table):
    return pd.DataFrame(table).add_prefix("r")


def to_triples(table):
    return [(r, i, label) for i, row in enumerate(table.tolist()) for r, label in enumerate(row)]


def find_failed_check(data, **options):
    try:
        (fk.Ratings.from_long if "label" in options else fk.Ratings.from_wide)(data, **options)
    except fk.InputError as error:
        return error.check or str(error)
    return None


def count_false_alarms(trial_count, seed=0):
    """Count the valid tables that each check refuses, by kind, form and shape."""
    rng, alarms = np.random.default_rng(seed), Counter()
    for _ in range(trial_count):
        kind = str(rng.choice(KINDS + WORD_KINDS))
        shape = int(rng.choice([4, 6, 10, 20, 50, 200])), int(rng.choice([2, 2, 3, 3, 5, 12]))
        table = generate_table(rng, kind, *shape)
        pivot = to_frame(table).rename_axis(index="doc", columns="model")
        forms = {
            "frame": (to_frame(table), {}),
            "pivot": (pivot, {}),
            "raters in rows": (to_frame(table.T), {"rows": "raters"}),
            "array": (table, {"rows": "items"} if shape[1] > shape[0] else {}),
        }
        for form, (data, options) in forms.items():
            check = find_failed_check(data, **options)
            if check and (check != "orientation" or shape[1] <= shape[0]):
                alarms[check, kind, form, shape] += 1
    return alarms


def _add_rater_biases(rng, table):
    """Make some raters of a rating scale a point more lenient or more strict than the others."""
    biases = rng.choice([-1, 0, 0, 1], table.shape[1])
    return (table + biases).clip(table.min(), table.max())


def _generate_ids(rng, count):
    """Return distinct ids. Short ones of both cases, and texts, often differ only in case."""
    match rng.integers(4):
        case 0:
            return [f"doc{index}" for index in range(count)]
        case 1:
            return [str(index) for index in rng.permutation(count)]
        case 2:
            pairs = list(map("".join, itertools.product(string.ascii_letters, repeat=2)))
            return rng.choice(pairs, count, replace=False).tolist()
    return ["Thanks", "thanks", *(f"reply {index}" for index in range(count - 2))]


def _generate_long_table(rng, table):
    """Return long data with some ratings missing and unused columns, and the options to read it."""
    frame = pd.DataFrame(to_triples(table), columns=["worker", "doc", "label"])
    items, row_count = frame["doc"].to_numpy(), len(frame)
    if rng.random() < 0.3:  # A crowd.
        frame["worker"] += rng.integers(30, size=len(table))[items]
    frame = frame.assign(
        doc=np.array(_generate_ids(rng, len(table)))[items],
        gender=frame["worker"] % 2,
        confidence=rng.integers(1, 4, row_count),
        seconds=rng.integers(5, 30, row_count),
        model=rng.integers(3, size=len(table))[items],
        weight=rng.choice([1, 2, 5, 10], len(table))[items],
    )
    frame = frame[rng.random(row_count) >= rng.choice([0, 0.1])]
    return frame, {"item": "doc", "rater": rng.choice(["worker", None]), "label": "label"}


def count_false_alarms_with_metadata(trial_count, seed=0):
    """Count the same for biased raters, in long data and beside unused columns."""
    rng, alarms = np.random.default_rng(seed), Counter()
    for _ in range(trial_count):
        kind = str(rng.choice(KINDS + WORD_KINDS))
        shape = int(rng.choice([4, 6, 10, 20, 50, 200])), int(rng.choice([2, 2, 3, 3, 5, 12]))
        table = generate_table(rng, kind, *shape)
        if kind in ("likert", "likert0", "bipolar"):
            table = _add_rater_biases(rng, table)
        frame, sizes = to_frame(table), rng.lognormal(3, 1, len(table)).round()
        forms = {
            "long": _generate_long_table(rng, table),
            "sizes": (frame.assign(size=sizes), {"raters": list(frame)}),
        }
        for form, (data, options) in forms.items():
            if check := find_failed_check(data, **options):
                alarms[check, kind, form, shape] += 1
    return alarms


def _make_triples(rng, table):
    triples = to_triples(table)
    if rng.random() < 0.5:
        triples = [(f"coder{r}", f"doc{i}", label) for r, i, label in triples]
    return [triples[index] for index in rng.permutation(len(triples))], {}


def _add_totals(rng, table):
    return to_frame(np.vstack([table, table.sum(axis=0)])), {}


def _add_missing_code(rng, table):
    table[rng.random(table.shape) < 0.05] = table[0, 0] = rng.choice([-99, 99, 999, -999, -9])
    return table, {"rows": "items"}


def _make_crosstab(rng, table):
    ratings = pd.DataFrame(to_triples(table), columns=["coder", "doc", "tone"])
    return pd.crosstab(ratings.doc, ratings.tone), {}


def _make_confusion_table(rng, table):
    frame = to_frame(table)
    return pd.crosstab(frame.r0, frame.r1), {}


def _add_timestamps(rng, table):
    times = pd.date_range("2026-01-05 10:00", periods=table.shape[1], freq="7min")
    return to_frame(table.T).assign(sent=times.astype(str)), {"rows": "raters"}


def _add_id_column(rng, table):
    return to_frame(table).assign(essay=rng.permutation(len(table)) + 1), {}


# Each mistake, with the kinds of ratings in which it can be told from valid data.
MISTAKES = {
    "triples": (_make_triples, ("binary", "likert", "words", "continuous")),
    "totals row": (_add_totals, ("binary", "likert", "slider")),
    "missing code": (_add_missing_code, ("binary", "likert", "likert0")),
    "crosstab": (_make_crosstab, ("words", "likert")),
    "confusion table": (_make_confusion_table, ("words", "likert", "binary")),
    "timestamps": (_add_timestamps, ("likert", "words", "slider")),
    "id column": (_add_id_column, ("likert", "words", "binary")),
}


def count_misses(trial_count, seed=0):
    """Count the tables with each mistake that no check refuses, by kind and shape."""
    rng, misses = np.random.default_rng(seed), Counter()
    for name, (make_mistake, kinds) in MISTAKES.items():
        for _ in range(trial_count):
            kind = str(rng.choice(kinds))
            shape = int(rng.choice([20, 50, 200])), int(rng.choice([2, 3, 5]))
            data, options = make_mistake(rng, generate_table(rng, kind, *shape))
            if find_failed_check(data, **options) is None:
                misses[name, kind, shape] += 1
    return misses


if __name__ == "__main__":
    trials = int(sys.argv[1])
    for title, counts in (
        (f"False alarms in {4 * trials} tables", count_false_alarms(trials, seed=1)),
        (
            f"False alarms in {2 * trials} tables with metadata",
            count_false_alarms_with_metadata(trials, seed=1),
        ),
        (f"Misses in {trials // 10} tables for each mistake", count_misses(trials // 10, seed=1)),
    ):
        print(title, dict(Counter(key[0] for key in counts.elements())))
        for key, count in sorted(counts.items()):
            print(" ", count, *key)
