from tests.reading.checks.simulation import (
    count_false_alarms,
    count_false_alarms_with_metadata,
    count_misses,
)


def test_valid_tables_of_many_shapes_pass():
    # In a table of 4 or 6 items, a rater may share none of 300 classes with the others.
    alarms = count_false_alarms(150)
    assert [key for key in alarms if key[1] != "many classes" or key[3][0] > 6] == []


def test_mistakes_are_refused():
    assert count_misses(15) == {}


def test_valid_tables_with_metadata_pass():
    assert count_false_alarms_with_metadata(100) == {}
