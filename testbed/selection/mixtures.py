"""Payments whose labels are chosen in several ways at once. Any of `WAYS` can be combined."""

from functools import partial

import numpy as np

from testbed.selection.chances import CHARGEBACKS
from testbed.selection.dependence import customer_rows
from testbed.selection.scenario import Sample, Scenario, Truth, labels_of, ratios
from testbed.selection.strata import reviewed, times
from testbed.selection.votes import FALSE_ALARMS, REVIEWERS

WAYS = (
    "segment",  # one market gets labels five times as often
    "chance",  # so do rows that look suspicious, and the chance is logged
    "amount",  # so do large payments, and figures are in money too
    "shadow",  # a second version scores every payment
    "entity",  # a customer's payments are alike
    "votes",  # three reviewers decide
    "blocked",  # labels are chargebacks, and flags are blocked but for a sample
    "list",  # chargebacks, after reviews of a sample of the flags
    "undated",  # labels carry no time
)
LIKELIER = 5
LARGE_AMOUNT = 100


class _Payments:
    """`score` is that of the version that serves. Broken, 40% of the negatives get any score."""

    def __init__(self, rng, days, breaks_at, ways, per_day):
        self.rng = rng
        self.ways = ways
        if "entity" in ways:
            self.time, self.customer = customer_rows(rng, days, per_day)
        else:
            self.time = times(rng, days, per_day)
            self.customer = np.arange(len(self.time))
        self.rows = len(self.time)
        self.abroad = self._by_customer() < 0.2
        risk = self._by_customer() ** 4
        self.label = self._by_customer() < np.where(self.abroad, risk**0.5, risk)
        self.amount = rng.lognormal(np.where(self.label, 4, 3), 1)
        garbled = (self.time > breaks_at) & ~self.label & (rng.random(self.rows) < 0.4)
        risk = np.where(garbled, rng.random(self.rows), risk)
        self.score = risk + rng.normal(0, 0.2, self.rows)
        self.shadow_score = risk + rng.normal(0, 0.1, self.rows)
        self.flagged = self.score >= 0.5
        self.ballots = self._ballots()
        if "votes" in ways:
            self.label = np.mean(self.ballots, axis=0) > 0.5

    def chances(self, usual):
        suspicious = self.rng.random(self.rows) < np.where(self.label, 0.7, 0.1)
        favoured = {
            "segment": self.abroad,
            "chance": suspicious,
            "amount": self.amount > LARGE_AMOUNT,
        }
        chance = np.full(self.rows, usual)
        for way in self.ways:
            chance = np.where(favoured.get(way, False), chance * LIKELIER, chance)
        return np.minimum(chance, 1)

    def reviews(self, chance):
        """The table and the settings of a source that labels each row with that chance."""
        known = reviewed(self.rng, self.time, chance)
        settings = {"path": "reviews.parquet", "time": "known"}
        if "chance" in self.ways:
            settings["chance"] = "chance"
        if "votes" not in self.ways:
            return labels_of(self.time, self.label, known, chance=chance), settings
        votes = []
        for (who, (_, hours)), ballots in zip(REVIEWERS.items(), self.ballots, strict=True):
            cast = known + self.rng.exponential(hours, self.rows)
            names = np.full(self.rows, who)
            votes.append(labels_of(self.time, ballots, cast, chance=chance, who=names))
        table = {column: np.concatenate([each[column] for each in votes]) for column in votes[0]}
        return table, settings | {"conflicts": "majority", "reviewer": "who"}

    def predictions(self, **columns):
        """The table and the settings. Each of `columns` is named after its setting."""
        if "amount" in self.ways:
            columns["amount"] = self.amount
        if "entity" in self.ways:
            columns["entity"] = self.customer
        settings = {"path": "predictions.parquet", "segments": ["market"]}
        settings |= {name: name for name in columns}
        market = np.where(self.abroad, "abroad", "home")
        table = {"id": np.arange(self.rows), "time": self.time, "market": market, **columns}
        if "shadow" not in self.ways:
            return table | {"score": self.score}, settings
        table = {name: np.tile(values, 2) for name, values in table.items()}
        table["score"] = np.append(self.score, self.shadow_score)
        table["version"] = np.repeat(["old", "new"], self.rows)
        return table, settings | {"version": "version"}

    def truth(self):
        flags = {None: self.flagged}
        if "shadow" in self.ways:
            flags = {"old": self.flagged, "new": self.shadow_score >= 0.5}
        truth = {}
        for version, flagged in flags.items():
            truth |= ratios(self.time, flagged, self.label, version)
            if "amount" in self.ways:
                at_stake = self.amount * self.label
                truth["amount_recall", version] = Truth(self.time, at_stake * flagged, at_stake)
        return truth

    def _by_customer(self):
        return self.rng.random(self.customer.max() + 1)[self.customer]

    def _ballots(self):
        return [
            self.rng.random(self.rows) < np.where(self.label, 1 - misses, FALSE_ALARMS)
            for misses, _ in REVIEWERS.values()
        ]


def mixture(rng, days, breaks_at, *, ways, per_day=5000, sampled=0.1):
    """A share `sampled` of the unflagged rows is audited or, with chargebacks, of the flags."""
    payments = _Payments(rng, days, breaks_at, ways, per_day)
    tables = {}
    sources = []
    columns = {}
    has_chargebacks = "blocked" in ways or "list" in ways
    if not has_chargebacks:
        chance = np.where(payments.flagged, 1, payments.chances(sampled))
        tables["reviews"], settings = payments.reviews(chance)
        sources.append(settings)
    if "list" in ways:
        tables["reviews"], settings = payments.reviews(payments.flagged * payments.chances(sampled))
        sources.append(settings)
    observable = np.ones(payments.rows, bool)
    if "blocked" in ways:
        chance = np.where(payments.flagged, payments.chances(sampled), 1)
        observable = rng.random(payments.rows) < chance
        columns["observable"] = observable
        if "chance" in ways:
            columns["chance"] = chance
    if has_chargebacks:
        known = reviewed(rng, payments.time, observable & payments.label)
        tables["labels"] = labels_of(payments.time, payments.label, known)
        sources.append(dict(CHARGEBACKS))
    if "undated" in ways:
        for settings in sources:
            del settings["time"]
    tables["predictions"], described = payments.predictions(**columns)
    labels = sources if "list" in ways else sources[0]
    return Sample(tables, payments.truth(), {"predictions": described, "labels": labels})


def _scenario(*ways):
    # The majority misses an eighth of the positives, so that precision is 59% and not 68%.
    targets = [{"metric": "precision", "min": 0.58 if "votes" in ways else 0.6}]
    if "shadow" in ways:
        targets.append({"metric": "recall", "min": 0.45})
        targets = [target | {"by": "version"} for target in targets]
    return Scenario(partial(mixture, ways=ways, per_day=10_000), targets)


SCENARIOS = {
    "+".join(ways): _scenario(*ways)
    for ways in [
        ("segment", "chance"),
        ("shadow", "blocked"),
        ("votes", "entity"),
        ("list", "blocked", "chance"),
        ("amount", "segment"),
    ]
}
