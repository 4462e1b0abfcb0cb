"""The SQL that decides between an id's labels by votes, and by the order of their sources.

Both are one count of votes. A voter's ballot stands until their next. With `conflicts: majority`
each reviewer is a voter, and a label without a reviewer is a ballot that stands for ever. Any other
source is a single voter. Each step has names of its own, because ClickHouse lets an alias hide a
column.
"""

from dataclasses import dataclass

from monitor.backends.label_rows import NEVER, agreed_label, flaw_of_labels, has_reviewers
from monitor.config.model import Model
from monitor.counts.unusable import DISPUTED, USABLE
from monitor.sql.dialect import Dialect


@dataclass(frozen=True)
class Pool:
    """Writes one model's query. The work for an id is its labels times their distinct values."""

    model: Model
    dialect: Dialect

    def outcomes(self, labels: str) -> str:
        """Each id's label as it stood `since` each time that it got one.

        `agreed` is the label of the first source in which one has more votes than any other, and
        `known` is when that source last spoke. Without such a source, `flaw` says why.
        """
        is_decided = f"r.outcome = {USABLE}"
        order = f"CASE WHEN {is_decided} THEN 0 ELSE 1 END, r.outcome DESC, r.source, r.choice"
        ranked = f"""
            SELECT r.*, row_number() OVER (PARTITION BY r.ident, r.moment ORDER BY {order}) AS place
            FROM ({self._leaders(labels)}) r"""
        return f"""
            SELECT r.ident AS ident, r.moment AS since, r.source AS entry, r.outcome AS flaw,
                CASE WHEN r.last_heard > {-NEVER} THEN r.last_heard END AS known,
                CASE WHEN {is_decided} THEN r.choice END AS agreed,
                CASE WHEN r.outcome = {DISPUTED} THEN 1 ELSE 0 END AS disputed,
                r.best_chance AS likeliest
            FROM ({ranked}) r WHERE r.place = 1"""

    def _leaders(self, labels: str) -> str:
        """At each moment, each source's choices with the most votes, and its unusable ones."""
        source = "s.ident, s.moment, s.source"
        compared = f"""
            SELECT s.*,
                max(CASE WHEN s.defect = {USABLE} THEN s.votes END) OVER (PARTITION BY {source})
                    AS most,
                count(*) OVER (PARTITION BY {source}, s.defect, s.votes) AS equals
            FROM ({self._tallies(labels)}) s WHERE s.votes > 0"""
        is_tie = f"c.defect = {USABLE} AND c.equals > 1"
        return f"""
            SELECT c.*, CASE WHEN {is_tie} THEN {DISPUTED} ELSE c.defect END AS outcome
            FROM ({compared}) c WHERE c.defect <> {USABLE} OR c.votes = c.most"""

    def _tallies(self, labels: str) -> str:
        """The `votes` for each of an id's choices, at each moment when it got a label."""
        ballots = self._ballots(labels)
        candidates = f"SELECT DISTINCT b.ident, b.source, b.choice, b.defect FROM ({ballots}) b"
        is_own = "e.source = c.source AND e.choice = c.choice AND e.defect = c.defect"
        steps = f"""
            SELECT c.ident AS ident, c.source AS source, c.choice AS choice, c.defect AS defect,
                e.moment AS moment,
                sum(CASE WHEN {is_own} THEN e.gain ELSE 0 END) AS step,
                max(CASE WHEN {is_own} THEN e.chance END) AS own_chance,
                max(CASE WHEN e.source = c.source THEN e.moment END) AS heard
            FROM ({self._changes(ballots)}) e JOIN ({candidates}) c ON e.ident = c.ident
            GROUP BY c.ident, c.source, c.choice, c.defect, e.moment"""
        so_far = "OVER (PARTITION BY s.ident, s.source, s.choice, s.defect ORDER BY s.moment)"
        return f"""
            SELECT s.*, sum(s.step) {so_far} AS votes, max(s.heard) {so_far} AS last_heard,
                max(s.own_chance) {so_far} AS best_chance
            FROM ({steps}) s"""

    def _changes(self, ballots: str) -> str:
        """A ballot adds to its choice when it is cast, and takes away when it is replaced."""
        voter = "PARTITION BY b.ident, b.source, b.voter ORDER BY b.cast_at"
        following = self.dialect.next_value("b.cast_at", voter, NEVER)
        standing = f"""
            SELECT b.*, CASE WHEN b.anonymous = 1 THEN {NEVER} ELSE {following} END AS replaced_at
            FROM ({ballots}) b"""
        return f"""
            SELECT b.ident AS ident, b.source AS source, b.choice AS choice, b.defect AS defect,
                b.chance AS chance, d.direction * b.copies AS gain,
                CASE WHEN d.direction = 1 THEN b.cast_at ELSE b.replaced_at END AS moment
            FROM ({standing}) b CROSS JOIN (SELECT 1 AS direction UNION ALL SELECT -1) d
            WHERE d.direction = 1 OR b.replaced_at < {NEVER}"""

    def _ballots(self, labels: str) -> str:
        """One for each voter and time. `choice` is the label, unless there is a `defect`."""
        return f"""
            SELECT l.ident AS ident, l.source AS source, l.voter AS voter, l.cast_at AS cast_at,
                l.anonymous AS anonymous, max(l.given_chance) AS chance,
                coalesce({agreed_label("l.label")}, 0) AS choice,
                {flaw_of_labels("l.label", "l.unusable")} AS defect,
                CASE WHEN l.anonymous = 1 THEN {self.dialect.integer("count(*)")} ELSE 1 END
                    AS copies
            FROM ({self._given(labels)}) l
            GROUP BY l.ident, l.source, l.voter, l.cast_at, l.anonymous, l.anonymous_choice"""

    def _given(self, labels: str) -> str:
        """The labels, with a constant for each column that the model does not have."""
        model = self.model
        source = "g.entry" if model.has_label_list else "0"
        voter = "g.reviewer" if has_reviewers(model) else self.dialect.integer("NULL")
        known = "g.known" if model.has_label_times else self.dialect.integer("NULL")
        chance = "g.label_chance" if model.labels.chance else self.dialect.double("NULL")
        by_vote = [
            f"{source} = {entry}"
            for entry, each in enumerate(model.label_sources)
            if each.conflicts == "majority"
        ]
        is_anonymous = f"({' OR '.join(by_vote) or '1 = 0'}) AND {voter} IS NULL"
        return f"""
            SELECT g.ident AS ident, g.label AS label, g.unusable AS unusable, {source} AS source,
                {voter} AS voter, coalesce({known}, {-NEVER}) AS cast_at, {chance} AS given_chance,
                CASE WHEN {is_anonymous} THEN 1 ELSE 0 END AS anonymous,
                CASE WHEN {is_anonymous} THEN g.label END AS anonymous_choice
            FROM ({labels}) g"""
