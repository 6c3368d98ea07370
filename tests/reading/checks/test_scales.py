import shlex

import pytest

import fastkappa as fk
from tests import naive
from tests.reading.helpers import expect_failed_check, read_labels

pytestmark = pytest.mark.usefixtures("either_size")

LIKERT = [1, 2, 3, 4, 5] * 15


@pytest.mark.parametrize("convert", [int, float, str])
@pytest.mark.parametrize("codes", [[-99], [99], [999], [-9], [9], [-1], [-999, 98, 99]])
def test_missing_code_outside_a_short_scale_raises(codes, convert):
    values = list(map(convert, LIKERT + codes))
    with expect_failed_check("missing_code", "from 1 to 5") as raised:
        read_labels(values)
    assert f"missing={codes}" in str(raised.value)
    assert read_labels(values, missing=codes) == ([1, 2, 3, 4, 5], 75)
    assert read_labels(values, categories=sorted({*LIKERT, *codes}))[1] == len(values)


def test_missing_code_among_words_raises():
    with expect_failed_check("missing_code", r"missing=\[-99\]"):
        read_labels(["yes", "no", "-99"])
    assert read_labels(["yes", "no", "-99"], missing=[-99]) == (["no", "yes"], 2)
    assert read_labels(["a", "b", "c", "98", "12", "99"])[1] == 6


def test_missing_code_among_continuous_scores_raises():
    with expect_failed_check("missing_code", "-99"):
        read_labels([0.1, 37.5, 99, 82.25, 64, 12, 51.5, -99])


@pytest.mark.parametrize(
    "values",
    [
        [-1, 0, 1] * 30,
        [-1, 1] * 30,
        [*range(1, 10)] * 20,
        [1, 2, 3, 4, 5, 9] * 2,
        [3, 20, 45, 70, 88, 97, 98, 99] * 2,
        [-99, -60, -3, 0, 40, 99] * 2,
        [1, 2, 99],
    ],
)
def test_scale_that_includes_a_conventional_code_passes(values):
    assert read_labels(values) == (sorted(set(values)), len(values))


def test_counts_and_weights_may_be_99():
    counts = {"yes": ["1", "2", "3", "99"] * 3, "no": ["2", "1", "0", "0"] * 3}
    assert fk.Ratings.from_counts(counts).n_ratings == 3 * 108


@pytest.mark.parametrize(
    "template",
    ['[{{"x": {}, "y": 2}}]', "[{}, 20, 40, 30]", "({}, 5)", "{{'start': {}}}", "['a', 'b{}']"],
)
def test_structures_stored_as_text_raise(template):
    with expect_failed_check("structured_label"):
        read_labels([template.format(index) for index in range(3)])


def test_list_that_was_split_with_its_brackets_raises():
    with expect_failed_check("structured_label"):
        read_labels([['["a"', '"b"]'], ['["b"]']])


@pytest.mark.parametrize(
    "labels", [["(0, 10]", "[0, 0]"], ["(none)", "[other]"], ["(a, b) both", "a", "b"]]
)
def test_bins_and_bracketed_words_are_labels(labels):
    assert read_labels(labels) == (labels, len(labels))


@pytest.mark.parametrize(
    "template",
    [
        "the answer misses point {}",
        "{} 20 40 30",
        "{}-80",
        "x={},15",
        "这个回答没有提到第{}个重点内容",
    ],
)
def test_free_text_and_coordinates_raise(template):
    with expect_failed_check("free_text", "20 of its 24 ratings"):
        read_labels([template.format(index) for index in range(20)] + ["none"] * 4)


def test_many_short_classes_and_long_recurring_classes_pass():
    assert read_labels([f"species {index}" for index in range(50)])[1] == 50
    assert read_labels([f"asks about the topic {index}" for index in range(50)] * 2)[1] == 100


def test_codes_that_are_equal_as_numbers_raise():
    codes = ["1.1", "1.10", "1.2"]
    with expect_failed_check("dotted_codes", "'1.1', '1.10'"):
        read_labels(codes)
    assert read_labels(codes, categories=codes) == (codes, 3)


@pytest.mark.parametrize(
    "texts", [["2", "2.0", "3"], ["2.5", "2.50", "3"], ["1.1", "1.10", "1.05"]]
)
def test_numbers_with_trailing_zeros_merge(texts):
    assert read_labels(texts) == (sorted(set(map(float, texts))), 3)


@pytest.mark.parametrize(
    "labels",
    [
        [0, 5, 10, 15, 77],
        [0, 10, 20, 99],
        ["[[A]]", "[[B]]", "[[A>B]]"],
        ["(yes, often)", "(no, never)"],
    ],
)
def test_labels_that_only_resemble_codes_or_lists_are_read(labels):
    assert read_labels(labels * 10) == (sorted(labels), 10 * len(labels))


@pytest.mark.parametrize("labels", [["[A] [B]", "[B] [A]"], ["['a' 'b']", "['b' 'a']"]])
def test_list_without_commas_raises(labels):
    with expect_failed_check("structured_label"):
        read_labels(labels)


@pytest.mark.parametrize("separator", [",", "; ", "|"])
def test_set_in_two_orders_raises_until_it_is_split(separator):
    rows = [[separator.join("ab"), separator.join("ba")], ["a", "a"], ["b", "b"]]
    with expect_failed_check("structured_label", "label_separator="):
        fk.percent_agreement(rows)
    assert fk.percent_agreement(rows, label_separator=separator.strip(), ci=None).value == 1


def test_rankings_are_labels():
    assert read_labels(["a,b,c", "b,a,c", "c,a,b", "none"])[1] == 4


@pytest.mark.parametrize(
    "template",
    [
        *("{}%", "{} mm", "${}", "{} €", "{}°C", "{} mg/dL", "{} cm2", "{} kg/m2", "{}/100"),
        *("{} per cent", "{} millimeters", '{}"', "USD {}", "R$ {}", "₹{}"),
    ],
)
def test_numbers_with_a_unit_need_a_label_pattern(template):
    scores = {"a": [n + 0.5 for n in range(20)], "b": [n + n % 3 for n in range(20)]}
    texts = {rater: list(map(template.format, values)) for rater, values in scores.items()}
    with expect_failed_check("number_with_unit", "label_pattern=") as raised:
        fk.Ratings.from_wide(texts, raters=["a", "b"])
    pattern = shlex.split(raised.value.format("command_line").partition("--label-pattern")[2])[0]
    ratings = fk.Ratings.from_wide(texts, raters=["a", "b"], label_pattern=pattern[:-1])
    expected = naive.alpha(list(zip(*scores.values(), strict=True)), "interval")
    value = fk.krippendorff_alpha(ratings, level="interval", ci=None).value
    assert value == pytest.approx(expected)


@pytest.mark.parametrize(
    "labels",
    [
        ["25%", "50%", "75%"],
        [f"{number}{letter}" for number in range(8) for letter in "abc"],
        [f"C{number}" for number in range(20)],
        [f"{year}s" for year in range(1890, 2030, 10)],
        [f"{hour}h" for hour in range(24)],
        [f"{hour} {half}" for hour in range(1, 13) for half in ("AM", "PM")],
        [f"{hour:02}:{minute}" for hour in range(8, 18) for minute in ("00", "30")],
        [f"{month}月" for month in range(1, 13)],
        [f"1:{2**power * 10}" for power in range(8)],
        [f"{number}th" for number in range(4, 21)],
    ],
)
def test_classes_with_digits_are_not_numbers_with_a_unit(labels):
    assert len(fk.Ratings.from_wide({"a": labels, "b": labels}).categories) == len(labels)


@pytest.mark.parametrize(
    "template",
    [
        *("{0}:{1:02}", "{0:02}:{1:02}.5", "0:{0:02}:{1:02}", "0 days 00:{0:02}:{1:02}"),
        *("{0}m {1}s", "{0}h{1}min", "PT{0}M{1}S", "{0}'{1}\""),
    ],
)
def test_durations_are_not_nominal_labels(template):
    seconds = {"a": [45, 70, 130, 61, 200], "b": [47, 70, 125, 59, 210]}
    texts = {r: [template.format(*divmod(s, 60)) for s in values] for r, values in seconds.items()}
    with expect_failed_check("number_with_unit", "such as seconds"):
        fk.Ratings.from_wide(texts, raters=["a", "b"])
    classes = sorted({*texts["a"], *texts["b"]})
    assert fk.percent_agreement(texts, categories=classes).value == pytest.approx(0.2)


def test_ids_are_not_labels():
    ids = [f"a{index:x}" for index in range(120)]
    with expect_failed_check("free_text", "120 of its 120 ratings"):
        fk.Ratings.from_wide({"a": ids[:60], "b": ids[60:]}, raters=["a", "b"])
