bakery:
  target: dev
  outputs:
    dev: {type: duckdb, path: bakery.duckdb, schema: dev}
    prod: {type: duckdb, path: bakery.duckdb, schema: prod}
