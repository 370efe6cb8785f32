"""Workers that are killed at any moment, over events that have no ids to show a repeat."""

import json
import random
import time
from contextlib import ExitStack

import pytest

from featurewell import KafkaSink, Pipeline
from hosting import metric
from serving import installed, read
from streaming import IMPATIENT, catch_up, event, letters, served, streamed
from testbed import servers
from testbed.servers import wait_until
from testbed.streams import StreamWorker

KEYS, ROUNDS, LATE = 500, 8, 3


@pytest.mark.parametrize("back_end", ["embedded", "cluster"])
def test_every_event_counts_once_and_every_late_one_is_replayed_once(
    open_repository, kafka, back_end
):
    rng = random.Random(back_end)
    with ExitStack() as running:
        settings, strategy = {}, "range"
        if back_end == "cluster":
            with installed():
                settings["online_store"] = running.enter_context(servers.redis_cluster())[0]
            strategy = "cooperative-sticky"
        store, out = open_repository(**settings), kafka.topic()
        source = streamed(
            store,
            kafka,
            partitions=4,
            settings=IMPATIENT | {"partition.assignment.strategy": strategy},
        )
        store.apply(Pipeline("view", sink=KafkaSink(out)))
        workers = [running.enter_context(StreamWorker(store.repo_path)) for _ in range(2)]

        for hour in range(10, 10 + ROUNDS):
            victim = rng.choice(workers)
            wait_until(lambda own=victim: metric(own, "stream_pipeline_up") == 2, "its partitions")
            timely = [event(hour / 100 + 10, k=k) for k in range(KEYS)] * 20
            kafka.send(source.topic, timely + [event(1, k=0)] * LATE)
            time.sleep(rng.choice([0, 0.005, 0.02]))
            victim.kill()
            victim.start()
        catch_up(store)

        assert served(store, range(KEYS)) == [20 * ROUNDS] * KEYS
        assert len({letter["id"] for letter in letters(store)}) == LATE * ROUNDS
        assert store.replay_dead_letters().archived == LATE * ROUNDS
        assert served(store, [0]) == [(20 + LATE) * ROUNDS]

    documents = [json.loads(message.value()) for message in kafka.messages(out)]
    newest = {each["k"]: each["n"] for each in sorted(documents, key=lambda d: d["_computed_at"])}
    assert newest == dict.fromkeys(range(KEYS), 20 * ROUNDS) | {0: (20 + LATE) * ROUNDS}


def test_a_running_worker_follows_a_topic_that_is_made_anew_and_a_job_that_is_renamed(store, kafka):
    source = streamed(
        store, kafka, settings=IMPATIENT | {"topic.metadata.refresh.interval.ms": 500}
    )
    with StreamWorker(store.repo_path) as worker:
        kafka.send(source.topic, [event(1, v=v) for v in range(3)])
        catch_up(store)
        store.apply(Pipeline("view", group="ranking"))
        wait_until(lambda: metric(worker, "stream_pipeline_up", job="ranking"), "the new name")
        assert len(worker.events("assigned")) == 1

        kafka.delete(source.topic)
        kafka.send(kafka.topic(name=source.topic), [event(2), event(2)])

        wait_until(lambda: read(store, [1], "view:n") == [5], "the new events")
    assert served(store) == [5]
