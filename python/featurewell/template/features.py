"""Feature definitions. After a change, run `featurewell plan` and `featurewell apply`."""

from datetime import timedelta

from featurewell import Entity, FeatureService, FeatureView, Field, FileSource
from featurewell.types import Float32, Int64

driver = Entity(name="driver", join_keys=["driver_id"])

driver_stats = FeatureView(
    name="driver_stats",
    entities=[driver],
    source=FileSource(
        name="driver_stats_source",
        path="data/driver_stats.parquet",
        timestamp_field="event_timestamp",
    ),
    # Leave the schema out to take every other column of the source.
    schema=[
        Field(name="acceptance_rate", dtype=Float32),
        Field(name="rating", dtype=Float32),
        Field(name="trips_today", dtype=Int64),
    ],
    ttl=timedelta(days=1),
)

dispatch = FeatureService(name="dispatch", features=[driver_stats])
