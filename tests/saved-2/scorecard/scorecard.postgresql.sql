(SELECT (CASE
  WHEN "a" IS NULL THEN 57
  WHEN "a" <= -0.9 THEN 0
  WHEN "a" > -0.9 AND "a" <= 0.18 THEN 57
  ELSE 117
END + CASE
  WHEN "b_is_blank" THEN 0
  WHEN NOT ("b" IN ('v') OR "b_is_blank") THEN 0
  ELSE 50
END + CASE
  WHEN "c" IS NULL THEN 0
  WHEN "c" <= 1 THEN 0
  ELSE 41
END)
FROM (SELECT
  CASE WHEN LOWER(TRIM(CAST("a" AS TEXT), E' \t\n\r\u00a0')) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CAST(TRIM(CAST("a" AS TEXT)) AS DOUBLE PRECISION) END AS "a",
  COALESCE(TRIM(CAST("b" AS TEXT), E' \t\n\r\u00a0'), '') IN ('', 'NA', 'N/A', 'n/a', 'NULL', 'null', 'None', 'NaN', 'nan', '-NaN', '-nan', '<NA>', '#N/A', '#N/A N/A', '#NA', '1.#IND', '-1.#IND', '1.#QNAN', '-1.#QNAN') AS "b_is_blank",
  COALESCE(TRIM(CAST("b" AS TEXT), E' \t\n\r\u00a0'), '') AS "b",
  CASE WHEN LOWER(TRIM(CAST("c" AS TEXT), E' \t\n\r\u00a0')) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CAST(TRIM(CAST("c" AS TEXT)) AS DOUBLE PRECISION) END AS "c"
) AS fitted)
