"""Refuses labels that would give misleading figures if they were taken as configured."""

from monitor.backends.id_checks import refuse_unlike_ids
from monitor.backends.join import Join
from monitor.backends.rows import JoinCounts, Rows
from monitor.core.errors import UserError
from monitor.core.tags import in_rows

# A label and its correction are two. Three that are not all equal, on many ids, are votes.
_FEWEST_VOTES = 3
IS_VOTED = f"count(*) >= {_FEWEST_VOTES} AND min(label) < max(label)"  # over one id's labels
_FEWEST_VOTED_IDS = 100
_TOLERATED_VOTED_SHARE = 0.05
_TOLERATED_SHARED_LABELS = 0.05  # a few ids are scored twice as a new version takes over


def refuse_votes(join: Join, rows: Rows, joined: JoinCounts, surplus: int) -> None:
    """`surplus` is the labels beyond one for each id. With few, no query is needed."""
    model = join.model
    unsettled = [entry for entry, each in enumerate(model.label_sources) if not each.conflicts]
    most_voted = surplus / (_FEWEST_VOTES - 1)
    if not unsettled or most_voted < _FEWEST_VOTED_IDS:
        return
    if not model.has_label_list and not are_votes(most_voted, joined.usable_labels):
        return
    labels = join.labels(rows.relation("labels"), rows.at)
    if model.predictions.repeats:  # each scoring of an id may have an outcome of its own
        scored = join.predictions(rows.relation("predictions"), rows.at)
        again = f"SELECT ident FROM ({scored}) p GROUP BY ident HAVING min(t) < max(t)"
        labels = (
            f"SELECT l.* FROM ({labels}) l LEFT JOIN (SELECT ident AS repeated FROM ({again}) a) r"
            " ON l.ident = r.repeated WHERE r.repeated IS NULL"
        )
    for entry in unsettled:
        of_entry = f" AND entry = {entry}" if model.has_label_list else ""
        [(ids, voted)] = rows.query(
            f"SELECT count(*), count(voted) FROM (SELECT CASE WHEN {IS_VOTED} THEN 1 END AS voted"
            f" FROM ({labels}) l WHERE label IS NOT NULL AND {join.has_id}{of_entry}"
            " GROUP BY ident) v"
        )
        ids = in_rows(ids, join.vocabulary.tags(model))
        voted = min(voted, ids)  # a row's votes seldom differ on more than one tag
        if are_votes(voted, ids):
            raise UserError(
                f"{voted:,} of {ids:,} labelled ids have three or more labels that are not all"
                " equal, so they seem to be votes and not corrections. Set"
                f" {model.label_place(entry)}.conflicts: `majority` counts the votes, and `latest`"
                " keeps each id's last label."
            )


def are_votes(voted: float, ids: int) -> bool:
    """`voted` is how many of the labelled `ids` meet IS_VOTED."""
    return voted >= _FEWEST_VOTED_IDS and voted > _TOLERATED_VOTED_SHARE * ids


def refuse_unmatched_sources(join: Join, rows: Rows, joined: JoinCounts) -> None:
    """Refuse a source that matches no prediction because it spells its ids another way."""
    if not joined.predictions or not joined.unmatched_labels:
        return
    for entry in _unmatched_entries(join, rows, joined):
        labelled = rows.sample_ids("labels", entry)
        refuse_unlike_ids(rows.sample_ids("predictions"), labelled, join.model.label_place(entry))


def _unmatched_entries(join: Join, rows: Rows, joined: JoinCounts) -> list[int]:
    if not join.model.has_label_list:
        return [0] if joined.usable_labels == joined.unmatched_labels else []
    scored = f"SELECT DISTINCT ident FROM {rows.relation('predictions')} r"
    found = rows.query(
        f"SELECT l.entry FROM {rows.relation('labels')} l LEFT JOIN ({scored}) p"
        " ON l.ident = p.ident GROUP BY l.entry HAVING count(p.ident) = 0"
    )
    return sorted(entry for (entry,) in found)


def refuse_shared_correctness(join: Join, rows: Rows) -> None:
    """Right or wrong is said of one prediction, so it cannot serve several versions of an id."""
    model = join.model
    version = model.predictions.version
    if not model.labels.correct or not version:
        return
    entries = [str(entry) for entry, each in enumerate(model.label_sources) if each.correct]
    of_entries = f" WHERE entry IN ({', '.join(entries)})" if model.has_label_list else ""
    labelled = f"SELECT DISTINCT ident FROM {rows.relation('labels')} r{of_entries}"
    versions = (
        "SELECT count(DISTINCT p.build) AS versions"
        f" FROM ({join.predictions(rows.relation('predictions'), rows.at)}) p"
        f" JOIN ({labelled}) l ON l.ident = p.ident GROUP BY p.ident"
    )
    [(ids, shared)] = rows.query(
        f"SELECT count(*), count(CASE WHEN versions > 1 THEN 1 END) FROM ({versions}) v"
    )
    if shared > _TOLERATED_SHARED_LABELS * ids:
        raise UserError(
            f"{shared:,} of {ids:,} labelled ids were scored by several versions, and"
            f" labels.correct does not say which was right. Add {version} to predictions.id and"
            " labels.id."
        )
