"""The SQL for a replay's facts: each prediction with each state that its label has been in."""

from monitor.backends.join import Join
from monitor.backends.label_rows import NEVER
from monitor.backends.ledger.tables import all_labels
from monitor.counts.unusable import RETRACTED


def facts_query(join: Join, until: int, undated_wait: int) -> str:
    """Joined rows in time order, each true from `since` until `upto`.

    A prediction has one fact for each of its labels, and one for the time before the `earliest`.
    """
    described = ", ".join(f"p.{column}" for column in join.described)
    taken = {column: column for column in join.labelling} | {"label": join.true_class("label")}
    labelling = ", ".join(f"{value} AS {column}" for column, value in taken.items())
    no_label = ", ".join(f"NULL AS {column}" for column in join.labelling)
    known = "known" if join.model.has_label_times else "NULL"
    replaced = NEVER if join.separate else "next_t"
    # A pooled label may take over long after it became known, or have no time.
    begins = "t"
    may_wait = "earliest"
    if join.model.pools_labels:
        begins = "CASE WHEN earliest THEN t ELSE greatest(t, in_force) END"
        may_wait = "true"
    # Any other id has only ever been as the ledger shows it now.
    unrevised = (
        f"SELECT *, {NEVER} AS next_t, {NEVER} AS ends, true AS earliest"
        " FROM joined ANTI JOIN revised USING (ident)"
    )
    return f"""
        WITH revised AS MATERIALIZED ({_revised_ids(join)}), states AS MATERIALIZED (
            SELECT *, {replaced} AS replaced,
                CASE WHEN {known} IS NOT NULL THEN greatest(t, {known})
                    WHEN label IS NOT NULL OR unusable > {RETRACTED}
                        THEN least(t + {undated_wait}, ends)
                    ELSE ends END AS arrives
            FROM ({unrevised} UNION ALL BY NAME {_revised_rows(join, until)})
        )
        SELECT * FROM (
            SELECT {described}, {labelling}, greatest(arrives, {begins}) AS since,
                least(ends, replaced) AS upto
            FROM states p
            UNION ALL
            SELECT {described}, {no_label}, {begins}, least(arrives, replaced)
            FROM states p WHERE {may_wait}
        ) WHERE since < upto ORDER BY t"""


def _revised_ids(join: Join) -> str:
    """The ids with several predictions or labels. Where each repeat counts, all ids."""
    tables = ["predictions"]
    if not join.model.labels.inline:
        tables.append(all_labels(join.model))
    fewest = 1 if join.separate else 2
    return " UNION ".join(
        f"SELECT ident FROM {table} GROUP BY ident HAVING count(*) >= {fewest}" for table in tables
    )


def _revised_rows(join: Join, until: int) -> str:
    """Each prediction of a revised id with each of its labels, and the time when that `ends`."""
    predictions = join.predictions("(FROM predictions SEMI JOIN revised USING (ident))", until)
    predictions = join.successions(join.first_scorings(predictions))
    if join.model.labels.inline:
        return f"SELECT *, {NEVER} AS ends, true AS earliest FROM ({predictions}) p"
    labels = f"(FROM {all_labels(join.model)} SEMI JOIN revised USING (ident))"
    revisions = join.revisions(join.labels(labels, until))
    match = "l.ident = p.ident"
    ends = "l.upto"
    labels_begin = str(-NEVER)
    if join.labels_follow:
        match += " AND l.since >= p.t"
        labels_begin = "p.t"
    if join.separate:
        match += " AND l.since < p.next_t"
        # A later label that belongs to a later prediction does not end this one.
        ends = f"CASE WHEN l.upto < p.next_t THEN l.upto ELSE {NEVER} END"
    taken = ", ".join(f"{value} AS {column}" for column, value in join.taken_label().items())
    previous = f"lag(since, 1, {-NEVER - 1}) OVER (PARTITION BY ident ORDER BY since)"
    return f"""
        SELECT p.*, {taken}, coalesce({ends}, {NEVER}) AS ends, l.since AS in_force,
            l.since IS NULL OR l.previous < {labels_begin} AS earliest
        FROM ({predictions}) p
        LEFT JOIN (SELECT *, {previous} AS previous FROM ({revisions})) l ON {match}"""
