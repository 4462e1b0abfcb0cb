-- The peer of `run`: the confusion counts for each window, overall and by segment, as an SQL exporter would fetch them.
WITH latest AS (
    SELECT DISTINCT ON (id) id, label FROM reviews
    WHERE known > %(at)s - interval '7 days' AND known <= %(at)s
    ORDER BY id, known DESC
), counted AS (
    SELECT country, score >= 0.5 AS flagged, label, count(*) AS week,
        count(*) FILTER (WHERE time > %(at)s - interval '24 hours') AS day,
        count(*) FILTER (WHERE time > %(at)s - interval '1 hour') AS hour
    FROM scores JOIN latest USING (id)
    WHERE time > %(at)s - interval '7 days' AND time <= %(at)s
    GROUP BY 1, 2, 3
)
SELECT country, flagged, label, sum(hour), sum(day), sum(week) FROM counted GROUP BY ROLLUP (country), flagged, label
