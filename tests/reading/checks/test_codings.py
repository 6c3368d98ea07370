import numpy as np
import pandas as pd
import pytest

import fastkappa as fk
from tests import naive
from tests.reading.checks.simulation import to_triples
from tests.reading.helpers import expect_failed_check


def generate_codes(class_count, item_count, rater_count):
    generator, shape = np.random.default_rng(0), (item_count, rater_count)
    truth = generator.integers(class_count, size=(item_count, 1))
    return np.where(
        generator.random(shape) < 0.8, truth, generator.integers(class_count, size=shape)
    )


def compute_alpha(table, layout, **options):
    if layout == "long":
        table = pd.DataFrame(to_triples(table), columns=["rater", "item", "label"])
        options |= {name: name for name in table}
    return fk.krippendorff_alpha(table, level="nominal", ci=None, **options).value


@pytest.mark.parametrize("layout", ["wide", "long"])
@pytest.mark.parametrize("shape", [(40, 2), (40, 5), (3000, 3)])
@pytest.mark.parametrize(
    ("coding", "other_coding"),
    [
        ([0, 1], [1, 2]),
        ([0, 1], [2, 1]),
        ([0, 1], [-1, 1]),
        ([1, 2, 3], [0, 1, 2]),
        ([1, 2, 3, 4, 5], [0, 1, 2, 3, 4]),
        ([1, 2, 3, 4, 5], [-2, -1, 0, 1, 2]),
        (["yes", "no"], ["y", "no"]),
        (["good", "neutral", "bad"], ["positive", "neutral", "negative"]),
    ],
)
def test_partly_overlapping_codings_are_refused(coding, other_coding, shape, layout):
    codes = generate_codes(len(coding), *shape)
    is_other = np.arange(shape[1]) % 2 == 1
    table = np.where(is_other, np.array(other_coding)[codes], np.array(coding)[codes])
    with expect_failed_check("inconsistent_coding") as raised:
        compute_alpha(table, layout)
    # A code that has two meanings cannot be mapped, so the advice must not suggest that.
    assert ("recode=" in str(raised.value)) == isinstance(coding[0], str)
    if isinstance(coding[0], str):
        value = compute_alpha(table, layout, recode=dict(zip(other_coding, coding, strict=True)))
    else:
        value = compute_alpha(np.array(coding)[codes], layout)
    assert value == pytest.approx(naive.alpha(codes.tolist(), "nominal"))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (["poor", "fair", "good"] * 10, ["fair", "good", "great"] * 10),
        (["yes", "no", "unsure"] * 10, ["yes", "no", "no"] * 10),
        ([1, 2, 3, 4] * 10, [2, 3, 4, 5] * 10),
        ([0, 1, 2, 3, 4], [1, 2, 3, 4, 5]),
        ([0, 1, 2] * 10, [1, 1, 2] * 10),
    ],
    ids=["lenient words", "unused label", "lenient scores", "few items", "unused score"],
)
def test_raters_who_use_different_parts_of_one_scale_pass(a, b):
    expected = naive.alpha(list(zip(a, b, strict=True)), "nominal")
    assert compute_alpha(np.transpose([a, b]), "wide") == pytest.approx(expected)


def test_declared_scale_settles_the_question():
    table = np.array([[0, 1], [1, 2]] * 10)
    expected = naive.alpha(table.tolist(), "nominal")
    assert compute_alpha(table, "wide", categories=[0, 1, 2]) == pytest.approx(expected)
