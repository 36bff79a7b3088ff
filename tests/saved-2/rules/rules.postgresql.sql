(SELECT CASE
  WHEN "a" > 0.18 AND "a" <= 0.96
    AND NOT ("b" IN ('v') OR "b_is_blank")
    AND "c" > -1.1 AND "c" <= 1 THEN 0
  WHEN "b" IN ('v')
    AND "a" > -0.9 AND "a" <= 0.18 THEN 1
  WHEN "a" > 0.18 THEN 2
  ELSE 3
END
FROM (SELECT
  CASE WHEN LOWER(TRIM(CAST("a" AS TEXT), E' \t\n\r\u00a0')) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CAST(TRIM(CAST("a" AS TEXT)) AS DOUBLE PRECISION) END AS "a",
  COALESCE(TRIM(CAST("b" AS TEXT), E' \t\n\r\u00a0'), '') AS "b",
  COALESCE(TRIM(CAST("b" AS TEXT), E' \t\n\r\u00a0'), '') IN ('', 'NA', 'N/A', 'n/a', 'NULL', 'null', 'None', 'NaN', 'nan', '-NaN', '-nan', '<NA>', '#N/A', '#N/A N/A', '#NA', '1.#IND', '-1.#IND', '1.#QNAN', '-1.#QNAN') AS "b_is_blank",
  CASE WHEN LOWER(TRIM(CAST("c" AS TEXT), E' \t\n\r\u00a0')) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CAST(TRIM(CAST("c" AS TEXT)) AS DOUBLE PRECISION) END AS "c"
) AS fitted)
