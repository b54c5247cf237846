name: bakery
profile: bakery
models:
  bakery:
    staging: {+materialized: view, +tags: staging}
    marts:
      +materialized: table
      finance: {+tags: [finance, nightly]}
