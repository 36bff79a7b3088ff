(SELECT (CASE
  WHEN `a` IS NULL THEN 57
  WHEN `a` <= -0.9 THEN 0
  WHEN `a` > -0.9 AND `a` <= 0.18 THEN 57
  ELSE 117
END + CASE
  WHEN `b_is_blank` THEN 0
  WHEN NOT (`b` IN ('v') OR `b_is_blank`) THEN 0
  ELSE 50
END + CASE
  WHEN `c` IS NULL THEN 0
  WHEN `c` <= 1 THEN 0
  ELSE 41
END)
FROM (SELECT
  CASE WHEN LOWER(TRIM(CAST(`a` AS TEXT), CHAR(9, 10, 13, 32, 160))) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CASE WHEN CAST(`a` AS NUMERIC) = `a` THEN CAST(`a` AS REAL) WHEN TRIM(CAST(`a` AS TEXT)) LIKE '%inf' THEN REPLACE(LOWER(TRIM(CAST(`a` AS TEXT))), 'inf', '9e999') + 0 ELSE JSON_EXTRACT(0, 'no number: ' || `a`) END END AS `a`,
  COALESCE(TRIM(CAST(`b` AS TEXT), CHAR(9, 10, 13, 32, 160)), '') IN ('', 'NA', 'N/A', 'n/a', 'NULL', 'null', 'None', 'NaN', 'nan', '-NaN', '-nan', '<NA>', '#N/A', '#N/A N/A', '#NA', '1.#IND', '-1.#IND', '1.#QNAN', '-1.#QNAN') AS `b_is_blank`,
  COALESCE(TRIM(CAST(`b` AS TEXT), CHAR(9, 10, 13, 32, 160)), '') AS `b`,
  CASE WHEN LOWER(TRIM(CAST(`c` AS TEXT), CHAR(9, 10, 13, 32, 160))) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CASE WHEN CAST(`c` AS NUMERIC) = `c` THEN CAST(`c` AS REAL) WHEN TRIM(CAST(`c` AS TEXT)) LIKE '%inf' THEN REPLACE(LOWER(TRIM(CAST(`c` AS TEXT))), 'inf', '9e999') + 0 ELSE JSON_EXTRACT(0, 'no number: ' || `c`) END END AS `c`
) AS fitted)
