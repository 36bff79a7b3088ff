CASE
  WHEN "b" NOT IN ('007', 'v') AND "a" <= -0 THEN 0
  WHEN "a" > -0 AND "b" NOT IN ('u') THEN 1
  ELSE 2
END
