"""feature_store.yaml."""

import pytest

from featurewell import Entity, FeatureStore, errors
from support import save


def open_with(tmp_path, text):
    save(text, tmp_path / "feature_store.yaml")
    return FeatureStore(tmp_path)


def test_feasts_settings_are_read_as_they_are(tmp_path):
    store = open_with(
        tmp_path,
        "\ufeffproject: shop\r\nprovider: local\r\nentity_key_serialization_version: 3\r\n"
        "registry: {registry_type: sql, path: 'sqlite:///state/r.db', cache_ttl_seconds: 60}\r\n"
        "offline_store: {type: duckdb}\r\nauth: {type: no_auth}\r\n"
        "online_store: {type: redis, connection_string: 'localhost:6379'}\r\n",
    )
    store.apply(Entity(name="a"))

    assert (store.project, store.config.entity_key_serialization_version) == ("shop", 3)
    assert (tmp_path / "state/r.db.featurewell/registry.sqlite").exists()


def test_environment_values_stay_text(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "a: b\n#${c}")

    store = open_with(
        tmp_path, "project: p\nonline_store:\n  type: postgres\n  password: x${SECRET}$NO"
    )

    assert store.config.online_store["password"] == "xa: b\n#${c}$NO"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("project: p\nregistri: r.db", "unknown key 'registri'. Did you mean 'registry'"),
        ("project: p\nonline_store: {pth: x}", "'pth' under online_store. Did you mean 'path'"),
        ("project: p\nonline_store: {type: reddis}", "Did you mean 'redis'"),
        (
            "project: p\noffline_store: {type: bigquery}",
            "'bigquery' under offline_store is not supported",
        ),
        ("project: p\nregistry: postgresql://u:secret@h/db", "must be a local path"),
        ("project: p\nproject: q", "'project' appears twice"),
        ("project: ../p", "Use letters and digits"),
        ("project: ${FEATUREWELL_UNSET}", "FEATUREWELL_UNSET is not set"),
        ("registry: r.db", "the project has no name"),
        ("", "expected 'key: value' lines"),
        ("project: p\nregistry: [r.db", "line"),
        ("project: p\nflags: &a [*a, *a]", "alias that repeats itself"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(errors.ConfigError, match=rf"feature_store\.yaml: .*{message}") as raised:
        open_with(tmp_path, text)

    assert "secret" not in str(raised.value)


def test_a_missing_file_says_how_to_make_one(tmp_path):
    with pytest.raises(errors.ConfigError, match="featurewell init"):
        FeatureStore(tmp_path)
