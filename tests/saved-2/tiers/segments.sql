(SELECT (SELECT CASE
  WHEN -1 * ib_1.v0 <= -0.8334999978542328e0 THEN 0
  WHEN -1 * ib_1.v0 <= -0.5174999535083772e0 THEN 1
  WHEN -1 * ib_1.v0 <= -0.1864999905228615e0 THEN 2
  WHEN -1 * ib_1.v0 IS NOT NULL THEN 3
END
FROM (SELECT
`score` AS v0
) AS ib_1)
FROM (SELECT
  CASE WHEN LOWER(TRIM(CAST(`score` AS TEXT), CHAR(9, 10, 13, 32, 160))) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CASE WHEN CAST(`score` AS NUMERIC) = `score` THEN CAST(`score` AS REAL) WHEN TRIM(CAST(`score` AS TEXT)) LIKE '%inf' THEN REPLACE(LOWER(TRIM(CAST(`score` AS TEXT))), 'inf', '9e999') + 0 ELSE JSON_EXTRACT(0, 'no number: ' || `score`) END END AS `score`
) AS fitted)
