"""Labels from each kind of frame, and results to each kind of place."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from featurewell import Field, errors, join, types
from support import at, labels, save, table, values, view

HISTORY = table("k ts v", (1, at(1), 2**53 + 1), (2, at(1), 7))
LABELS = labels((2, at(2)), (3, at(2)), (1, at(2)))
EXPECTED = [7, None, 2**53 + 1]


def many_labels(count):
    return pa.table({"k": np.arange(count) % 3, "event_timestamp": pa.repeat(at(2), count)})


@pytest.fixture
def job():
    return join(LABELS, [view(HISTORY)])


@pytest.mark.parametrize(
    "convert",
    [
        lambda t: t.to_pandas(),
        lambda t: t.to_pandas().set_index("k"),
        lambda t: t.to_pandas(types_mapper=pd.ArrowDtype),
        pl.from_arrow,
        lambda t: pl.from_arrow(t).lazy(),
        lambda t: t.to_batches()[0],
        lambda t: t.to_reader(),
        lambda t: t.to_pydict(),
    ],
)
def test_labels_and_histories_come_from_any_frame(convert):
    assert values(convert(LABELS), view(convert(HISTORY))) == EXPECTED


def test_pandas_results_keep_the_labels_dtypes_and_never_round_an_integer():
    frame = LABELS.to_pandas().assign(
        kind=pd.Categorical(["b", "a", "b"], ["b", "a"], ordered=True)
    )
    frame.index = [30, 10, 20]
    history = HISTORY.append_column("ids", pa.array([[2**53 + 1, None], []]))

    result = join(frame, [view(history)]).to_df()

    pd.testing.assert_frame_equal(result[frame.columns], frame.reset_index(drop=True))
    assert result["v"].tolist() == [7, pd.NA, 2**53 + 1]
    assert list(result["ids"][2]) == [2**53 + 1, None]


def test_polars_result(job):
    assert job.to_polars()["v"].to_list() == EXPECTED


def test_no_labels_give_no_rows_but_every_column(tmp_path):
    job = join(LABELS.slice(0, 0), [view(HISTORY)])

    assert job.write(tmp_path / "out.parquet") == 0
    for result in (
        job.to_arrow(),
        job.to_batches().read_all(),
        pq.read_table(tmp_path / "out.parquet"),
    ):
        assert (result.num_rows, result.column_names) == (0, ["k", "event_timestamp", "v"])


def test_batches_stream_in_order_across_chunks(tmp_path):
    asked = many_labels(5_000).append_column("n", pa.array(range(5_000)))
    path = save(asked, tmp_path / "labels.parquet", row_group_size=1_500)
    job = join(path, [view(HISTORY)], memory_limit=1)

    batches = list(job.to_batches(max_rows=600))

    assert max(map(len, batches)) <= 600
    assert pa.Table.from_batches(batches).equals(join(asked, [view(HISTORY)]).to_arrow())
    assert job.report.chunks == 5


def test_a_failure_mid_stream_keeps_its_class():
    narrow = view(HISTORY, schema=[Field(name="v", dtype=types.Int32)])

    with pytest.raises(errors.DataError, match="does not fit"):
        join(LABELS, [narrow]).to_batches().read_all()


@pytest.mark.parametrize(
    ("name", "read"),
    [("new/out.parquet", pq.read_table), ("out.arrow", pyarrow.feather.read_table)],
)
def test_a_file_is_written_once_unless_overwriting_is_asked_for(job, tmp_path, name, read):
    assert job.write(tmp_path / name) == 3
    other = join(LABELS.slice(0, 1), [view(HISTORY)])

    with pytest.raises(errors.SavedDatasetLocationAlreadyExists, match="already exists"):
        other.write(tmp_path / name)
    assert read(tmp_path / name).equals(job.to_arrow())

    other.write(tmp_path / name, overwrite=True)
    assert read(tmp_path / name).num_rows == 1
    assert [path.name for path in (tmp_path / name).parent.iterdir()] == [(tmp_path / name).name]


@pytest.mark.parametrize("name", ["out.parquet", "out.arrow"])
def test_categories_that_differ_between_label_files_can_be_written(tmp_path, name):
    for kind in "ab":
        part = LABELS.append_column("kind", pa.array([kind] * 3).dictionary_encode())
        save(part, tmp_path / "labels" / f"{kind}.parquet")

    join(tmp_path / "labels", [view(HISTORY)]).write(tmp_path / name)

    read = pq.read_table if name.endswith("parquet") else pyarrow.feather.read_table
    assert read(tmp_path / name)["kind"].to_pylist() == list("aaabbb")


def test_of_writers_racing_for_one_name_exactly_one_wins(tmp_path):
    job, start = join(many_labels(50_000), [view(HISTORY)]), threading.Barrier(4)

    def write(_):
        start.wait()
        try:
            return job.write(tmp_path / "out.parquet")
        except errors.SavedDatasetLocationAlreadyExists:
            return 0

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(write, range(4))) == [0, 0, 0, 50_000]
    assert [path.name for path in tmp_path.iterdir()] == ["out.parquet"]


def test_a_failure_after_some_chunks_leaves_nothing_and_keeps_the_old_file(tmp_path):
    asked = pa.concat_tables([labels(*[(2, at(2))] * 3_000), LABELS])
    job = join(asked, [view(HISTORY, schema=[Field(name="v", dtype=types.Int32)])], memory_limit=1)
    old = save("old", tmp_path / "old.parquet")

    for attempt in (
        lambda: job.write(tmp_path / "new" / "out.parquet"),
        lambda: job.write(tmp_path / "new", partition={"dt": "1"}),
        lambda: job.write(old, overwrite=True),
    ):
        with pytest.raises(errors.DataError):
            attempt()
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_text() == "old"


def test_a_partition_is_replaced_whole_and_its_neighbours_are_not_touched(job, tmp_path):
    save("stale", tmp_path / "dt=2" / "a%2Fb=x" / "old.parquet")
    job.write(tmp_path, partition={"dt": 1, "a/b": "../y"})
    job.write(tmp_path, partition={"dt": 2, "a/b": "x"})

    files = sorted(
        str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()
    )
    assert files == ["dt=1/a%2Fb=..%2Fy/part-0.parquet", "dt=2/a%2Fb=x/part-0.parquet"]
    assert pq.read_table(tmp_path)["a/b"].to_pylist() == ["../y"] * 3 + ["x"] * 3
    with pytest.raises(errors.SavedDatasetLocationAlreadyExists):
        job.write(tmp_path, partition={"dt": 2, "a/b": "x"}, overwrite=False)


def test_a_column_named_like_the_partition_must_hold_its_value(job, tmp_path):
    with pytest.raises(errors.DataError, match="'k' holds '3', but the partition is '2'"):
        job.write(tmp_path, partition={"k": 2})


def test_outputs_that_cannot_be_written_say_why(job, tmp_path):
    with pytest.raises(errors.ArgumentError, match=r"Parquet or Arrow, not as '.csv'"):
        job.write(tmp_path / "out.csv")
    with pytest.raises(errors.OutputError, match="not a file"):
        job.write(tmp_path, overwrite=True)
    with pytest.raises(errors.OutputError, match=r"Cannot write.*Not a directory"):
        job.write(save("", tmp_path / "file") / "out.parquet")


def run_script(script, *arguments):
    prelude = (
        "import sys, numpy as np, pyarrow as pa; from support import *\n"
        "n = 300_000; keys = np.arange(n); times = pa.array(keys, pa.timestamp('s'))\n"
        "history = view(pa.table({'k': keys, 'ts': times, 'v': np.random.rand(n)}))\n"
        "asked = pa.table({'k': keys, 'event_timestamp': times})\n"
    )
    return subprocess.Popen(
        [sys.executable, "-c", prelude + script, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def test_a_full_disk_is_an_error_that_leaves_nothing(tmp_path):
    script = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))\n"
        "join(asked, [history]).write(sys.argv[1])"
    )

    output, _ = run_script(script, tmp_path / "out.parquet").communicate(timeout=60)

    assert "OutputError: Cannot write" in output
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c_stops_the_engine_and_leaves_nothing(tmp_path):
    script = (
        "views = [history.with_name(f'v{i}') for i in range(300)]\n"
        "join(asked, views, full_feature_names=True, memory_limit=1).write(sys.argv[1])"
    )
    process = run_script(script, tmp_path / "out.parquet")
    while process.poll() is None and not list(tmp_path.iterdir()):
        threading.Event().wait(0.01)

    process.send_signal(signal.SIGINT)

    assert "KeyboardInterrupt" in process.communicate(timeout=20)[0]
    assert list(tmp_path.iterdir()) == []


def test_labels_and_history_larger_than_the_memory_limit_stay_within_it(tmp_path):
    rows = 3_000_000
    keys = np.random.default_rng(0).permutation(rows)
    times = pa.array(keys, pa.timestamp("ms"))
    save(pa.table({"k": keys, "ts": times, "v": keys, "w": keys * 0.5}), tmp_path / "h.parquet")
    save(pa.table({"k": keys[::-1], "event_timestamp": times[::-1]}), tmp_path / "labels.parquet")
    script = (
        "import os; os.chdir(sys.argv[1])\n"
        "def peak(): return int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])\n"
        "before = peak()\n"
        "join('labels.parquet', [view('h.parquet')], memory_limit='40MB', threads=2)"
        ".write('out.arrow')\n"
        "print(peak() - before)"
    )

    added_kilobytes = int(run_script(script, tmp_path).communicate(timeout=120)[0])

    result = pyarrow.feather.read_table(tmp_path / "out.arrow")
    assert result["v"].equals(pa.chunked_array([keys[::-1]]))
    # The result is 96 MB. Beyond the limit come only the pages of code that first run now.
    assert added_kilobytes < 60_000


def test_the_engine_works_in_a_forked_child():
    script = (
        "import os; first = join(asked, [history]).to_arrow()\n"
        "if (child := os.fork()) == 0:\n"
        "    os._exit(not join(asked, [history]).to_arrow().equals(first))\n"
        "print('status', os.waitpid(child, 0)[1])"
    )

    assert "status 0" in run_script(script).communicate(timeout=60)[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"memory_limit": "lots"}, "memory_limit is 'lots'"),
        ({"memory_limit": 0}, "positive size"),
        ({"threads": 0}, "threads is 0"),
        ({"memory": "1GB"}, "Unknown keyword 'memory'"),
        ({"start_date": at(0)}, "either the labels, or start_date"),
        ({"labels": [1, 2]}, "must be a pandas, Polars or Arrow table"),
        ({"labels": None, "start_date": at(2), "end_date": at(1)}, "is after end_date"),
        ({"labels": None, "end_date": "soon"}, "'soon' is not a time"),
        ({"features": []}, "No features"),
        ({"features": ["view:v"]}, "no registry"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(errors.ArgumentError, match=message):
        join(**{"labels": LABELS, "features": [view(HISTORY)]} | arguments)
