"""pandas's periods and intervals are compared with all that tells two of them apart."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import veridelta as v

MONTHS = pd.PeriodIndex(["2026-01", "2026-02", None], freq="M")
# Each has two values that differ, and then a missing one.
COLUMNS = {
    "periods": MONTHS,
    "period categories": pd.Categorical(MONTHS),
    "bins": pd.cut([1, 5, 99], [0, 2, 6]),
    "bins past 2^53": pd.Categorical.from_codes([0, 1, -1], pd.IntervalIndex.from_arrays([0, 0], [2**53, 2**53 + 1])),
    "intervals": pd.IntervalIndex.from_tuples([(0, 0.3), (0, 0.1 + 0.2), None]),
    "spans of time": pd.interval_range(pd.Timestamp("2026", tz="Europe/Oslo"), periods=2).insert(2, None),
}


def frame(values):
    return pd.DataFrame({"id": range(len(values)), "v": values})


def changed(source, target):
    return sorted(v.compare(source, target, key="id").changed["id"])


@pytest.mark.parametrize("library", [lambda table: table, pa.table], ids=["pandas", "Arrow"])
@pytest.mark.parametrize("kind", COLUMNS)
def test_each_value_matches_only_itself(kind, library):
    values = COLUMNS[kind]
    table = library(frame(values))
    assert changed(table, frame(values)) == []
    assert changed(table, frame(values.take([1, 1, 2]))) == [0]
    assert changed(table, frame(values.take([0, 2, 0]))) == [1, 2]
    assert v.compare(library(frame(values[:0])), table, key="id").summary.added_count == 3


@pytest.mark.parametrize("kind", ["periods", "intervals", "spans of time"])
def test_a_frame_matches_its_own_file_and_its_polars_frame(kind):
    table = frame(COLUMNS[kind])
    table.to_parquet("own.parquet")
    assert changed(table, "own.parquet") == []
    assert changed(table, pl.DataFrame(pa.table(table))) == []


def test_the_frequency_and_the_closed_end_count():
    months, days = (frame(pd.PeriodIndex.from_ordinals([1, 2], freq=freq)) for freq in "MD")
    assert changed(months, days) == changed(months, frame([1, 2])) == [0, 1]
    right, left = (frame(pd.cut([1, 5], [0, 2, 6], right=is_right)) for is_right in (True, False))
    assert changed(right, left) == [0, 1]


def test_a_period_can_be_the_key():
    old = pd.DataFrame({"total": [1, 2]}, index=MONTHS[:2].rename("month"))
    assert v.compare(old, old.assign(total=[1, 3]), key="month").summary.changed_count == 1
