import json
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from malsieve.core.errors import MalsieveError
from malsieve.features.ember.layout import NAMES
from malsieve.lab.data.dataset import Dataset
from malsieve.lab.replay import run as replaying
from malsieve.lab.replay.run import Terms, replay
from malsieve.lab.replay.strategies import STRATEGIES
from malsieve.lab.replay.strategies.fast_furious import FastFurious
from malsieve.lab.replay.strategy import Prediction, Setup, Strategy
from malsieve.lab.shift import shift_between
from malsieve.learn.table import Table
from tests.drifting import history

DATA = history()
TERMS = Terms("2020-02", budget=20)
SETUP = Setup("linear")


@cache
def replayed(name):
    return replay(DATA, name, TERMS, SETUP)


@pytest.mark.parametrize("name", STRATEGIES)
def test_every_strategy_starts_well_keeps_its_budget_and_repeats_itself(name):
    result = replayed(name)
    assert [period.period for period in result.periods] == ["2020-03", "2020-04", "2020-05", "2020-06"]
    assert result.periods[0].f1 > 0.95
    assert max(period.labels for period in result.periods) <= 20
    assert repr(replay(DATA, name, TERMS, SETUP)) == repr(result)


@pytest.mark.parametrize("name", ["auto", "live", "transcendent"])
def test_labels_mend_what_drift_broke(name):
    assert replayed(name).periods[1].f1 < 0.2
    assert replayed(name).periods[-1].f1 > 0.9
    assert replayed("frozen").periods[-1].f1 < 0.2


def test_the_alarm_comes_with_the_drift_and_names_its_features():
    periods = replayed("frozen").periods
    assert [period.alarm for period in periods] == [False, True, True, True]
    assert [bool(period.shift) for period in periods] == [False, True, False, False]
    assert periods[1].shift.appeared[0].feature.startswith("api:new")
    assert periods[1].shift.vanished[0].feature.startswith("api:old")


@pytest.mark.parametrize("name", STRATEGIES)
def test_with_no_budget_the_later_labels_change_no_prediction(name):
    flipped = replace(DATA, labels=np.where(DATA.between("2020-03"), 1 - DATA.labels, DATA.labels))
    honest, lied_to = (replay(data, name, replace(TERMS, budget=0), SETUP) for data in (DATA, flipped))
    assert honest.labels == 0
    assert [p.fpr for p in honest.periods] == pytest.approx([1 - p.fnr for p in lied_to.periods])


class Spy(Strategy):
    """Its one feature is the row's number."""

    def __init__(self, table, labels, setup):
        self.known = dict(zip(table.numbers["row"].astype(int), labels, strict=True))
        self.extra, self.known_at = int(setup.options.get("C", 0)), {}
        Spy.last = self

    def predict(self, table):
        self.known_at |= dict.fromkeys(table.numbers["row"].astype(int), len(self.known))
        return Prediction(*np.zeros((2, table.size), bool), *np.zeros((2, table.size)))

    def choose(self, table, prediction, budget):
        return np.arange(budget + self.extra)

    def learn(self, table, prediction, labels):
        self.known |= zip(table.numbers["row"].astype(int), labels, strict=True)

    def raises_alarm(self, prediction):
        return False


@pytest.fixture
def spy(monkeypatch):
    class Registry(dict):
        require = dict.get

    monkeypatch.setattr(replaying, "STRATEGIES", Registry(spy=Spy))
    numbered = replace(DATA, table=Table(DATA.size, numbers={"row": np.arange(DATA.size, dtype=float)}))

    def run(setup=SETUP, **terms):
        replay(numbered, "spy", replace(TERMS, **terms), setup)
        return Spy.last

    return run


def bought_by(spy, day):
    (count,) = {spy.known_at[row] for row in np.flatnonzero(DATA.dates == np.datetime64(day))}
    return count - 240


def test_a_label_comes_only_once_its_period_is_scored(spy):
    seen = spy()
    assert [bought_by(seen, day) for day in ("2020-03-28", "2020-04-01", "2020-05-01")] == [0, 20, 40]
    assert all(DATA.labels[row] == label for row, label in seen.known.items())
    assert len(spy(budget=None).known) == DATA.size


def test_a_delayed_label_serves_from_its_day(spy):
    seen = spy(label_delay=10)
    assert [bought_by(seen, day) for day in ("2020-04-10", "2020-04-11", "2020-05-10")] == [0, 20, 20]


def test_an_order_over_the_budget_is_refused(spy):
    with pytest.raises(RuntimeError, match="21 labels on a budget of 20"):
        spy(Setup("linear", {"C": "1"}))


def test_wrong_labels_are_the_stated_share(spy):
    known = spy(budget=None, wrong_labels=0.2).known
    assert np.mean([known[row] != DATA.labels[row] for row in range(240, 720)]) == pytest.approx(
        0.2, abs=0.05
    )


@pytest.mark.parametrize(("refit", "learns_token"), [("both", True), ("classifier", False)])
def test_a_new_token_enters_only_through_a_refit(refit, learns_token):
    past, calm, changed = DATA.until("2020-02"), DATA.since("2020-03").until("2020-03"), DATA.since("2020-04")
    strategy = FastFurious(past.table, past.labels, Setup(options={"refit": refit}))
    for data, has_drifted in ((calm, False), (changed, True)):
        assert "api:new-0" not in strategy.extractor.encoder.names
        prediction = strategy.predict(data.table)
        strategy.learn(data.table, prediction, data.labels)
        assert strategy.raises_alarm(prediction) == has_drifted
    assert ("api:new-0" in strategy.extractor.encoder.names) == learns_token


@pytest.mark.parametrize(
    ("data", "until", "setup", "message"),
    [
        (replace(DATA, dates=None), "2020-02", SETUP, "no dates"),
        (DATA, "2019", SETUP, "0 clean and 0 malicious rows.* from 2020-01-01"),
        (DATA, "2021", SETUP, "nothing to replay after 2021"),
        (DATA, "2020-02", Setup("linear", {"detector": "ddm"}), "no option 'detector'"),
        (DATA, "2020-02", Setup("linear", {"evaluator": "x"}), "one of ice, cce"),
    ],
)
def test_what_cannot_be_replayed_is_named(data, until, setup, message):
    with pytest.raises(MalsieveError, match=message):
        replay(data, "transcendent", Terms(until), setup)


def test_the_command_prints_a_line_for_each_strategy_and_writes_a_page(malsieve, tmp_path):
    tokens = [
        [word.replace("new", "<new>") for word in DATA.table.tokens.row(row)] for row in range(DATA.size)
    ]
    pq.write_table(
        pa.table({"label": DATA.labels, "date": DATA.dates, "tokens": tokens}), tmp_path / "d.parquet"
    )
    arguments = [
        "--train-until",
        "2020-02",
        "--strategy",
        "auto,frozen",
        "--method",
        "bayes",
        "--budget",
        "10",
        "--json",
        "--html",
    ]
    done = malsieve("replay", tmp_path / "d.parquet", *arguments, tmp_path / "page.html")
    auto, frozen = map(json.loads, done.stdout.splitlines())
    assert {"period", "f1", "fpr", "fnr", "labels"} <= auto["periods"][0].keys()
    assert auto["mean_f1"] == pytest.approx(np.mean([period["f1"] for period in auto["periods"]]))
    assert (auto["labels"], frozen["labels"]) == (40, 0)
    assert auto["aut"] > frozen["aut"]
    assert "api:&lt;new&gt;-" in (tmp_path / "page.html").read_text()


def test_a_shift_in_an_ember_vector_is_told_by_name():
    before, after = np.zeros((2, 10, len(NAMES)), np.float32)
    after[:, [NAMES.index("directories.IMPORT.size"), NAMES.index("imports.7")]] = 40
    shift = shift_between(Table(10, before), Table(10, after), "ember")
    assert list(map(str, shift.appeared)) == ["directories.IMPORT.size (0.0% to 100.0%)"]
    assert shift.vanished == []


def measurements(shifts_in):
    """Malware stands out in one column and later in another, by far less than the size of the numbers."""
    random, month = np.random.default_rng(0), np.repeat(np.arange(6), 200)
    labels = (np.arange(len(month)) % 4 == 0).astype(np.int8)
    values = random.normal(110, 1, (2, len(month)))
    values[(month >= shifts_in).astype(int), np.arange(len(month))] += 6 * labels
    dates = (np.datetime64("2020-01") + month).astype("datetime64[D]")
    return Dataset(Table(len(month), numbers={"a": values[0], "b": values[1]}), labels, dates=dates)


def test_auto_tells_close_numbers_apart_and_follows_their_drift():
    result = replay(measurements(shifts_in=3), "auto", replace(TERMS, budget=60), SETUP)
    assert [period.labels for period in result.periods] == [60] * 4
    assert result.periods[0].f1 > 0.95
    assert result.periods[1].f1 < 0.2
    assert result.periods[-1].f1 > 0.85


@pytest.mark.parametrize("name", ["auto", "live", "transcendent", "fast-furious"])
def test_unbought_labels_and_later_rows_change_no_prediction(name, monkeypatch):
    data = replace(DATA, groups=np.arange(DATA.size))  # to tell a row by
    sell, said, unbought = replaying.LabelDesk.sell, [], np.array(DATA.between("2020-03"))

    def watched_sell(desk, strategy, period, prediction, end):
        said.append(prediction.figures.tolist())
        rows = strategy.choose(period.table, prediction, TERMS.budget)
        unbought[period.groups[rows]] = False
        with patch.object(strategy, "choose", return_value=rows):
            return sell(desk, strategy, period, prediction, end)

    monkeypatch.setattr(replaying.LabelDesk, "sell", watched_sell)
    replay(data, name, TERMS, SETUP)
    rows = np.where(DATA.between("2020-06"), 0, np.arange(DATA.size))
    replay(replace(data, table=DATA.table.take(rows), labels=DATA.labels ^ unbought), name, TERMS, SETUP)
    assert said[4:7] == said[:3]
    assert said[7] != said[3]
