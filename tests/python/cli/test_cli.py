"""The command line, run as users run it."""

import json
import os
import pty
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import save

COMMAND = [sys.executable, "-m", "featurewell"]
TRAIN = "train data/labels.parquet --service dispatch --output train.parquet"


def run(folder, line, status=0):
    done = subprocess.run([*COMMAND, *line.split()], cwd=folder, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture(scope="module")
def applied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("applied")
    run(folder, "init my-shop")
    run(folder, "-c my-shop apply")
    return folder / "my-shop"


@pytest.fixture
def repo(applied, tmp_path):
    return shutil.copytree(applied, tmp_path / "repo")


def test_train_writes_a_training_set_and_reports_on_it(repo):
    done = run(repo, TRAIN)

    result = pq.read_table(repo / "train.parquet")
    assert result.select([0, 1, 2]).equals(pq.read_table(repo / "data/labels.parquet"))
    assert result["rating"].null_count == 0
    assert "100.0%" in done.stdout
    assert "Wrote 1,000 rows and 6 columns" in done.stdout
    assert done.stderr == ""
    assert "already exists" in run(repo, TRAIN, status=1).stderr
    assert json.loads(run(repo, TRAIN + " --overwrite --json").stdout)["labels"] == 1_000


def test_train_takes_references_ranges_and_partitions(repo):
    features = "--features driver_stats:rating,driver_stats:trips_today"
    run(
        repo,
        f"train --start-date 2020-01-01 {features} --full-feature-names -o out --partition dt=1",
    )

    result = pq.read_table(repo / "out/dt=1/part-0.parquet")
    assert result.shape == (10, 4)
    assert result.column_names[2:] == ["driver_stats__rating", "driver_stats__trips_today"]
    assert "t - 1d" in run(repo, "train data/labels.parquet -f driver_stats --explain").stdout


def test_train_warns_of_a_view_that_matched_nothing(repo):
    save("driver_id,event_timestamp\n1001,2001-01-01\n", repo / "old.csv")

    assert "matched no label" in run(repo, "train old.csv -s dispatch -o out.arrow").stderr


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        (
            "train data/labels.parquet -f driver_stats:ratng -o o.parquet",
            1,
            "Did you mean 'rating'",
        ),
        ("train absent.csv -s dispatch -o o.parquet", 1, "No file or folder matches"),
        ("train data/labels.parquet -o o.parquet", 2, "either --features or --service"),
        ("train data/labels.parquet -s dispatch", 2, "Give --output"),
        ("entities describe drivers", 1, "Did you mean 'driver'"),
        ("-c data apply", 1, "featurewell init"),
        ("init .", 1, "already exists"),
    ],
)
def test_failures_are_one_message_and_an_exit_status(applied, line, status, message):
    assert message in run(applied, line, status).stderr
    assert not (applied / "o.parquet").exists()


@pytest.mark.parametrize(
    ("kind", "name", "detail"),
    [
        ("entities", "driver", "join_key: driver_id"),
        ("data-sources", "driver_stats_source", "path: data/driver_stats.parquet"),
        ("feature-views", "driver_stats", "ttl: 1 day"),
        ("feature-services", "dispatch", "- view: driver_stats"),
        ("features", "driver_stats:acceptance_rate", "dtype: Float32"),
        ("projects", "my_shop", "name: my_shop"),
    ],
)
def test_list_and_describe(applied, kind, name, detail):
    assert run(applied, f"{kind} list").stdout.splitlines()[1].startswith(name)
    assert json.loads(run(applied, f"{kind} list --json").stdout)[0]["name"] == name
    assert detail in run(applied, f"{kind} describe {name}").stdout


def test_apply_follows_the_files_but_keeps_saved_datasets(repo):
    script = (
        "from featurewell import FeatureStore\n"
        "from featurewell.infra.offline_stores.file_source import SavedDatasetFileStorage as File\n"
        "store = FeatureStore('.')\n"
        "job = store.get_historical_features('data/labels.parquet', ['driver_stats:rating'])\n"
        "store.create_saved_dataset(job, 'week1', File('week1.parquet'))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=repo, check=True)
    source = (repo / "features.py").read_text()
    save(source.replace("days=1", "days=2").replace("dispatch =", "#"), repo / "features.py")
    diff = (
        "~ update feature view driver_stats\n    ttl: 1d -> 2d\n- delete feature service dispatch\n"
    )

    assert run(repo, "plan").stdout == diff
    assert run(repo, "apply").stdout == diff + "Applied as revision 3.\n"
    assert run(repo, "apply").stdout == "No changes.\n"
    assert "week1" in run(repo, "saved-datasets list").stdout
    assert run(repo, "revisions").stdout.startswith("Revision 3 by ")

    assert "- delete feature view driver_stats" in run(repo, "teardown").stdout
    assert run(repo, "feature-views list --json").stdout == "[]\n"


def test_a_broken_file_stops_apply_unless_it_is_ignored(repo):
    save("x = 1\nraise RuntimeError('a script')\n", repo / "scripts" / "train.py")
    save("raise RuntimeError('a library')\n", repo / "env" / "lib.py")
    save("", repo / "env" / "pyvenv.cfg")

    assert "scripts/train.py, line 2: RuntimeError: a script" in run(repo, "apply", 1).stderr

    save("# not definitions\nscripts/\n", repo / ".feastignore")
    assert run(repo, "apply").stdout == "No changes.\n"


def test_a_file_hidden_by_another_module_is_not_taken_for_empty(repo):
    (repo / "features.py").rename(repo / "time.py")

    assert "name of another module" in run(repo, "apply", status=1).stderr


def test_help_loads_neither_arrow_nor_the_engine():
    script = "import sys, featurewell.cli; print({'pyarrow', 'rich'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_long_work_shows_progress_on_a_terminal(repo):
    times = pa.array(np.arange(3_000_000), pa.timestamp("s"))
    save(pa.table({"driver_id": pa.repeat(1001, len(times)), "t": times}), repo / "many.parquet")
    reader, terminal = pty.openpty()
    line = "train many.parquet -s dispatch -o out.parquet --memory-limit 1KB"

    shown = b""
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*COMMAND, *line.split()], cwd=repo, stderr=terminal, env=environment
    ) as process:
        os.close(terminal)
        while b"%" not in shown:
            shown += os.read(reader, 4096)
        process.terminate()
    os.close(reader)

    assert b"Joining" in shown or b"Writing" in shown


def test_publish_get_and_rollback(repo):
    get = "get driver_id=1001 driver_id=5 --service dispatch"
    (first,) = json.loads(run(repo, "publish dispatch --json").stdout)
    before = run(repo, get).stdout
    run(repo, "publish driver_stats --as-of 2020-01-01")

    assert (first["view"], first["number"]) == ("driver_stats", 1)
    assert [line.count("(not_found)") for line in before.splitlines()] == [0, 0, 3]
    assert run(repo, get).stdout != before
    run(repo, "rollback dispatch")
    assert run(repo, get).stdout == before
    assert [line.endswith("*") for line in run(repo, "versions dispatch").stdout.splitlines()] == [
        0,
        1,
        0,
    ]
    assert "no version before the active one" in run(repo, "rollback dispatch", status=1).stderr
    assert "failed" in run(repo, "runs").stdout.splitlines()[1]
    assert "make a version of the newest rows" in run(repo, "runs 1").stdout


def test_feasts_commands_to_materialize_and_read(repo):
    get = "get-online-features -e driver_id=1001 -f driver_stats:trips_today"

    run(repo, "materialize 2020-01-01 2020-01-02 -v driver_stats")
    assert json.loads(run(repo, get).stdout) == {"driver_id": [1001], "trips_today": [None]}
    run(repo, "materialize-incremental 2200-01-01T00:00:00")

    assert json.loads(run(repo, get).stdout)["trips_today"] != [None]
    assert "Give START and END" in run(repo, "materialize 2020-01-01", status=2).stderr
