"""What the first format of the archive, snapshots and dead letters holds must open for ever."""

import shutil
from pathlib import Path

from hosting import repository
from serving import read
from streaming import event, served, topic_source, view_of


def test_the_first_format_is_trained_on_recovered_and_replayed(tmp_path):
    store = repository(tmp_path)
    store.apply(view_of(topic_source(store, batch=[event(0)])))
    archive = next(tmp_path.rglob("registry.sqlite")).parent / "archive" / "shop"
    shutil.copytree(Path(__file__).parent / "format_1", archive)

    run = store.recover()

    assert run.counts == {"from_snapshots": 3, "from_the_archive": 1}
    assert read(store, [1, 2], "view:total") == [8.0, None]
    assert store.replay_dead_letters().archived == 1
    assert served(store, feature="view:total") == [24.0]
