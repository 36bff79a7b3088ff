(CASE
  WHEN CASE WHEN LOWER(TRIM(CAST("a" AS TEXT), E' \t\n\r' || CHR(160))) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CAST(TRIM(CAST("a" AS TEXT)) AS DOUBLE PRECISION) END IS NULL THEN 57
  WHEN CASE WHEN LOWER(TRIM(CAST("a" AS TEXT), E' \t\n\r' || CHR(160))) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CAST(TRIM(CAST("a" AS TEXT)) AS DOUBLE PRECISION) END <= -0.9 THEN 0
  WHEN CASE WHEN LOWER(TRIM(CAST("a" AS TEXT), E' \t\n\r' || CHR(160))) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CAST(TRIM(CAST("a" AS TEXT)) AS DOUBLE PRECISION) END > -0.9 AND CASE WHEN LOWER(TRIM(CAST("a" AS TEXT), E' \t\n\r' || CHR(160))) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CAST(TRIM(CAST("a" AS TEXT)) AS DOUBLE PRECISION) END <= 0.18 THEN 57
  ELSE 117
END + CASE
  WHEN COALESCE(TRIM(CAST("b" AS TEXT), E' \t\n\r' || CHR(160)), '') IN ('', 'NA', 'N/A', 'n/a', 'NULL', 'null', 'None', 'NaN', 'nan', '-NaN', '-nan', '<NA>', '#N/A', '#N/A N/A', '#NA', '1.#IND', '-1.#IND', '1.#QNAN', '-1.#QNAN') THEN 0
  WHEN NOT (COALESCE(TRIM(CAST("b" AS TEXT), E' \t\n\r' || CHR(160)), '') IN ('v') OR COALESCE(TRIM(CAST("b" AS TEXT), E' \t\n\r' || CHR(160)), '') IN ('', 'NA', 'N/A', 'n/a', 'NULL', 'null', 'None', 'NaN', 'nan', '-NaN', '-nan', '<NA>', '#N/A', '#N/A N/A', '#NA', '1.#IND', '-1.#IND', '1.#QNAN', '-1.#QNAN')) THEN 0
  ELSE 50
END + CASE
  WHEN CASE WHEN LOWER(TRIM(CAST("c" AS TEXT), E' \t\n\r' || CHR(160))) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CAST(TRIM(CAST("c" AS TEXT)) AS DOUBLE PRECISION) END IS NULL THEN 0
  WHEN CASE WHEN LOWER(TRIM(CAST("c" AS TEXT), E' \t\n\r' || CHR(160))) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CAST(TRIM(CAST("c" AS TEXT)) AS DOUBLE PRECISION) END <= 1 THEN 0
  ELSE 41
END)
