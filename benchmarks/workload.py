"""The job that the speed benchmarks time: a week of predictions in ten segments, 70% labelled, some
corrected.
"""

from pathlib import Path

import duckdb
import yaml

from monitor.core.times import micros

SEGMENTS = 10
WINDOWS = {"1h": 3600, "24h": 86_400, "7d": 604_800}


def define_rows(db, rows, end, days=7, first=0, last=None, segments=SEGMENTS):
    """Views `scores` and `reviews` of the rows numbered `first` to `last`.

    Row number `rows` is scored at `end`.
    """
    span = days * 86_400e6

    def chance(salt):
        return f"(hash(i * 8 + {salt}) % 1000000007 + 0.5) / 1000000007"

    db.execute(f"""
        SET TimeZone = 'UTC';
        CREATE OR REPLACE VIEW events AS SELECT *,
            1 / (1 + exp(-(ln(noise / (1 - noise)) * 0.8 + CASE WHEN truth THEN 2.6 ELSE -3.0 END))) AS score
        FROM (
            SELECT 'pay_' || md5(CAST(i AS VARCHAR))[:20] AS id, 'c' || hash(i * 8) % {segments} AS country,
                make_timestamptz(CAST({micros(end)} - {span} * (1 - (i + 1) / {rows}) AS BIGINT)) AS time,
                {chance(1)} < 0.2 AS truth, {chance(2)} AS noise, {chance(3)} < 0.7 AS reviewed,
                {chance(4)} < 0.03 AS corrected, to_seconds(-600 * ln({chance(5)})) AS delay
            FROM range({first}, {rows if last is None else last}) numbers (i)
        );
        CREATE OR REPLACE VIEW scores AS SELECT id, time, score, country FROM events;
        CREATE OR REPLACE VIEW reviews AS
            SELECT id, CAST(truth <> (corrected AND turn = 0) AS INTEGER) AS label,
                time + delay + to_minutes(20 * turn) AS known
            FROM (SELECT *, unnest(CASE WHEN corrected THEN [0, 1] ELSE [0] END) AS turn FROM events WHERE reviewed)
    """)


def write_files(folder: Path, rows, end, suffix="parquet", **shape):
    folder.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as db:
        define_rows(db, rows, end, **shape)
        db.execute(f"COPY scores TO '{folder}/scores.{suffix}'")
        db.execute(
            f"COPY (FROM reviews WHERE known <= '{end.isoformat()}') TO '{folder}/reviews.{suffix}'"
        )
    return write_config(
        folder, {"m": model({"path": f"scores.{suffix}"}, {"path": f"reviews.{suffix}"})}
    )


def model(scores, reviews):
    return {
        "predictions": scores | {"segments": ["country"]},
        "labels": reviews | {"time": "known"},
        "threshold": 0.5,
        "targets": [{"metric": "precision", "min": 0.85}, {"metric": "recall", "min": 0.9}],
    }


def write_config(folder: Path, models, **settings):
    path = folder / "ontarget.yaml"
    path.write_text(yaml.safe_dump({**settings, "models": models}))
    return path
