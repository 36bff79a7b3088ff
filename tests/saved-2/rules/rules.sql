(SELECT CASE
  WHEN `a` > 0.18 AND `a` <= 0.96
    AND NOT (`b` IN ('v') OR `b_is_blank`)
    AND `c` > -1.1 AND `c` <= 1 THEN 0
  WHEN `b` IN ('v')
    AND `a` > -0.9 AND `a` <= 0.18 THEN 1
  WHEN `a` > 0.18 THEN 2
  ELSE 3
END
FROM (SELECT
  CASE WHEN LOWER(TRIM(CAST(`a` AS TEXT), CHAR(9, 10, 13, 32, 160))) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CASE WHEN CAST(`a` AS NUMERIC) = `a` THEN CAST(`a` AS REAL) WHEN TRIM(CAST(`a` AS TEXT)) LIKE '%inf' THEN REPLACE(LOWER(TRIM(CAST(`a` AS TEXT))), 'inf', '9e999') + 0 ELSE JSON_EXTRACT(0, 'no number: ' || `a`) END END AS `a`,
  COALESCE(TRIM(CAST(`b` AS TEXT), CHAR(9, 10, 13, 32, 160)), '') AS `b`,
  COALESCE(TRIM(CAST(`b` AS TEXT), CHAR(9, 10, 13, 32, 160)), '') IN ('', 'NA', 'N/A', 'n/a', 'NULL', 'null', 'None', 'NaN', 'nan', '-NaN', '-nan', '<NA>', '#N/A', '#N/A N/A', '#NA', '1.#IND', '-1.#IND', '1.#QNAN', '-1.#QNAN') AS `b_is_blank`,
  CASE WHEN LOWER(TRIM(CAST(`c` AS TEXT), CHAR(9, 10, 13, 32, 160))) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CASE WHEN CAST(`c` AS NUMERIC) = `c` THEN CAST(`c` AS REAL) WHEN TRIM(CAST(`c` AS TEXT)) LIKE '%inf' THEN REPLACE(LOWER(TRIM(CAST(`c` AS TEXT))), 'inf', '9e999') + 0 ELSE JSON_EXTRACT(0, 'no number: ' || `c`) END END AS `c`
) AS fitted)
