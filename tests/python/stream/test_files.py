"""JSON Lines as a stream, the dry run, and the command line."""

import json
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from featurewell import Field, types
from featurewell.errors import FeaturewellError
from serving import applied, read
from streaming import archived_files, as_table, event, feed, lines, served, streamed
from support import at, save
from testbed.servers import free_port, wait_until


def command(store, *arguments):
    return [sys.executable, "-m", "featurewell", "-c", store.repo_path, *arguments]


def run(store, *arguments, status=0, **options):
    done = subprocess.run(
        command(store, *arguments), capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == status, done.stderr
    return done.stdout + (done.stderr if status else "")


def test_a_file_goes_on_where_it_was_left_and_one_that_was_replaced_starts_again(store):
    streamed(store)
    file = lines(store.repo_path, [event(1), event(2)])
    store.stream(input_path=file)
    file.write_text(file.read_text() + lines(store.repo_path, [event(3)]).read_text())

    assert [store.stream(input_path=file).messages for _ in range(2)] == [1, 0]
    lines(store.repo_path, [event(4)]).replace(file)
    store.stream(input_path=file)
    assert served(store) == [4]


@pytest.mark.parametrize("kept", [[event(1)], [event(1), event(2.5), event(3)]])
def test_a_file_whose_streamed_lines_have_changed_is_refused(store, kept):
    streamed(store)
    file = lines(store.repo_path, [event(1), event(2)])
    store.stream(input_path=file)
    lines(store.repo_path, kept).replace(file)

    with pytest.raises(FeaturewellError, match="first 2 lines were streamed before"):
        store.stream(input_path=file)
    assert served(store) == [2]


def test_a_file_as_people_save_it_gives_the_clean_result(store):
    streamed(store)
    one, two = (json.dumps(event(hour), default=str) for hour in (1, 2))
    file = save(f"\ufeff{one}\r\n\r\n  \r\n {two} ", store.repo_path / "saved.jsonl")

    assert store.stream(input_path=file).dead_letters == {}
    assert served(store) == [2]


@pytest.mark.parametrize("text", ['{"k": 1}\n'.encode("utf-16"), b'[\n{"k": 1}\n]\n'])
def test_a_file_that_is_not_json_lines_is_refused_whole(store, text):
    streamed(store)

    with pytest.raises(FeaturewellError, match="not JSON Lines"):
        store.stream(input_path=save(text, store.repo_path / "saved.json"))


def test_a_push_source_can_be_streamed_too(store):
    applied(store, as_table([]), schema=[Field(name="v", dtype=types.Float64)])

    feed(store, [event(1, v=4.0)], "view")

    assert read(store, [1]) == [4.0]


def test_standard_input_is_served_as_it_comes_and_its_small_files_are_compacted(store):
    streamed(store)
    with subprocess.Popen(
        command(store, "stream", "--input", "-"), stdin=subprocess.PIPE, text=True
    ) as worker:
        for count in range(1, 151):
            print(json.dumps(event(count), default=str), file=worker.stdin, flush=True)
            wait_until(lambda n=count: read(store, [1], "view:n") == [n], "the event")
            # A training set never sees a file twice, or misses one, while they are being merged.
            assert served(store) == [count]
        wait_until(lambda: len(archived_files(store)) < 40, "compaction")
        worker.stdin.close()

    assert worker.returncode == 0
    (file,) = archived_files(store)
    assert pq.read_table(file)["ts"].to_pylist() == [at(hour) for hour in range(1, 151)]


def test_a_training_set_outlives_the_compaction_of_the_files_that_it_has_opened(store):
    streamed(store)
    feed(store, [event(1)])
    job = store.get_historical_features({"k": [1], "event_timestamp": [at(9)]}, ["view:n"])
    before = archived_files(store)

    feed(store, [event(2)])

    assert not before[0].exists()
    assert job.to_arrow()["n"].to_pylist() == [1]


def test_an_archive_that_has_lost_its_index_is_not_overwritten(store):
    streamed(store)
    feed(store, [event(1)])
    next(store.repo_path.rglob("_index.sqlite")).unlink()

    with pytest.raises(FeaturewellError, match=r"has lost '_index\.sqlite'"):
        feed(store, [event(2)])


def test_a_dry_run_shows_features_and_dead_letters_and_writes_nothing(store):
    streamed(store, batch=[event(0)])
    file = lines(
        store.repo_path, [event(1, v=2), event(2, v=3), "{broken", event(2, k=7), event(3)]
    )
    time.sleep(0.01)

    def state():
        files = (each for each in store.repo_path.rglob("*") if each.name != "lock.mdb")
        return {each: each.stat().st_mtime_ns for each in files}

    before = state()
    tried = store.dry_run(input_path=file, sample=4)
    shown = run(store, "stream", "--dry-run", "--input", file)

    assert tried.features["view"].to_pydict() == {"k": [1, 7], "n": [2, 1], "total": [5.0, 1.0]}
    assert [letter["value"] for letter in tried.dead_letters] == ["{broken"]
    assert "view: 2 keys" in shown
    assert "undecodable" in shown
    assert state() == before


def test_the_commands_report_in_words_and_in_json(store):
    streamed(store)
    text = lines(store.repo_path, [event(9), event(9), event(1)]).read_text()

    assert "1 late, such as" in run(store, "stream", "events", "-i", "-", input=text)
    assert json.loads(run(store, "stream", "replay", "--json"))["archived"] == 1
    assert "take a snapshot" in run(store, "stream", "snapshot")
    assert "restore the live state" in run(store, "stream", "recover", "view")
    run(store, "jobs", "off", "view", "online")
    assert [p["state"] for p in json.loads(run(store, "jobs", "--json"))[0]["pipelines"]] == [
        "on",
        "off",
    ]
    assert "switched off" in run(store, "jobs", "events")
    assert "Did you mean 'online'" in run(store, "jobs", "on", "view", "onlin", status=1)
    assert "kafka_bootstrap_servers" in run(store, "stream", status=1)
    assert "Did you mean 'events'" in run(store, "stream", "evnts", status=1)
    assert "Check the path" in run(store, "stream", "-i", "missing.jsonl", status=1)


def test_the_examples_in_the_manual_run(store):
    docs = Path(__file__).parents[3] / "docs"
    pages = [(docs / name).read_text() for name in ("streaming.md", "pipelines.md")]
    definitions, pipelines = (
        re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0] for page in pages
    )
    (commands,) = re.findall(r"```sh\n(.*?)```", pages[0], re.DOTALL)
    order = {"user_id": 7, "ts": at(1), "order_id": 1, "amount": 2.5}
    save(pa.Table.from_pylist([order]), store.repo_path / "data" / "orders.parquet")
    lines(store.repo_path, [order, order | {"ts": at(2)}]).rename(store.repo_path / "new.jsonl")
    # No test may reach a broker that it has not started.
    save(
        definitions.replace("localhost:9092", f"127.0.0.1:{free_port()}"),
        store.repo_path / "features.py",
    )

    for line in commands.splitlines():
        run(store, *line.partition("#")[0].split()[1:], cwd=store.repo_path)
    save(pipelines, store.repo_path / "sinks.py")
    run(store, "apply")

    found = store.get_online_features(["spending:spent_7d"], {"user_id": [7]}, now=at(3))
    assert found.to_dict()["spent_7d"] == [5.0]
    assert len(store.list_pipelines()) == 2


def test_an_archive_of_a_later_format_is_refused_by_name(store):
    streamed(store)
    feed(store, [event(1)])
    with closing(sqlite3.connect(next(store.repo_path.rglob("_index.sqlite")))) as index:
        index.execute("PRAGMA user_version = 2")

    with pytest.raises(FeaturewellError, match="format version 2"):
        feed(store, [event(2)])


def test_files_of_other_types_are_kept_apart_and_all_count(store):
    streamed(store)
    feed(store, [event(1, note="text")])
    save(
        as_table([]).set_column(4, "note", pa.array([], pa.int64())),
        store.repo_path / "events" / "0000.parquet",
    )

    feed(store, [event(2, note=5)])
    feed(store, [{"k": 1, "ts": "2026-01-01T03:00:00.000000001", "note": 6}])

    assert [pq.read_metadata(file).num_rows for file in archived_files(store)] == [1, 2]
    assert served(store) == [3]
