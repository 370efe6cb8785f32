"""Finding files, and reading many as one."""

import polars as pl
import pyarrow as pa
import pyarrow.feather
import pytest

from featurewell import Field, errors, join, types
from support import at, labels, save, table, values, view

ASKED = labels((1, at(5)))


def row(value, hour=1):
    return table("k ts v", (1, at(hour), value))


def test_ties_go_to_the_last_file_in_path_order(tmp_path):
    for name in ("b/a", "a/z", "a"):
        save(row(name), tmp_path / f"{name}.parquet")

    assert values(ASKED, view(tmp_path)) == ["b/a"]


def test_bookkeeping_files_are_left_out(tmp_path):
    save(row("data"), tmp_path / "000000_0")
    for name in ("_SUCCESS", ".a.parquet.crc", "_temporary/0/z.parquet"):
        save("junk", tmp_path / name)

    assert values(ASKED, view(tmp_path)) == ["data"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("*.parquet", "top"), ("a/**/*.parquet", "deep"), ("?/[m]id.parquet", "mid"), ("x[1]", "odd")],
)
def test_globs(tmp_path, pattern, expected):
    for hour, path in enumerate(["top", "a/mid", "a/b/c/deep", "x[1]/odd"]):
        save(row(path.split("/")[-1], hour), tmp_path / f"{path}.parquet")
    save("notes", tmp_path / "a" / "README.md")

    assert values(ASKED, view(tmp_path / pattern)) == [expected]


@pytest.mark.parametrize("pattern", ["", "*/*/*.parquet"])
def test_hive_partitions_are_keys_times_and_features(tmp_path, pattern):
    root = tmp_path / "above=1"
    for key, region in (("007", "a%20b"), ("8", "__HIVE_DEFAULT_PARTITION__")):
        save(table("ts n", (at(1), 1)), root / f"k={key}" / f"v={region}" / "0.parquet")

    result = join(labels(("007", at(1)), ("7", at(1)), ("8", at(1))), [view(root / pattern)])

    assert result.to_arrow().select([2, 3]).to_pydict() == {
        "n": [1, None, 1],
        "v": ["a b", None, None],
    }


def test_files_may_differ_in_format_width_unit_and_columns(tmp_path):
    old = row(7).cast(pa.schema({"k": pa.int32(), "ts": pa.timestamp("ms"), "v": pa.int16()}))
    save(old, tmp_path / "0.parquet")
    pyarrow.feather.write_feather(table("w v ts k", ("new", 2**40, at(2), 1)), tmp_path / "1.arrow")
    save("k,ts,v\n1,2026-01-01T03:00:00Z,9\n", tmp_path / "2.csv")

    result = join(labels((1, at(1)), (1, at(2)), (1, at(3))), [view(tmp_path)]).to_arrow()

    assert result.select([2, 3]).to_pydict() == {"v": [7, 2**40, 9], "w": [None, "new", None]}


def test_arrow_files_as_polars_writes_them(tmp_path):
    history = pl.from_arrow(table("k ts v", *((k, at(1), k * 20) for k in "abc")))
    history.with_columns(pl.col("k").cast(pl.Categorical)).write_ipc(tmp_path / "h.arrow")
    pl.from_arrow(labels(("c", at(1)), ("a", at(1)))).write_ipc(tmp_path / "labels.arrow")

    job = join(tmp_path / "labels.arrow", [view(tmp_path / "h.arrow")])

    assert job.to_df()["v"].tolist() == ["c" * 20, "a" * 20]
    assert job.write(tmp_path / "out.parquet") == 2


def test_an_arrow_stream_file(tmp_path):
    history = row("a").set_column(2, "v", pa.array(["a"]).dictionary_encode())
    with pa.ipc.new_stream(str(tmp_path / "h.arrows"), history.schema) as writer:
        writer.write_table(history)

    assert values(ASKED, view(tmp_path), memory_limit=1) == ["a"]


def test_a_conflict_between_files_harms_only_the_column_it_is_in(tmp_path):
    save(row(1).append_column("x", pa.array([1])), tmp_path / "0.parquet")
    save(row(2).append_column("x", pa.array([[1]])), tmp_path / "1.parquet")

    assert values(ASKED, view(tmp_path, schema=[Field(name="v", dtype=types.Int64)])) == [2]
    with pytest.raises(errors.SchemaError, match=r"'x' differs in '.*1\.parquet'.*list.*int64"):
        join(ASKED, [view(tmp_path)])


def test_a_file_without_the_key_is_named(tmp_path):
    save(row(1), tmp_path / "0.parquet")
    save(row(2).drop_columns("k"), tmp_path / "1.parquet")

    with pytest.raises(errors.SchemaError, match=r"1\.parquet' lacks the column 'k'"):
        join(ASKED, [view(tmp_path)])


def test_a_missing_column_gets_a_suggestion(tmp_path):
    with pytest.raises(errors.SchemaError, match=r"has no column 'tss'. Did you mean 'ts'"):
        join(ASKED, [view(row(1), timestamp_field="tss")])
    with pytest.raises(errors.FeastEntityDFMissingColumnsError, match=r"no column 'k'.*'K'"):
        join(ASKED.rename_columns({"k": "K"}), [view(row(1))])


@pytest.mark.parametrize("name", ["absent.parquet", "*.csv", "no/such/folder", "."])
def test_a_path_without_data_is_named(tmp_path, name):
    with pytest.raises(errors.DataSourceNotFoundException, match=f"'view'.*{tmp_path}"):
        join(ASKED, [view(tmp_path / name)])
    with pytest.raises(errors.DataSourceNotFoundException, match=f"The labels.*{tmp_path}"):
        join(tmp_path / name, [view(row(1))])


def test_a_file_of_unknown_format_is_never_skipped_in_silence(tmp_path):
    save("k,ts,v\n1,2026-01-01,a\n", tmp_path / "export.txt")

    with pytest.raises(errors.SourceError, match=r"export\.txt.*set file_format"):
        join(ASKED, [view(tmp_path)])
    assert values(ASKED, view(tmp_path, file_format="csv")) == ["a"]


def test_a_url_is_refused_without_repeating_its_secrets():
    with pytest.raises(errors.SourceError, match="local files") as raised:
        join(ASKED, [view("s3://key:secret@bucket/h.parquet")])

    assert "secret" not in str(raised.value)


def test_a_file_replaced_during_a_job_is_an_error_not_a_mixture(tmp_path):
    job = join(ASKED, [view(save(row("old"), tmp_path / "h.parquet"))])
    save(row("new"), tmp_path / "new").replace(tmp_path / "h.parquet")

    with pytest.raises(errors.SourceError, match="changed since the job was created"):
        job.to_arrow()
