-- Reduces a table or view `events`, as `gearbox experiment export` writes them, to one row for each
-- device in each experiment. Save the rows as JSON Lines, and `gearbox experiment report` gives the
-- same report as it would from the events.
--
-- This is Spark SQL. In DuckDB, run duckdb.sql first.

WITH distinct_events AS (
  SELECT
    *,
    -- Text that sorts by time; what follows it starts at position 31.
    concat(lpad(CAST(time_ms AS STRING), 15, '0'), lpad(CAST(sequence AS STRING), 15, '0')) AS stamp
  FROM (
    SELECT *, row_number() OVER (PARTITION BY unit, log_id, sequence ORDER BY time_ms) AS delivery
    FROM events
    WHERE schema_version = 1 AND runs IS NOT NULL
  ) AS delivered
  WHERE delivery = 1
),

buckets AS (
  SELECT
    experiment, unit, arm, assignment,
    split_part(entry, ':', 1) AS bucket,
    sum(CAST(split_part(entry, ':', 2) AS BIGINT)) AS runs
  FROM (
    SELECT experiment, unit, arm, assignment, explode(split(latency_histogram, ',')) AS entry
    FROM distinct_events
    WHERE latency_histogram <> ''
  ) AS entries
  GROUP BY experiment, unit, arm, assignment, split_part(entry, ':', 1)
),

histograms AS (
  SELECT
    experiment, unit, arm, assignment,
    CAST(sum(runs) AS BIGINT) AS runs,
    array_join(array_agg(concat(bucket, ':', CAST(runs AS STRING))), ',') AS latency_histogram
  FROM buckets
  GROUP BY experiment, unit, arm, assignment
),

-- What arrived of each log. The report works out the gaps, so rows of several periods can be joined.
spans AS (
  SELECT
    unit, log_id,
    concat_ws(
      ':', log_id, CAST(min(lowest) AS STRING), CAST(max(highest) AS STRING),
      CAST(sum(events) AS STRING), CAST(sum(dropped) AS STRING)
    ) AS span
  FROM (
    SELECT
      unit, log_id, min(sequence) AS lowest, max(sequence) AS highest, count(*) AS events,
      -- A gap event includes the earlier ones with its id.
      max(CASE WHEN event = 'gap' THEN part ELSE 0 END) AS dropped
    FROM distinct_events
    GROUP BY unit, log_id, CASE WHEN event = 'gap' THEN launch_id END
  ) AS parts
  GROUP BY unit, log_id
),

logs AS (
  SELECT experiment, unit, arm, assignment, array_join(array_agg(span), ',') AS log_spans
  FROM (SELECT DISTINCT experiment, unit, arm, assignment, log_id FROM distinct_events) AS stays
  JOIN spans USING (unit, log_id)
  GROUP BY experiment, unit, arm, assignment
),

devices AS (
  SELECT
    experiment, unit, arm, assignment,
    max(time_ms) AS time_ms,
    max(design) AS design,
    max(arm_candidate) AS arm_candidate,
    max(own_candidates) AS own_candidates,
    max(policy_fingerprint) AS policy_fingerprint,
    max(model_fingerprint) AS model_fingerprint,
    max(gpu_model) AS gpu_model,
    max(soc_model) AS soc_model,
    substr(max(CASE WHEN candidate <> '' THEN concat(stamp, candidate) END), 31) AS candidate,
    substr(min(CASE WHEN fallback_cause <> '' THEN concat(stamp, fallback_cause) END), 31)
      AS fallback_cause,
    max(guardrail) AS guardrail,
    count(*) AS events,
    count(CASE WHEN event = 'exposure' THEN 1 END) AS launches,
    count(CASE WHEN event = 'crash' THEN 1 END) AS crashes,
    count(CASE WHEN set_up_us > 0 THEN 1 END) AS set_ups,
    CAST(sum(set_up_us) AS BIGINT) AS set_up_us,
    max(peak_rss_kb) AS peak_rss_kb
  FROM distinct_events
  GROUP BY experiment, unit, arm, assignment
)

SELECT 1 AS schema_version, 'device' AS event, *
FROM devices
LEFT JOIN histograms USING (experiment, unit, arm, assignment)
LEFT JOIN logs USING (experiment, unit, arm, assignment)
