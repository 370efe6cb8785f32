"""Derived features, filters, expression views, keys that are lists or features, and defaults."""

import math
from datetime import timedelta

import pyarrow as pa
import pytest

from featurewell import (
    Aggregation,
    ExpressionView,
    FeatureService,
    Field,
    RequestSource,
    errors,
    join,
    types,
)
from support import DAY, at, labels, table, values, view

ITEMS = view(
    table(
        "item ts price category",
        ("a", at(0), 2.0, 1),
        ("a", at(5), 3.0, 1),
        ("b", at(0), 10.0, 2),
        ("c", at(0), None, 9),
    ),
    ["item"],
    name="items",
    derived={"is_dear": "price > 2.5"},
)
CATEGORIES = view(
    table("category ts tax", (1, at(0), 0.1), (2, at(0), 0.2)), ["category"], name="categories"
)
CLICKS = view(
    table("user ts item", (7, at(1), "a"), (7, at(2), "b"), (7, at(3), "z")),
    ["user"],
    name="clicks",
    aggregations=[Aggregation("item", "last_k", name="recent", k=5)],
)
REQUEST = RequestSource(
    name="request",
    schema=[
        Field(name="cart", dtype=types.Array(types.String)),
        Field(name="counts", dtype=types.Array(types.Int64)),
    ],
)
CART = ExpressionView(
    name="total",
    sources=[ITEMS.with_join_key_map({"item": "cart"}), REQUEST],
    features={"total": "list_dot(counts, price)", "is_big": "total > 20"},
)


@pytest.fixture(params=["join", "registry"])
def features_of(request, store):
    def compute(rows, features, views=(ITEMS, CATEGORIES, CLICKS, CART), **options):
        if request.param == "registry":
            store.apply([*views, *([features] if isinstance(features, FeatureService) else [])])
            if isinstance(features, FeatureService):
                features = store.get_feature_service(features.name)
        make_job = join if request.param == "join" else store.get_historical_features
        result = make_job(rows, features, **options).to_arrow()
        result.validate(full=True)
        return result.drop_columns(rows.column_names).to_pydict()

    return compute


def test_a_cart_total_uses_the_prices_of_its_time(features_of):
    carts = table(
        "cart counts event_timestamp",
        (["a", "b"], [2, 1], at(1)),
        (["a", "b"], [4, 1], at(6)),
        ([], [], at(6)),
        (None, None, at(6)),
        (["a", "unknown"], [1, 1], at(6)),
    )

    assert features_of(carts, [CART]) == {
        "total": [14, 22, 0, None, None],
        "is_big": [False, True, False, None, None],
    }


def test_a_list_of_keys_gives_aligned_lists_also_of_derived_features_and_times(features_of):
    rows = table(
        "item event_timestamp", (["b", None, "a", "b"], at(1)), (None, at(1)), (["a"], None)
    )

    found = features_of(rows, [ITEMS[["is_dear", "price"]]], include_event_timestamps=True)

    assert found["price"] == [[10, None, 2, 10], None, [None]]
    assert found["is_dear"] == [[True, None, False, True], None, [None]]
    assert found["price__ts"][0] == [at(0), None, at(0), at(0)]
    assert found["is_dear__ts"][0] == [None] * 4


def test_other_keys_repeat_beside_a_list_and_lists_must_align():
    pairs = view(table("k item ts v", (1, "a", at(0), 5), (2, "a", at(0), 6)), ["k", "item"])

    assert values(table("k item event_timestamp", (2, ["a", "b"], at(1))), pairs) == [[6, None]]
    assert values(table("k item event_timestamp", ([1, 2], ["a", "a"], at(1))), pairs) == [[5, 6]]
    with pytest.raises(errors.DataError, match="is 1 long and another's is 2 long"):
        values(table("k item event_timestamp", ([1], ["a", "a"], at(1))), pairs)


def test_keys_chain_through_features_and_lists(features_of):
    features = [
        CATEGORIES.with_join_key_map({"category": "seen:category"}),
        ITEMS[["price"]].with_name("seen").with_join_key_map({"item": "clicks:recent"}),
        CLICKS,
    ]

    assert features_of(
        table("user event_timestamp", (7, at(2)), (7, at(9)), (8, at(9))), features
    ) == {
        "tax": [[0.1], [None, 0.2, 0.1], []],
        "price": [[2], [None, 10, 3], []],
        "recent": [["a"], ["z", "b", "a"], []],
    }


def test_a_chained_view_need_not_be_asked_for(store):
    store.apply([ITEMS, CATEGORIES])
    taxes = CATEGORIES.with_join_key_map({"category": "items:category"})

    job = store.get_historical_features(table("item event_timestamp", ("b", at(1))), [taxes])

    assert job.to_arrow().to_pylist() == [{"item": "b", "event_timestamp": at(1), "tax": 0.2}]
    assert "category = items:category" in job.explain()


def test_expression_views_chain_and_pass_on_their_key_maps(features_of):
    gross = ExpressionView(
        name="gross",
        sources=[ITEMS, CATEGORIES.with_join_key_map({"category": "items:category"})],
        features={"price": "price * (1 + tax)", "label": "item || ':' || category"},
    )
    gap = ExpressionView(
        name="gap",
        sources=[gross.with_name("x"), gross.with_name("y").with_join_key_map({"item": "other"})],
        features={"gap": "round(y.price - x.price, 1)", "which": "y.label"},
    )
    rows = table("item other event_timestamp", ("a", "b", at(1)))

    assert features_of(rows, [gap], (ITEMS, CATEGORIES, gross, gap)) == {
        "gap": [9.8],
        "which": ["b:2"],
    }


def test_now_is_the_labels_time_even_for_static_views():
    people = view(
        table("k born", (1, at(0))), timestamp_field="", static=True, derived={"v": "now() - born"}
    )

    assert values(table("k asked", (1, at(0, day=3))), people) == [2 * DAY]


def test_only_what_is_needed_is_read():
    both = ExpressionView(
        name="both", sources=[ITEMS, CLICKS], features={"v": "price", "n": "len(recent)"}
    )

    job = join(table("item event_timestamp", ("a", at(1))), [both[["v"]]])

    assert job.to_arrow()["v"].to_pylist() == [2]
    assert [report.name for report in job.report.views] == ["items"]


def test_defaults_fill_nulls_last(features_of):
    service = FeatureService(
        name="model",
        features=[ITEMS, ITEMS[["price"]].with_name("many").with_join_key_map({"item": "cart"})],
        defaults={"items:price": math.inf, "items:category": 0.0, "many:price": -1},
    )
    rows = table("item cart event_timestamp", ("c", ["c", "a"], at(1)), ("z", [], at(1)))

    assert features_of(rows, service, full_feature_names=True) == {
        "items__price": [math.inf, math.inf],
        "items__category": [9, 0],
        "items__is_dear": [None, None],
        "many__price": [[-1, 2], []],
    }


def test_defaults_of_any_type(features_of):
    columns = {
        "when": [at(0)],
        "tags": [["a"]],
        "m": pa.array([[(1, 2.0)]], pa.map_(pa.int8(), pa.float32())),
    }
    odd = view(pa.table({"k": [1], "ts": [at(0)]} | columns))
    defaults = {"view:when": at(3), "view:tags": [], "view:m": {5: 0.5}}

    found = features_of(
        labels((2, at(1)), (1, at(1))),
        FeatureService(name="s", features=[odd], defaults=defaults),
        [odd],
    )

    assert found == {"when": [at(3), at(0)], "tags": [[], ["a"]], "m": [[(5, 0.5)], [(1, 2.0)]]}


@pytest.mark.parametrize(
    ("defaults", "message"),
    [
        ({"items:prise": 0}, "Did you mean 'items:price'"),
        ({"items:category": 0.5}, "the default 0.5 is not"),
    ],
)
def test_apply_checks_defaults(defaults, message, store):
    with pytest.raises(errors.DefinitionError, match=f"'model'.*{message}"):
        store.apply([ITEMS, FeatureService(name="model", features=[ITEMS], defaults=defaults)])


def test_a_filter_hides_rows_but_not_the_snapshots_they_are_in():
    history = table(
        "k ts v ok", (1, at(0), "old", True), (1, at(1), "new", False), (2, at(0), "x", None)
    )
    wanted = labels((1, at(0)), (1, at(2)), (2, at(2)))

    assert values(wanted, view(history, where="ok")) == ["old", "old", None]
    assert values(wanted, view(history, where="ok", snapshot=True)) == ["old", None, None]
    in_range = join(None, [view(history, where="ok")], start_date=at(0), end_date=at(2)).to_arrow()
    assert in_range["k"].to_pylist() == [1]


def test_cycles_are_errors(store):
    first = ExpressionView(name="first", sources=[ITEMS], features={"a": "price"})
    second = ExpressionView(name="second", sources=[first], features={"b": "a"})
    store.apply([ITEMS, CATEGORIES, first, second])
    ring = [
        ITEMS.with_join_key_map({"item": "categories:tax"}),
        CATEGORIES.with_join_key_map({"category": "items:category"}),
    ]

    with pytest.raises(errors.DefinitionError, match="first -> second -> first"):
        store.apply(ExpressionView(name="first", sources=[second], features={"a": "b"}))
    with pytest.raises(errors.DefinitionError, match="items -> categories -> items"):
        store.apply(FeatureService(name="ring", features=ring))
    with pytest.raises(errors.DefinitionError, match="loop:a -> loop:b -> loop:a"):
        store.apply(ExpressionView(name="loop", sources=[], features={"a": "b + 1", "b": "a + 1"}))


def test_views_that_share_sources_are_planned_once():
    layer = [
        ExpressionView(name=f"{side}0", sources=[ITEMS], features={"v": "price"}) for side in "ab"
    ]
    for depth in range(1, 41):
        formula = {"v": f"a{depth - 1}.v + b{depth - 1}.v"}
        layer = [ExpressionView(name=f"{s}{depth}", sources=layer, features=formula) for s in "ab"]

    assert values(table("item event_timestamp", ("a", at(1))), layer[0]) == [2.0**41]


def test_a_change_is_checked_against_the_views_that_use_it(store):
    doubled = ExpressionView(
        name="doubled", sources=[view(table("k ts v", (1, at(0), 1)))], features={"w": "v * 2"}
    )
    store.apply([*doubled.sources, doubled])
    assert store.get_expression_view("doubled").features == [Field(name="w", dtype=types.Int64)]

    store.apply(view(table("k ts v", (1, at(0), 1.5))))
    assert store.get_expression_view("doubled").features == [Field(name="w", dtype=types.Float64)]
    with pytest.raises(errors.DefinitionError, match=r"'doubled:w'.*\(text, integer\)"):
        store.apply(view(table("k ts v", (1, at(0), "a"))))
    with pytest.raises(errors.FeatureViewNotFoundException, match="'doubled': it uses"):
        store.delete_feature_view("view")


def test_what_the_registry_gives_back_applies_as_no_change(store):
    windows = view(
        table("k ts x", (1, at(0), 1)),
        where="x > 0",
        aggregations=[
            Aggregation("x", "percentile", DAY, q=[0.5], precision=timedelta(hours=1)),
            Aggregation("x", "percentile", name="median", q=0.5, by="x"),
        ],
    )
    store.apply([ITEMS, CART, windows])

    assert not store.apply(store.list_all_feature_views()).changes
    assert store.get_feature_view("view").aggregations[1] == windows.aggregations[1]
    assert store.get_data_source("request") == REQUEST
    assert [each.name for each in store.list_feature_views()] == ["items", "view"]


def test_a_missing_or_unfit_request_column_is_named():
    with pytest.raises(errors.RequestDataNotFoundInEntityDfException, match=r"'counts'.*'total'"):
        join(table("cart event_timestamp", (["a"], at(1))), [CART])
    with pytest.raises(errors.DataError, match=r"request column 'counts'.*1\.5"):
        join(table("cart counts event_timestamp", (["a"], [1.5], at(1))), [CART]).to_arrow()
