CASE
  WHEN CASE WHEN LOWER(TRIM(CAST("a" AS TEXT), E' \t\n\r' || CHR(160))) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CAST(TRIM(CAST("a" AS TEXT)) AS DOUBLE PRECISION) END > 0.18 AND CASE WHEN LOWER(TRIM(CAST("a" AS TEXT), E' \t\n\r' || CHR(160))) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CAST(TRIM(CAST("a" AS TEXT)) AS DOUBLE PRECISION) END <= 0.96
    AND NOT (COALESCE(TRIM(CAST("b" AS TEXT), E' \t\n\r' || CHR(160)), '') IN ('v') OR COALESCE(TRIM(CAST("b" AS TEXT), E' \t\n\r' || CHR(160)), '') IN ('', 'NA', 'N/A', 'n/a', 'NULL', 'null', 'None', 'NaN', 'nan', '-NaN', '-nan', '<NA>', '#N/A', '#N/A N/A', '#NA', '1.#IND', '-1.#IND', '1.#QNAN', '-1.#QNAN'))
    AND CASE WHEN LOWER(TRIM(CAST("c" AS TEXT), E' \t\n\r' || CHR(160))) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CAST(TRIM(CAST("c" AS TEXT)) AS DOUBLE PRECISION) END > -1.1 AND CASE WHEN LOWER(TRIM(CAST("c" AS TEXT), E' \t\n\r' || CHR(160))) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CAST(TRIM(CAST("c" AS TEXT)) AS DOUBLE PRECISION) END <= 1 THEN 0
  WHEN COALESCE(TRIM(CAST("b" AS TEXT), E' \t\n\r' || CHR(160)), '') IN ('v')
    AND CASE WHEN LOWER(TRIM(CAST("a" AS TEXT), E' \t\n\r' || CHR(160))) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CAST(TRIM(CAST("a" AS TEXT)) AS DOUBLE PRECISION) END > -0.9 AND CASE WHEN LOWER(TRIM(CAST("a" AS TEXT), E' \t\n\r' || CHR(160))) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CAST(TRIM(CAST("a" AS TEXT)) AS DOUBLE PRECISION) END <= 0.18 THEN 1
  WHEN CASE WHEN LOWER(TRIM(CAST("a" AS TEXT), E' \t\n\r' || CHR(160))) NOT IN ('', 'na', 'n/a', 'nan', 'null', 'none') THEN CAST(TRIM(CAST("a" AS TEXT)) AS DOUBLE PRECISION) END > 0.18 THEN 2
  ELSE 3
END
