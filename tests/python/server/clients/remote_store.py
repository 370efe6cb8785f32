"""Uses a server through Feast's own remote online store: remote_store.py URL FOLDER."""

import json
import sys
from datetime import UTC, datetime

import feast
import pandas as pd
from feast import errors, types

url, folder = map(json.loads, sys.argv[1:])
config = {"online_store": {"type": "remote", "path": url}, "entity_key_serialization_version": 3}
store = feast.FeatureStore(config=feast.RepoConfig(project="shop", registry="feast.db", **config))
item = feast.Entity(name="item", value_type=feast.ValueType.INT64)
kinds = {
    "price": types.Float64,
    "tags": types.Array(types.String),
    "seen": types.UnixTimestamp,
    "size": types.Struct({"width": types.Int64}),
    "vector": types.Array(types.Float32),
}
source = feast.FileSource(path=f"{folder}/goods", timestamp_field="ts")
view = feast.FeatureView(
    name="goods",
    entities=[item],
    source=feast.PushSource(name="goods_push", batch_source=source),
    schema=[
        feast.Field(name=name, dtype=dtype, vector_index=name == "vector", vector_length=2)
        for name, dtype in kinds.items()
    ],
)
service = feast.FeatureService(name="shelf", features=[view])
store.apply([item, view, service])

new = {
    "item": [4],
    "ts": [datetime(2026, 1, 2, tzinfo=UTC)],
    "price": [4.0],
    "tags": [["new"]],
    "seen": [datetime(2026, 1, 1, 12, tzinfo=UTC)],
    "size": [{"width": 40}],
    "vector": [[0.0, 1.0]],
}
store.push("goods_push", pd.DataFrame(new))
rows = [{"item": key} for key in (1, 4, 99)]
found = {
    "service": store.get_online_features(service, rows).to_dict(),
    "full": store.get_online_features(["goods:price"], rows, full_feature_names=True).to_dict(True),
    "nearest": store.retrieve_online_documents_v2(
        ["goods:price", "goods:vector"], top_k=1, query=[0.0, 0.9]
    ).to_dict()["price"],
}
try:
    store.get_online_features(["nothing:price"], rows)
except errors.FeatureViewNotFoundException as error:
    found["error"] = str(error)
print(json.dumps(found))
