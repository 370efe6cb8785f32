"""Short ways to say what tests of the feature server need."""

import json
import subprocess
from datetime import timedelta
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from featurewell import Aggregation, FeatureService, FeatureStore
from serving import applied, installed
from support import at, table
from testbed import servers


def repository(folder, **settings):
    folder.mkdir(exist_ok=True)
    (folder / "feature_store.yaml").write_text(json.dumps({"project": "shop"} | settings))
    return FeatureStore(folder)


def stock(store, online_store=None, **service):
    """Publishes the service "ranker": three items, and the clicks of user 7."""
    items = table(
        "item ts price tags",
        (1, at(1), 9.5, ["a", "b"]),
        (2, at(2), None, []),
        (3, at(3), 20.0, ["c"]),
    )
    clicks = table("user ts", (7, at(1)), (7, at(2)))
    counted = [Aggregation(name="clicks", function="count", time_window=timedelta(days=36_500))]
    views = [
        applied(store, items, ["item"], name="items", online_store=online_store),
        applied(
            store, clicks, ["user"], name="users", aggregations=counted, online_store=online_store
        ),
    ]
    ranker = FeatureService(name="ranker", features=views, **service)
    store.apply(ranker)
    store.publish(ranker)
    return ranker


def rank(server, items, headers=None, **more):
    body = {"feature_service": "ranker", "entities": {"user": [7], "item": items}}
    return server.ask("/get-online-features", body | more, headers)


def error_of(answer):
    """The message, from any of the three forms that errors take."""
    body = answer.json
    if isinstance(body, str):
        return json.loads(body)["message"]
    return body["error"]["message"] if "error" in body else body["detail"][0]["msg"]


def metric(server, name, **labels):
    families = text_string_to_metric_families(server.ask("/metrics").body.decode())
    samples = (sample for family in families for sample in family.samples)
    return sum(
        sample.value
        for sample in samples
        if sample.name == f"featurewell_{name}" and labels.items() <= sample.labels.items()
    )


def in_feast(program, *arguments, folder):
    """Runs one of the programs in server/clients, and gives the JSON that it prints last."""
    with installed():
        python = servers.feast_python()
    script = Path(__file__).parent / "server" / "clients" / program
    command = [python, "-P", script, *map(json.dumps, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


GET = "/feast.serving.ServingService/GetOnlineFeatures"


def over_grpc(server, *calls, certificate=""):
    """Each call is a method and a request, and perhaps metadata."""
    whole = [[*call, {}][:3] for call in calls]
    address = server.grpc_address
    return in_feast("stock_grpc.py", address, whole, str(certificate), folder=server.folder)


def ranking(items):
    def column(numbers):
        return {"val": [{"int64_val": number} for number in numbers]}

    return {"feature_service": "ranker", "entities": {"user": column([7]), "item": column(items)}}
