"""Random publishes, rollbacks and pushes, after each of which online reads equal a training set."""

import warnings
from contextlib import suppress
from datetime import timedelta

import pyarrow as pa
import pytest

from featurewell import (
    Entity,
    FeatureService,
    FeatureView,
    Field,
    PushMode,
    TableSource,
    join,
    types,
)
from featurewell.errors import DataError, PublishStoppedError
from serving import add, applied
from support import at
from window_cases import TYPES, WindowCase, is_close

KEYS = ["hot", "warm", "cold", "never"]
SCHEMA = pa.schema(
    {"k": pa.string(), "ts": pa.timestamp("us", "UTC"), "created": pa.timestamp("us", "UTC")}
    | {"id": pa.int64()}
    | TYPES
)
TICK = timedelta(microseconds=1)
STORED = [Field(name="whole", dtype=types.Int16), Field(name="word", dtype=types.String)]


def as_table(events):
    return pa.Table.from_pylist(events, SCHEMA)


class World:
    """Events happen in order. Most are pushed, shuffled and perhaps twice, and most reach the batch
    source some time later. It keeps what each version was made of."""

    def __init__(self, store, seed):
        self.store, self.case = store, WindowCase(seed, label_count=1)
        rng = self.rng = self.case.rng
        self.step = timedelta(microseconds=self.case.step // 1_000)
        self.has_ids = rng.random() < 0.6
        self.lateness = rng.choice([0, 0.5, 3]) * self.step if self.has_ids else timedelta(0)
        self.time, self.count = at(0), 0
        self.unbatched, self.pushes, self.pushed = [], [], {}
        self.batch = self.happen(rng.choice([1, 300]))
        self.versions, self.active = {}, None
        self.source = {"created_timestamp_column": "created", "timestamp_field": "ts"}
        if self.has_ids:
            self.source |= {"event_id_column": "id", "allowed_lateness": self.lateness}
        if self.case.has_filter:
            self.source["where"] = "kept"
        aggregations = rng.sample(self.case.aggregations, rng.choice([1, 3, 22]))
        self.views = {
            "windows": {"aggregations": aggregations},
            "latest": {"schema": STORED, "ttl": rng.choice([0, 1]) * self.step},
        }
        views = [
            applied(store, as_table(self.batch), name=name, **self.source, **options)
            for name, options in self.views.items()
        ]
        self.service = FeatureService(name="all", features=views)
        self.publish()

    def happen(self, count):
        events = []
        for _ in range(count):
            self.time += self.rng.choices([0, 1 / 512, 1 / 16, 1], [20, 60, 19, 1])[0] * self.step
            self.count += 1
            key = self.rng.choices(KEYS, [80, 18, 2, 0])[0]
            # No two have one created time, since a tie that only arrival breaks is exempt.
            created = at(0) + (self.count * 7919 % 100_003) * TICK
            events.append({"k": key, "ts": self.time, "created": created, "id": self.count})
        return [event | self.case.draw_columns() for event in events]

    def push(self):
        events = self.happen(self.rng.choice([1, 10, 150]))
        self.unbatched += events
        events = [event for event in events if self.rng.random() < 0.9]
        if self.has_ids:
            events += self.rng.sample(events, len(events) // 5)
        self.rng.shuffle(events)
        self.pushes += [events[: len(events) // 2], events[len(events) // 2 :]]
        # The others come later, if at all.
        for number in self.rng.choices(range(len(self.pushes))[-5:], k=3):
            with suppress(DataError):
                for name in self.views:
                    self.store.push(
                        f"{name}_push",
                        as_table(self.pushes[number]),
                        to=PushMode.ONLINE_AND_OFFLINE,
                        idempotency_key=str(number),
                    )
                self.pushed |= {event["id"]: event for event in self.pushes[number]}

    def publish(self):
        taken = self.unbatched[: self.rng.randint(0, len(self.unbatched))]
        self.unbatched = self.unbatched[len(taken) :]
        loss = self.rng.choice([0, 0, 0.05])
        kept = [event for event in taken if self.rng.random() >= loss]
        self.batch = self.batch + kept
        for name in self.views:
            add(self.store, as_table(kept), name)
        # Now and then it goes back in time, and needs live events that were freed.
        as_of = self.rng.choice([self.time, self.time, self.rng.choice(self.batch)["ts"]])
        with suppress(PublishStoppedError):
            force = not self.versions or self.rng.random() < 0.5
            self.active = self.store.publish(self.service, as_of=as_of, force=force).number
            self.versions[self.active] = [event for event in self.batch if event["ts"] <= as_of]

    def roll_back(self):
        kept = self.store.versions("windows")
        self.active = self.store.rollback(self.service, self.rng.choice(kept).number).number

    def expected(self, labels):
        batch = self.versions[self.active]
        counts_after = max(event["ts"] for event in batch) - self.lateness
        rows = {
            "windows": batch + [e for e in self.pushed.values() if e["ts"] > counts_after],
            "latest": batch + list(self.pushed.values()),
        }
        views = [
            FeatureView(
                name=name,
                entities=[Entity(name="k")],
                source=TableSource(as_table(rows[name]), **self.source),
                **options,
            )
            for name, options in self.views.items()
        ]
        yield join(labels, views).to_arrow()
        if batch == self.batch:
            yield self.store.get_historical_features(labels, self.service).to_arrow()

    def check(self):
        now = self.time + TICK + self.rng.choice([0, 0, 0.3, 1, 2.5]) * self.step
        online = self.store.get_online_features(self.service, {"k": KEYS}, now=now).to_arrow()
        online.validate(full=True)
        for training in self.expected({"k": KEYS, "event_timestamp": [now] * len(KEYS)}):
            assert online.schema == training.drop_columns("event_timestamp").schema
            for name in online.column_names:
                found, wanted = online[name].to_pylist(), training[name].to_pylist()
                assert is_close(found, wanted, {"rel": 1e-9, "abs": 1e-9}), (name, found, wanted)


def play(store, seed, steps):
    world = World(store, seed)
    with warnings.catch_warnings(action="ignore"):
        for act in world.rng.choices(
            [world.push, world.publish, world.roll_back], [5, 2, 1], k=steps
        ):
            act()
            world.check()


@pytest.mark.parametrize("seed", range(3))
def test_online_equals_training_on_every_back_end(any_store, seed):
    play(any_store, seed, steps=25)


@pytest.mark.parametrize("seed", range(3, 40))
def test_online_equals_training_for_many_definitions(store, seed):
    play(store, seed, steps=20)
