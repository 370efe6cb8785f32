"""The page reader against Arrow's own, over the ways in which Parquet gets written."""

import random
import warnings
from datetime import datetime

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from featurewell import errors, join
from support import at, labels, save, table, values, view

ROWS = 3_000


def wide_history(null_share):
    rng = random.Random(0)

    def maybe(value):
        return None if rng.random() < null_share else value

    def column(draw, dtype):
        # A stretch of nothing but nulls fills whole pages.
        cells = [None if null_share and 500 < i < 900 else maybe(draw()) for i in range(ROWS)]
        return pa.array(cells, dtype)

    def some(draw):
        return lambda: [maybe(draw()) for _ in range(rng.choice([0, 1, 3, 70]))]

    def text():
        return "é" * rng.randrange(12) + str(rng.randrange(2_000))

    return pa.table(
        {
            "k": range(ROWS),
            "ts": [at(0)] * ROWS,
            "flag": column(lambda: rng.random() < 0.5, pa.bool_()),
            "small": column(lambda: rng.randrange(-9, 9), pa.int16()),
            "big": column(lambda: rng.getrandbits(62), pa.int64()),
            "real": column(rng.random, pa.float64()),
            "text": column(text, pa.string()),
            "reals": column(some(rng.random), pa.list_(pa.float32())),
            "texts": column(some(text), pa.list_(pa.string())),
        }
    )


def with_pyarrow(**options):
    small = {"data_page_size": 256, "write_batch_size": 50, "row_group_size": 1_100}
    return lambda history, path: pq.write_table(history, path, **small | options)


WRITERS = {
    "v1": with_pyarrow(data_page_version="1.0", version="1.0", write_page_index=False),
    "v2": with_pyarrow(data_page_version="2.0", compression="zstd", write_page_checksum=True),
    "plain": with_pyarrow(use_dictionary=False, compression="none", data_page_version="1.0"),
    "dictionary-overflow": with_pyarrow(dictionary_pagesize_limit=512),
    "delta": with_pyarrow(
        use_dictionary=False,
        column_encoding={
            "big": "DELTA_BINARY_PACKED",
            "real": "BYTE_STREAM_SPLIT",
            "text": "DELTA_BYTE_ARRAY",
            "texts.list.element": "DELTA_LENGTH_BYTE_ARRAY",
        },
    ),
    "polars": lambda history, path: pl.from_arrow(history).write_parquet(path, data_page_size=500),
    "duckdb": lambda history, path: duckdb.from_arrow(history).write_parquet(str(path)),
}


@pytest.mark.parametrize("null_share", [0, 0.2])
@pytest.mark.parametrize("writer", WRITERS)
def test_chosen_rows_equal_those_that_arrow_reads(writer, null_share, tmp_path):
    path = tmp_path / "h.parquet"
    WRITERS[writer](wide_history(null_share), path)
    stored = pq.read_table(path).drop_columns(["k", "ts"])

    for count in (3, 300, 10 * ROWS):
        keys = np.random.default_rng(count).integers(0, ROWS, count)
        result = join(
            pa.table({"k": keys, "event_timestamp": [at(1)] * count}), [view(path)]
        ).to_arrow()

        result.validate(full=True)
        assert result.select(stored.column_names).equals(stored.take(keys))


def test_columns_that_cannot_be_null(tmp_path):
    element = pa.field("element", pa.float32(), nullable=False)
    history = table("k ts v", (1, at(0), [1.0, 2.0]), (2, at(0), []))
    fields = [*[*history.schema][:2], pa.field("v", pa.list_(element))]
    path = save(
        history.cast(pa.schema(f.with_nullable(False) for f in fields)), tmp_path / "h.parquet"
    )

    assert values(labels((2, at(1)), (3, at(1)), (1, at(1))), view(path)) == [[], None, [1.0, 2.0]]


def test_int96_times_never_wrap_around(tmp_path):
    history = table(
        "k ts v", (1, datetime(2026, 1, 1), "now"), (1, datetime(9999, 12, 31), "never")
    )
    options = {"use_deprecated_int96_timestamps": True}
    with pq.ParquetWriter(tmp_path / "spark.parquet", history.schema, **options) as writer:
        writer.write_table(history)
        writer.add_key_value_metadata({"org.apache.spark.version": "4.0.0"})

    assert values(labels((1, at(1))), view(tmp_path / "spark.parquet")) == ["now"]
    with pytest.raises(errors.SourceError, match=r"9999-12-31.*out of range"):
        values(labels((1, at(1))), view(save(history, tmp_path / "other.parquet", **options)))


@pytest.mark.parametrize("kept", [0, 3, 100, -1])
def test_a_truncated_file_is_named(tmp_path, kept):
    path = save(wide_history(0), tmp_path / "h.parquet")
    save(path.read_bytes()[:kept], path)

    with pytest.raises(errors.SourceError, match=r"Cannot read '.*h\.parquet'.*whole"):
        join(labels((1, at(1))), [view(path)])


def test_a_page_that_fails_its_checksum_is_never_served(tmp_path):
    options = {"compression": "none", "write_page_checksum": True, "write_statistics": False}
    path = save(table("k ts v", (1, at(0), "the value")), tmp_path / "h.parquet", **options)
    save(path.read_bytes().replace(b"the value", b"the valve"), path)

    with pytest.raises(errors.SourceError, match="CRC"):
        values(labels((1, at(1))), view(path))


@pytest.mark.parametrize("writer", ["plain", "v1", "v2", "delta", "arrow"])
def test_damage_anywhere_gives_an_error_or_a_well_formed_result(writer, tmp_path):
    path = tmp_path / "history"
    WRITERS.get(writer, pyarrow.feather.write_feather)(wide_history(0.2).slice(0, 120), path)
    whole, rng, refused = path.read_bytes(), random.Random(1), 0
    asked = labels(*((k, at(1)) for k in range(0, 120, 2)))

    for _ in range(150):
        damaged = bytearray(whole)
        for _ in range(8):
            damaged[rng.randrange(len(whole))] = rng.choice([0, 1, 127, 255])
        try:
            with warnings.catch_warnings(action="ignore"):
                join(asked, [view(save(bytes(damaged), path))]).to_arrow().validate()
        except errors.FeaturewellError:
            refused += 1

    assert refused > 0
