-- Reduces a table or view `events`, as `gearbox experiment export` writes them, to one row for each
-- device and model in each experiment, and one more whenever its system or its dimensions change.
-- Save the rows as JSON Lines, and `gearbox experiment report` gives the same report as it would
-- from the events.
--
-- This is Spark SQL. In DuckDB, run duckdb.sql first.

-- To report on some days only, put their bounds here, in milliseconds since 1970. Do not filter
-- `events`, since the report would take the others for missing.
WITH bounds AS (SELECT 0 AS from_ms, 999999999999999 AS until_ms),

-- A table that holds only events of release 0.1.0 lacks these columns, and the join adds them.
later_columns AS (
  SELECT
    1 AS schema_version,
    CAST(NULL AS STRING) AS arm_model, CAST(NULL AS STRING) AS withheld,
    CAST(NULL AS STRING) AS model_name, CAST(NULL AS STRING) AS os,
    CAST(NULL AS STRING) AS os_version, CAST(NULL AS STRING) AS dimensions,
    CAST(NULL AS STRING) AS metrics
),

distinct_events AS (
  SELECT
    *,
    -- Text that sorts by time; what follows it starts at position 31.
    concat(lpad(CAST(time_ms AS STRING), 15, '0'), lpad(CAST(sequence AS STRING), 15, '0')) AS stamp,
    CAST(floor(time_ms / 86400000) AS BIGINT) AS utc_day,
    -- What tells one device's rows apart.
    concat_ws(
      chr(10), coalesce(CAST(model_fingerprint AS STRING), ''),
      coalesce(CAST(android_sdk_version AS STRING), ''), coalesce(os, ''),
      coalesce(CAST(os_version AS STRING), ''), coalesce(dimensions, '')
    ) AS setting
  FROM (
    SELECT *, row_number() OVER (PARTITION BY unit, log_id, sequence ORDER BY time_ms) AS delivery
    FROM events NATURAL LEFT JOIN later_columns
    WHERE schema_version = 1 AND runs IS NOT NULL
  ) AS delivered
  WHERE delivery = 1
),

counted AS (
  SELECT * FROM distinct_events CROSS JOIN bounds WHERE time_ms >= from_ms AND time_ms < until_ms
),

daily_buckets AS (
  SELECT
    experiment, unit, arm, assignment, setting, utc_day,
    split_part(entry, ':', 1) AS bucket,
    CAST(sum(CAST(split_part(entry, ':', 2) AS BIGINT)) AS BIGINT) AS runs
  FROM (
    SELECT
      experiment, unit, arm, assignment, setting, utc_day,
      explode(split(latency_histogram, ',')) AS entry
    FROM counted
    WHERE latency_histogram <> ''
  ) AS entries
  GROUP BY experiment, unit, arm, assignment, setting, utc_day, split_part(entry, ':', 1)
),

histograms AS (
  SELECT
    experiment, unit, arm, assignment, setting,
    CAST(sum(runs) AS BIGINT) AS runs,
    array_join(array_agg(concat(bucket, ':', CAST(runs AS STRING))), ',') AS latency_histogram,
    array_join(array_agg(by_day), ',') AS daily_histogram
  FROM (
    SELECT
      experiment, unit, arm, assignment, setting, bucket,
      CAST(sum(runs) AS BIGINT) AS runs,
      array_join(
        array_agg(concat_ws(':', CAST(utc_day AS STRING), bucket, CAST(runs AS STRING))), ','
      ) AS by_day
    FROM daily_buckets
    GROUP BY experiment, unit, arm, assignment, setting, bucket
  ) AS buckets
  GROUP BY experiment, unit, arm, assignment, setting
),

activity AS (
  SELECT experiment, unit, arm, assignment, setting, array_join(array_agg(entry), ',') AS daily_events
  FROM (
    SELECT
      experiment, unit, arm, assignment, setting,
      concat_ws(
        ':', CAST(utc_day AS STRING), CAST(count(*) AS STRING),
        CAST(count(CASE WHEN event = 'crash' THEN 1 END) AS STRING)
      ) AS entry
    FROM counted
    GROUP BY experiment, unit, arm, assignment, setting, utc_day
  ) AS entries
  GROUP BY experiment, unit, arm, assignment, setting
),

metric_sums AS (
  SELECT experiment, unit, arm, assignment, setting, array_join(array_agg(total), ',') AS metrics
  FROM (
    SELECT
      experiment, unit, arm, assignment, setting,
      concat_ws(
        ':', split_part(entry, ':', 1), split_part(entry, ':', 2), split_part(entry, ':', 3),
        CAST(sum(CAST(split_part(entry, ':', 4) AS BIGINT)) AS STRING),
        CAST(sum(CAST(split_part(entry, ':', 5) AS DOUBLE)) AS STRING)
      ) AS total
    FROM (
      SELECT experiment, unit, arm, assignment, setting, explode(split(metrics, ',')) AS entry
      FROM counted
      WHERE metrics <> ''
    ) AS entries
    GROUP BY
      experiment, unit, arm, assignment, setting,
      split_part(entry, ':', 1), split_part(entry, ':', 2), split_part(entry, ':', 3)
  ) AS totals
  GROUP BY experiment, unit, arm, assignment, setting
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

-- What all of a device's rows agree on.
devices AS (
  SELECT
    experiment, unit, arm, assignment,
    substr(max(CASE WHEN candidate <> '' THEN concat(stamp, candidate) END), 31) AS candidate,
    substr(min(CASE WHEN fallback_cause <> '' THEN concat(stamp, fallback_cause) END), 31)
      AS first_cause
  FROM counted
  GROUP BY experiment, unit, arm, assignment
),

earlier AS (
  SELECT experiment, unit, arm, assignment, count(*) AS earlier_crashes
  FROM distinct_events CROSS JOIN bounds
  WHERE event = 'crash' AND time_ms < from_ms
  GROUP BY experiment, unit, arm, assignment
),

usages AS (
  SELECT
    experiment, unit, arm, assignment, setting,
    min(time_ms) AS first_ms,
    max(time_ms) AS time_ms,
    max(design) AS design,
    max(arm_candidate) AS arm_candidate,
    max(own_candidates) AS own_candidates,
    max(arm_model) AS arm_model,
    max(withheld) AS withheld,
    max(policy_fingerprint) AS policy_fingerprint,
    max(model_fingerprint) AS model_fingerprint,
    max(model_name) AS model_name,
    max(gpu_model) AS gpu_model,
    max(soc_model) AS soc_model,
    max(device_model) AS device_model,
    max(android_sdk_version) AS android_sdk_version,
    max(os) AS os,
    max(os_version) AS os_version,
    max(dimensions) AS dimensions,
    count(CASE WHEN fallback_cause <> '' THEN 1 END) AS fallbacks,
    max(guardrail) AS guardrail,
    min(CASE WHEN guardrail <> '' THEN time_ms END) AS guardrail_ms,
    count(*) AS events,
    count(CASE WHEN event = 'exposure' THEN 1 END) AS launches,
    count(CASE WHEN event = 'crash' THEN 1 END) AS crashes,
    count(CASE WHEN set_up_us > 0 THEN 1 END) AS set_ups,
    CAST(sum(set_up_us) AS BIGINT) AS set_up_us,
    max(peak_rss_kb) AS peak_rss_kb
  FROM counted
  GROUP BY experiment, unit, arm, assignment, setting
)

SELECT
  1 AS schema_version, 'device' AS event, experiment, unit, arm, assignment, first_ms, time_ms,
  design, arm_candidate, own_candidates, arm_model, withheld, policy_fingerprint, model_fingerprint,
  model_name, gpu_model, soc_model, device_model, android_sdk_version, os, os_version, dimensions,
  candidate, CASE WHEN fallbacks > 0 THEN first_cause END AS fallback_cause, guardrail, guardrail_ms,
  events, launches, crashes, earlier_crashes, set_ups, set_up_us, peak_rss_kb, runs,
  latency_histogram, metrics, daily_events, daily_histogram, log_spans
FROM usages
JOIN devices USING (experiment, unit, arm, assignment)
JOIN activity USING (experiment, unit, arm, assignment, setting)
LEFT JOIN histograms USING (experiment, unit, arm, assignment, setting)
LEFT JOIN metric_sums USING (experiment, unit, arm, assignment, setting)
LEFT JOIN earlier USING (experiment, unit, arm, assignment)
LEFT JOIN logs USING (experiment, unit, arm, assignment)
