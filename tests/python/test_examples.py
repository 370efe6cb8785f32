"""The examples train models that beat chance, on generated and on real data."""

from examples import flight_delays, online_retail, open_bandit


def test_online_retail_on_generated_orders():
    assert online_retail.main() > 0.65


def test_online_retail_on_real_orders(shared_data):
    assert online_retail.main(str(shared_data / "online_retail/online_retail.parquet")) > 0.65


def test_open_bandit_on_a_generated_log():
    assert open_bandit.main() > 0.65


def test_open_bandit_runs_on_the_real_sample(shared_data, capsys):
    open_bandit.main(str(shared_data / "open_bandit/bts_men.parquet"))

    assert "AUC on the last 3,000 impressions" in capsys.readouterr().out


def test_ignoring_arrival_looks_better_offline_and_does_worse_live():
    looks, does, honest = flight_delays.main().values()

    assert looks > honest > does
