"""Real training sets against DuckDB's ASOF JOIN, value for value."""

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from examples import flights
from featurewell import join
from support import DAY, view


def assert_same(ours, theirs):
    assert ours.column_names == theirs.column_names
    assert ours.equals(theirs.cast(ours.schema))


def test_the_flights_training_set_equals_duckdbs():
    labels = flights.load_labels()
    connection = duckdb.connect()
    connection.register("labels", labels.assign(position=range(len(labels))))
    fresh = "w.time_hour >= l.event_timestamp - INTERVAL 6 HOURS"
    weather = [
        f"CASE WHEN {fresh} THEN {c} END AS {c}" for c in ("temp", "wind_speed", "precip", "visib")
    ]
    theirs = connection.sql(
        f"""
        SELECT l.* EXCLUDE (position), {", ".join(weather)},
            manufacturer, p.year AS year_built, seats
        FROM labels l
        ASOF LEFT JOIN read_csv($weather, nullstr = 'NA', sample_size = -1) w
            ON l.origin = w.origin AND l.event_timestamp >= w.time_hour + INTERVAL 1 HOUR
        LEFT JOIN read_csv($planes, nullstr = 'NA') p ON l.tailnum = p.tailnum
        ORDER BY position
        """,
        params={name: str(flights.DATA / f"{name}.csv") for name in ("weather", "planes")},
    ).to_arrow_table()

    job = flights.training_set(labels)
    ours = job.to_arrow()

    assert_same(ours, theirs)
    assert ours.num_rows == 336_776
    assert job.report["planes"].labels_skipped == 2_512
    assert job.report["planes"].labels_matched == 336_776 - 2_512 - 50_094


def test_the_demo_prints_its_summary(capsys):
    flights.main()

    assert "336,776 flights" in capsys.readouterr().out


def test_retail_with_float_keys_nulls_and_ties_equals_duckdb(shared_data):
    path = shared_data / "online_retail" / "online_retail.parquet"
    lines = pq.read_table(path, columns=["CustomerID", "InvoiceDate"])
    connection = duckdb.connect()
    connection.register("labels", lines.append_column("position", pa.array(range(len(lines)))))
    theirs = connection.sql(
        """
        WITH last_of_ties AS (
            FROM read_parquet($path, file_row_number = true)
            QUALIFY file_row_number =
                max(file_row_number) OVER (PARTITION BY CustomerID, InvoiceDate)
        )
        SELECT CASE WHEN h.InvoiceDate >= l.InvoiceDate - INTERVAL 720 HOURS
            THEN StockCode END AS StockCode
        FROM labels l ASOF LEFT JOIN last_of_ties h
            ON l.CustomerID = h.CustomerID AND l.InvoiceDate > h.InvoiceDate
        ORDER BY position
        """,
        params={"path": str(path)},
    ).to_arrow_table()
    previous = view(
        path, ["CustomerID"], timestamp_field="InvoiceDate", match="before", ttl=30 * DAY
    )

    ours = join(lines, [previous[["StockCode"]]], memory_limit="40MB").to_arrow()

    assert_same(ours.select(["StockCode"]), theirs)
