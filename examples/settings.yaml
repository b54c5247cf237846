# An example for each setting, under the name that heads it in docs/settings.md. `make schemas` writes that page, and
# tests/python/test_settings.py runs each example. To add one, copy a neighbour.
#
# text           What the page shows. Its keys replace those of a file that compares old.csv with new.csv by `id`.
# matches        {COLUMN: [SOURCE VALUE, TARGET VALUE]}. The two files then hold this one row, and the page shows it.
# files          {PATH: TEXT}, written over the sample files, which the test lists. Folders are made as needed.
# exit_code      What the run must end with. Default 0.
# only_validate  True where a run would need a server.
# same_without   True where the run ends alike with the setting taken out. Otherwise the test requires a difference.

# A comparison

name:
  text: |
    name: nightly-orders
  same_without: true

source:
  text: |
    source: {type: database, uri: "sqlite://shop.sqlite", table: old_orders}

target:
  text: |
    target: {type: database, uri: "sqlite://shop.sqlite", table: orders}

primary_keys:
  text: |
    primary_keys: [id, day]

totals:
  text: |
    totals: {by: [day], sum: [amount]}   # with no primary_keys
  files:
    new.csv: "id,day,amount\n7,2026-03-01,10\n8,2026-03-02,20\n"

totals.by:
  text: |
    totals: {by: [day]}   # the number of rows on each day
  files:
    new.csv: "id,day,amount\n1,2026-03-01,10\n2,2026-03-01,20\n"
  exit_code: 1

totals.sum:
  text: |
    totals: {sum: [amount]}   # the whole table's count and sum
  files:
    new.csv: "id,day,amount\n1,2026-03-01,10\n2,2026-03-02,21\n"
  exit_code: 1

duplicate_keys:
  text: |
    duplicate_keys: pair
  files:
    old.csv: "id,day,amount\n1,2026-03-01,10\n1,2026-03-01,11\n"
    new.csv: "id,day,amount\n1,2026-03-01,11\n1,2026-03-01,10\n"

window:
  text: |
    window: {column: day, since: 2026-03-02, until: 2026-04-01}
  files:
    new.csv: "id,day,amount\n1,2026-03-01,11\n2,2026-03-02,20\n"

window.column:
  text: |
    window: {column: id, since: 2}
  files:
    new.csv: "id,day,amount\n1,2026-03-01,11\n2,2026-03-02,20\n"

window.since:
  text: |
    window: {column: day, since: 2026-03-02}
  files:
    new.csv: "id,day,amount\n1,2026-03-01,11\n2,2026-03-02,20\n"

window.until:
  text: |
    window: {column: day, until: 10m ago}
    rules:
      - {column_names: [day], assume_timezone: UTC}

sample_fraction:
  text: |
    sample_fraction: 0.5

sample_seed:
  text: |
    sample_fraction: 0.5
    sample_seed: 7

recheck:
  text: |
    target: {type: database, uri: "sqlite://shop.sqlite", table: drifted_orders}
    recheck: {after: 1s}
  exit_code: 1

recheck.after:
  text: |
    target: {type: database, uri: "sqlite://shop.sqlite", table: drifted_orders}
    recheck: {after: 500ms}
  exit_code: 1

recheck.times:
  text: |
    target: {type: database, uri: "sqlite://shop.sqlite", table: drifted_orders}
    recheck: {after: 500ms, times: 2}
  exit_code: 1

rules:
  text: |
    rules:
      - {column_names: [amount], absolute_tolerance: 0.01}
      - {pattern: loaded_, ignore: true}
  files:
    old.csv: "id,amount,loaded_on\n1,9.99,2026-03-01\n"
    new.csv: "id,amount,loaded_on\n1,10.00,2026-03-02\n"

threshold:
  text: |
    threshold: 0.5   # passes where at most half of the rows differ
  files:
    new.csv: "id,day,amount\n1,2026-03-01,10\n2,2026-03-02,21\n"

schema_mode:
  text: |
    schema_mode: allow_removals
  files:
    new.csv: "id,day\n1,2026-03-01\n2,2026-03-02\n"

unpaired_columns:
  text: |
    unpaired_columns: drift   # also fails for a column that only the target has
  files:
    old.csv: "id,day\n1,2026-03-01\n2,2026-03-02\n"
  exit_code: 1

loose_names:
  text: |
    loose_names: true   # pairs UnitPrice with unit_price
  files:
    old.csv: "id,UnitPrice\n1,5\n"
    new.csv: "id,unit_price\n1,5\n"

segments:
  text: |
    segments: [day]   # counts the drift of each day
  files:
    new.csv: "id,day,amount\n1,2026-03-01,10\n2,2026-03-02,21\n"
  exit_code: 1

strict_types:
  text: |
    strict_types: true   # the integer 10 then differs from the decimal 10.0
  files:
    old.csv: "id,amount\n1,10\n"
    new.csv: "id,amount\n1,10.0\n"
  exit_code: 1

normalize_column_names:
  text: |
    normalize_column_names: true   # reports then name AMOUNT as amount
  files:
    old.csv: "ID,AMOUNT\n1,5\n"
    new.csv: "ID,AMOUNT\n1,6\n"
  exit_code: 1

default_absolute_tolerance:
  text: |
    default_absolute_tolerance: 0.01
  matches: {amount: ["9.99", "10.00"]}

default_relative_tolerance:
  text: |
    default_relative_tolerance: 0.001
  matches: {amount: ["5000", "5004"]}

default_treat_null_as_equal:
  text: |
    default_treat_null_as_equal: false
  files:
    old.csv: "id,note\n1,\n"
    new.csv: "id,note\n1,\n"
  exit_code: 1

default_whitespace_mode:
  text: |
    default_whitespace_mode: right
  matches: {city: ["Oslo ", "Oslo"]}

default_null_values:
  text: |
    default_null_values: [N/A, -999]
  matches: {note: ["N/A", null]}

report_top_columns_limit:
  text: |
    report_top_columns_limit: 1
  files:
    new.csv: "id,day,amount\n1,2026-03-01,10\n2,2026-03-09,21\n"
  exit_code: 1

pushdown_sample_rows:
  text: |
    source: {type: database, uri: "sqlite://shop.sqlite", table: old_orders}
    target: {type: database, uri: "sqlite://shop.sqlite", table: drifted_orders}
    strategy: pushdown
    pushdown_sample_rows: 10
    output_path: drift
  exit_code: 1

fetch_undecided:
  text: |
    source: {type: database, uri: "sqlite://shop.sqlite", table: old_orders}
    target: {type: database, uri: "sqlite://shop.sqlite", table: orders}
    strategy: pushdown
    fetch_undecided: 100
  same_without: true

output_path:
  text: |
    output_path: drift
  files:
    new.csv: "id,day,amount\n1,2026-03-01,10\n2,2026-03-02,21\n"
  exit_code: 1

output_format:
  text: |
    output_path: drift
    output_format: csv
  files:
    new.csv: "id,day,amount\n1,2026-03-01,10\n2,2026-03-02,21\n"
  exit_code: 1

strategy:
  text: |
    source: {type: database, uri: "sqlite://shop.sqlite", table: old_orders}
    target: {type: database, uri: "sqlite://shop.sqlite", table: orders}
    strategy: local

allow_empty:
  text: |
    source: {path: old.csv, where: "amount < 0"}
    target: {path: new.csv, where: "amount < 0"}
    allow_empty: true

statement_timeout:
  text: |
    source: {type: database, uri: "sqlite://shop.sqlite", table: old_orders}
    target: {type: database, uri: "sqlite://shop.sqlite", table: orders}
    statement_timeout: 30m
  same_without: true

results:
  text: |
    results: {uri: "sqlite://audit.sqlite", table: drift}
  files:
    new.csv: "id,day,amount\n1,2026-03-01,10\n2,2026-03-02,21\n"
  exit_code: 1

results.load_mode:
  text: |
    results: {uri: "sqlite://audit.sqlite", table: drift, load_mode: replace}
  same_without: true

results.validation:
  text: |
    results: {uri: "sqlite://audit.sqlite", table: drift, validation: require}
  same_without: true

results.table:
  text: |
    source: {type: database, uri: "sqlite://shop.sqlite", table: old_orders}
    target: {type: database, uri: "sqlite://shop.sqlite", table: orders}
    results: {table: drift}   # in the source's database

structure:
  text: |
    source: {type: database, uri: "sqlite://shop.sqlite", table: old_orders}
    target: {type: database, uri: "sqlite://shop.sqlite", table: orders}
    structure: true   # fails if the target has lost an index, for example
  exit_code: 1

structure.skip:
  text: |
    source: {type: database, uri: "sqlite://shop.sqlite", table: old_orders}
    target: {type: database, uri: "sqlite://shop.sqlite", table: orders}
    structure: {skip: [index, trigger]}

# A rule

rules.column_names:
  text: |
    rules:
      - {column_names: [day, amount], ignore: true}
  files:
    old.csv: "id,day,amount,city\n1,2026-03-01,1,Oslo\n"
    new.csv: "id,day,amount,city\n1,2026-03-02,2,Oslo\n"

rules.pattern:
  text: |
    rules:
      - {pattern: "loaded_|_etl_", ignore: true}
  files:
    old.csv: "id,amount,loaded_on\n1,5,2026-03-01\n"
    new.csv: "id,amount,loaded_on\n1,5,2026-03-02\n"

rules.ignore:
  text: |
    rules:
      - {column_names: [loaded_on], ignore: true}
  files:
    old.csv: "id,amount,loaded_on\n1,5,2026-03-01\n"
    new.csv: "id,amount,loaded_on\n1,5,2026-03-02\n"

rules.rename_to:
  text: |
    rules:
      - {column_names: [amt], rename_to: amount}
  files:
    old.csv: "id,day,amt\n1,2026-03-01,10\n2,2026-03-02,20\n"

rules.null_values:
  text: |
    rules:
      - {column_names: [note], null_values: [N/A]}
  matches: {note: ["N/A", null]}

rules.regex_replace:
  text: |
    rules:
      - {column_names: [plate], regex_replace: {'[ -]': ''}}
  matches: {plate: ["AB-12 CD", "AB12CD"]}

rules.whitespace_mode:
  text: |
    rules:
      - {column_names: [city], whitespace_mode: both}
  matches: {city: [" Oslo ", "Oslo"]}

rules.case_insensitive:
  text: |
    rules:
      - {column_names: [email], case_insensitive: true}
  matches: {email: ["Ann@Example.com", "ann@example.com"]}

rules.value_map:
  text: |
    rules:
      - {column_names: [status], value_map: {O: open, S: shipped}}
  matches: {status: ["S", "shipped"]}

rules.pad_zeros:
  text: |
    rules:
      - {column_names: [zip], pad_zeros: 5}
  matches: {zip: ["501", "00501"]}

rules.datetime_format:
  text: |
    rules:
      - {column_names: [day], datetime_format: '%d/%m/%Y'}
  matches: {day: ["31/01/2026", "2026-01-31"]}

rules.split:
  text: |
    source: {path: old.csv}    # red;blue
    target: {path: new.json}   # ["red", "blue"]
    rules:
      - {column_names: [tags], split: ';'}
  files:
    old.csv: "id,tags\n1,red;blue\n"
    new.json: "{\"id\": 1, \"tags\": [\"red\", \"blue\"]}"

rules.number_format:
  text: |
    rules:
      - {column_names: [amount], number_format: {currency: $, thousands: ','}}
  matches: {amount: ["($1,234.50)", "-1234.5"]}

rules.number_format.currency:
  text: |
    rules:
      - {column_names: [amount], number_format: {currency: USD}}
  matches: {amount: ["12.50 USD", "12.5"]}

rules.number_format.thousands:
  text: |
    rules:
      - {column_names: [amount], number_format: {thousands: ' '}}
  matches: {amount: ["1 234 567", "1234567"]}

rules.number_format.decimal:
  text: |
    rules:
      - {column_names: [amount], number_format: {decimal: ','}}
  matches: {amount: ["12,5", "12.5"]}

rules.epoch_unit:
  text: |
    rules:
      - {column_names: [paid_at], epoch_unit: milliseconds}
  matches: {paid_at: ["1769860800000", "2026-01-31T12:00:00Z"]}

rules.binary_format:
  text: |
    rules:
      - {column_names: [digest], binary_format: base64}
  matches: {digest: ["AP8=", '\x00ff']}

rules.assume_timezone:
  text: |
    rules:
      - {column_names: [paid_at], assume_timezone: Europe/Oslo}
  matches: {paid_at: ["2026-01-31 13:00:00", "2026-01-31T12:00:00Z"]}

rules.timezone:
  text: |
    rules:
      - {column_names: [paid_at], timezone: Europe/Oslo}
  files:
    old.csv: "id,paid_at\n1,2026-01-31T13:00:00+01:00\n"
    new.csv: "id,paid_at\n1,2026-01-31T12:00:00Z\n"
  same_without: true

rules.cast_to:
  text: |
    rules:
      - {column_names: [paid_at], cast_to: Date}
  matches: {paid_at: ["2026-01-31 13:45:00", "2026-01-31"]}

rules.absolute_tolerance:
  text: |
    rules:
      - {column_names: [amount], absolute_tolerance: 0.005}
  matches: {amount: ["19.996", "20.00"]}

rules.relative_tolerance:
  text: |
    rules:
      - {column_names: [amount], relative_tolerance: 0.01}
  matches: {amount: ["200", "202"]}

rules.max_levenshtein_distance:
  text: |
    rules:
      - {column_names: [surname], max_levenshtein_distance: 1}
  matches: {surname: ["Meyer", "Meier"]}

rules.min_jaro_winkler_similarity:
  text: |
    rules:
      - {column_names: [given_name], min_jaro_winkler_similarity: 0.9}
  matches: {given_name: ["Martha", "Marhta"]}

rules.time_tolerance:
  text: |
    rules:
      - {column_names: [paid_at], time_tolerance: 1s}
  matches: {paid_at: ["2026-01-31 13:00:00.400", "2026-01-31 13:00:00"]}

rules.treat_null_as_equal:
  text: |
    rules:
      - {column_names: [note], treat_null_as_equal: false}
  files:
    old.csv: "id,note\n1,\n"
    new.csv: "id,note\n1,\n"
  exit_code: 1

# Files

file.path:
  text: |
    source: {path: "exports/orders-*.csv"}
  files:
    exports/orders-1.csv: "id,day,amount\n1,2026-03-01,10\n"
    exports/orders-2.csv: "id,day,amount\n2,2026-03-02,20\n"

file.format:
  text: |
    source: {path: orders.txt, format: ndjson}
  files:
    orders.txt: "{\"id\": 1, \"amount\": 10}\n"
    new.csv: "id,amount\n1,10\n"

file.options:
  text: |
    source: {path: old.csv, options: {separator: ";", decimal_comma: true}}
  files:
    old.csv: "id;amount\n1;10,5\n"
    new.csv: "id,amount\n1,10.5\n"

file.options.separator:
  text: |
    source: {path: old.csv, options: {separator: "~"}}
  files:
    old.csv: "id~amount\n1~10\n"
    new.csv: "id,amount\n1,10\n"

file.options.quote_char:
  text: |
    source: {path: old.csv, options: {quote_char: "'"}}
  files:
    old.csv: "id,city\n1,'Oslo, Norway'\n"
    new.csv: "id,city\n1,\"Oslo, Norway\"\n"

file.options.escape_char:
  text: |
    source: {path: old.csv, options: {escape_char: '\'}}
  files:
    old.csv: "id,city\n1,Oslo\\, Norway\n2,\\N\n"
    new.csv: "id,city\n1,\"Oslo, Norway\"\n2,\n"

file.options.escapes_in:
  text: |
    source: {path: old.csv, options: {escape_char: '\', escapes_in: quoted_fields}}
  files:
    old.csv: "id,folder\n1,D:\\new\n"
    new.csv: "id,folder\n1,D:\\new\n"

file.options.line_ending:
  text: |
    source: {path: old.csv, options: {escape_char: '\', quote_char: null, has_header: false, line_ending: crlf}}
    target: {path: new.csv, options: {has_header: false}}
    primary_keys: [column_1]
  files:
    old.csv: "1\tOslo\r\n2\tRome\r\n"
    new.csv: "1,Oslo\n2,Rome\n"

file.options.has_header:
  text: |
    source: {path: old.csv, options: {has_header: false}}
    target: {path: new.csv, options: {has_header: false}}
    primary_keys: [column_1]
  files:
    old.csv: "1,2026-03-01,10\n"
    new.csv: "1,2026-03-01,10\n"

file.options.skip_rows:
  text: |
    source: {path: old.csv, options: {skip_rows: 1}}
  files:
    old.csv: "7,2026-03-09,1\nid,day,amount\n1,2026-03-01,10\n2,2026-03-02,20\n"

file.options.skip_footer:
  text: |
    source: {path: old.csv, options: {skip_footer: 1}}
  files:
    old.csv: "id,day,amount\n1,2026-03-01,10\n2,2026-03-02,20\nTotal,,30\n"

file.options.null_values:
  text: |
    source: {path: old.csv, options: {null_values: [N/A]}}
  files:
    old.csv: "id,amount\n1,N/A\n"
    new.csv: "id,amount\n1,\n"

file.options.encoding:
  text: |
    source: {path: windows.csv, options: {encoding: windows-1252}}
  files:
    new.csv: "id,city\n1,Tromsø\n"

file.options.decimal_comma:
  text: |
    source: {path: old.csv, options: {decimal_comma: true}}
  files:
    old.csv: "id;amount\n1;1.234,5\n"
    new.csv: "id,amount\n1,1234.5\n"

file.options.infer_schema:
  text: |
    source: {path: old.csv, options: {infer_schema: false}}   # 1.10 then differs from 1.1
    target: {path: new.csv, options: {infer_schema: false}}
  files:
    old.csv: "id,code\n1,1.10\n"
    new.csv: "id,code\n1,1.1\n"
  exit_code: 1

file.options.try_parse_dates:
  text: |
    source: {path: old.csv, options: {try_parse_dates: false}}   # dates are compared as they are spelled
    target: {path: new.csv, options: {try_parse_dates: false}}
  files:
    old.csv: "id,at\n1,2026-03-01 10:00:00\n"
    new.csv: "id,at\n1,2026-03-01T10:00:00\n"
  exit_code: 1

file.options.sheet_name:
  text: |
    source: {path: book.xlsx, options: {sheet_name: March}}

file.options.trust_formula_results:
  text: |
    source: {path: formulas.xlsx, options: {trust_formula_results: true}}

file.options.hive_partitioning:
  text: |
    source: {path: exports, options: {hive_partitioning: false}}   # exports/batch=1/ adds no column
  files:
    exports/batch=1/orders.csv: "id,day,amount\n1,2026-03-01,10\n2,2026-03-02,20\n"

file.options.storage_options:
  text: |
    source:
      path: s3://exports/orders.parquet
      options:
        storage_options: {region: eu-north-1, access_key_id: "${KEY_ID}", secret_access_key: "${SECRET}"}
  only_validate: true

file.options.infer_schema_length:
  text: |
    source: {path: old.csv, options: {infer_schema_length: 1000}}
  same_without: true

file.where:
  text: |
    source: {path: old.csv, where: "amount > 10"}
  files:
    new.csv: "id,day,amount\n2,2026-03-02,20\n"

file.computed:
  text: |
    source: {path: old.csv, computed: {cents: "amount * 100"}}
  files:
    new.csv: "id,day,amount,cents\n1,2026-03-01,10,1000\n2,2026-03-02,20,2000\n"

# Delta Lake and Iceberg

delta.table_uri:
  text: |
    source: {type: delta, table_uri: lake/orders}

delta.version:
  text: |
    source: {type: delta, table_uri: lake/orders, version: 0}
  files:
    new.csv: "id,day,amount\n1,2026-03-01,10\n"

delta.storage_options:
  text: |
    source:
      type: delta
      table_uri: s3://lake/orders
      storage_options: {region: eu-north-1, access_key_id: "${KEY_ID}", secret_access_key: "${SECRET}"}
  only_validate: true

delta.where:
  text: |
    source: {type: delta, table_uri: lake/orders, where: "amount > 10"}
  files:
    new.csv: "id,day,amount\n2,2026-03-02,20\n"

delta.computed:
  text: |
    source: {type: delta, table_uri: lake/orders, computed: {cents: "amount * 100"}}
  files:
    new.csv: "id,day,amount,cents\n1,2026-03-01,10,1000\n2,2026-03-02,20,2000\n"

iceberg.table_uri:
  text: |
    source: {type: iceberg, table_uri: iceberg/orders/metadata/v2.metadata.json}

iceberg.catalog:
  text: |
    source:
      type: iceberg
      table: sales.orders
      catalog:
        uri: https://catalog.example.com/api
  only_validate: true

iceberg.catalog.uri:
  text: |
    source:
      type: iceberg
      table: sales.orders
      catalog:
        uri: https://catalog.example.com/api
  only_validate: true

iceberg.catalog.warehouse:
  text: |
    source:
      type: iceberg
      table: sales.orders
      catalog:
        uri: https://catalog.example.com/api
        warehouse: lake
  only_validate: true

iceberg.catalog.prefix:
  text: |
    source:
      type: iceberg
      table: sales.orders
      catalog:
        uri: https://catalog.example.com/api
        prefix: production
  only_validate: true

iceberg.catalog.token:
  text: |
    source:
      type: iceberg
      table: sales.orders
      catalog:
        uri: https://catalog.example.com/api
        token: ${TOKEN}
  only_validate: true

iceberg.catalog.client_id:
  text: |
    source:
      type: iceberg
      table: sales.orders
      catalog:
        uri: https://catalog.example.com/api
        client_id: nightly
        client_secret: ${CLIENT_SECRET}
  only_validate: true

iceberg.catalog.client_secret:
  text: |
    source:
      type: iceberg
      table: sales.orders
      catalog:
        uri: https://catalog.example.com/api
        client_id: nightly
        client_secret: ${CLIENT_SECRET}
  only_validate: true

iceberg.catalog.oauth2_server_uri:
  text: |
    source:
      type: iceberg
      table: sales.orders
      catalog:
        uri: https://catalog.example.com/api
        client_id: nightly
        client_secret: ${CLIENT_SECRET}
        oauth2_server_uri: https://login.example.com/token
  only_validate: true

iceberg.catalog.scope:
  text: |
    source:
      type: iceberg
      table: sales.orders
      catalog:
        uri: https://catalog.example.com/api
        client_id: nightly
        client_secret: ${CLIENT_SECRET}
        scope: lake.read
  only_validate: true

iceberg.catalog.signing_name:
  text: |
    source:
      type: iceberg
      table: sales.orders
      catalog:
        uri: https://catalog.example.com/api
        signing_name: glue
  only_validate: true

iceberg.catalog.signing_region:
  text: |
    source:
      type: iceberg
      table: sales.orders
      catalog:
        uri: https://catalog.example.com/api
        signing_name: glue
        signing_region: eu-north-1
  only_validate: true

iceberg.table:
  text: |
    source:
      type: iceberg
      table: sales.orders
      catalog:
        uri: https://catalog.example.com/api
  only_validate: true

iceberg.snapshot_id:
  text: |
    source: {type: iceberg, table_uri: iceberg/orders, snapshot_id: 1}
  files:
    new.csv: "id,day,amount\n1,2026-03-01,10\n"

iceberg.storage_options:
  text: |
    source:
      type: iceberg
      table_uri: s3://lake/orders/metadata/v2.metadata.json
      storage_options: {region: eu-north-1, access_key_id: "${KEY_ID}", secret_access_key: "${SECRET}"}
  only_validate: true

iceberg.where:
  text: |
    source: {type: iceberg, table_uri: iceberg/orders, where: "amount > 10"}
  files:
    new.csv: "id,day,amount\n2,2026-03-02,20\n"

iceberg.computed:
  text: |
    source: {type: iceberg, table_uri: iceberg/orders, computed: {cents: "amount * 100"}}
  files:
    new.csv: "id,day,amount,cents\n1,2026-03-01,10,1000\n2,2026-03-02,20,2000\n"

# Every SQL side

sql.table:
  text: |
    source: {type: database, uri: "sqlite://shop.sqlite", table: main.old_orders}

sql.query:
  text: |
    source: {type: database, uri: "sqlite://shop.sqlite", query: "SELECT id, day, amount FROM old_orders"}

sql.where:
  text: |
    source: {type: database, uri: "sqlite://shop.sqlite", table: old_orders, where: "amount > 10"}
  files:
    new.csv: "id,day,amount\n2,2026-03-02,20\n"

sql.computed:
  text: |
    source: {type: database, uri: "sqlite://shop.sqlite", table: old_orders, computed: {cents: "amount * 100"}}
  files:
    new.csv: "id,day,amount,cents\n1,2026-03-01,10,1000\n2,2026-03-02,20,2000\n"

sql.pushdown:
  text: |
    source: {type: database, uri: "sqlite://shop.sqlite", table: old_orders, pushdown: false}
    target: {type: database, uri: "sqlite://shop.sqlite", table: orders, pushdown: false}

sql.restricted_rows:
  text: |
    source: {type: database, uri: "postgresql://reader@old-db/shop", table: orders, restricted_rows: allow}
  only_validate: true

sql.unmasked_columns:
  text: |
    source: {type: bigquery, project: acme, table: shop.orders, unmasked_columns: [email]}
  only_validate: true

# BigQuery

bigquery.project:
  text: |
    source: {type: bigquery, project: acme, table: shop.orders}
  only_validate: true

bigquery.dataset:
  text: |
    source: {type: bigquery, project: acme, dataset: shop, table: orders}
  only_validate: true

bigquery.location:
  text: |
    source: {type: bigquery, project: acme, table: shop.orders, location: EU}
  only_validate: true

bigquery.credentials_path:
  text: |
    source: {type: bigquery, project: acme, table: shop.orders, credentials_path: key.json}
  only_validate: true

bigquery.access_token:
  text: |
    source: {type: bigquery, project: acme, table: shop.orders, access_token: "${TOKEN}"}
  only_validate: true

bigquery.access_token_path:
  text: |
    source: {type: bigquery, project: acme, table: shop.orders, access_token_path: token.txt}
  only_validate: true

bigquery.impersonate_service_account:
  text: |
    source:
      type: bigquery
      project: acme
      table: shop.orders
      impersonate_service_account: reader@acme.iam.gserviceaccount.com
  only_validate: true

bigquery.maximum_bytes_billed:
  text: |
    source:
      type: bigquery
      project: acme
      table: shop.orders
      maximum_bytes_billed: 10000000000
  only_validate: true

bigquery.endpoint:
  text: |
    source:
      type: bigquery
      project: acme
      table: shop.orders
      endpoint: https://bigquery-private.p.googleapis.com
  only_validate: true

# Databases that a URI names

database.uri:
  text: |
    source: {type: database, uri: "sqlite://shop.sqlite", table: old_orders}

database.password:
  text: |
    source:
      type: database
      uri: postgresql://reader@old-db/shop
      table: orders
      password: ${PASSWORD}
  only_validate: true

database.access_token:
  text: |
    source:
      type: database
      uri: trino://reader@trino.example.com:443/hive/shop
      table: orders
      access_token: ${TOKEN}
  only_validate: true

database.access_token_path:
  text: |
    source:
      type: database
      uri: trino://reader@trino.example.com:443/hive/shop
      table: orders
      access_token_path: token.txt
  only_validate: true

database.partition_on:
  text: |
    source: {type: database, uri: "sqlite://shop.sqlite", table: old_orders, partition_on: id, partitions: 8}

database.partitions:
  text: |
    source: {type: database, uri: "sqlite://shop.sqlite", table: old_orders, partition_on: id, partitions: 8}

# Databricks

databricks.profile:
  text: |
    source: {type: databricks, profile: prod, table: main.shop.orders}
  only_validate: true

databricks.server_hostname:
  text: |
    source:
      type: databricks
      server_hostname: dbc-a1b2345c-d6e7.cloud.databricks.com
      http_path: /sql/1.0/warehouses/a1b234c567d8e9fa
      table: main.shop.orders
      access_token: ${TOKEN}
  only_validate: true

databricks.http_path:
  text: |
    source:
      type: databricks
      server_hostname: dbc-a1b2345c-d6e7.cloud.databricks.com
      http_path: /sql/1.0/warehouses/a1b234c567d8e9fa
      table: main.shop.orders
      access_token: ${TOKEN}
  only_validate: true

databricks.access_token:
  text: |
    source:
      type: databricks
      server_hostname: dbc-a1b2345c-d6e7.cloud.databricks.com
      http_path: /sql/1.0/warehouses/a1b234c567d8e9fa
      table: main.shop.orders
      access_token: ${TOKEN}
  only_validate: true

databricks.client_id:
  text: |
    source:
      type: databricks
      server_hostname: dbc-a1b2345c-d6e7.cloud.databricks.com
      http_path: /sql/1.0/warehouses/a1b234c567d8e9fa
      table: main.shop.orders
      client_id: ${CLIENT_ID}
      client_secret: ${CLIENT_SECRET}
  only_validate: true

databricks.client_secret:
  text: |
    source:
      type: databricks
      server_hostname: dbc-a1b2345c-d6e7.cloud.databricks.com
      http_path: /sql/1.0/warehouses/a1b234c567d8e9fa
      table: main.shop.orders
      client_id: ${CLIENT_ID}
      client_secret: ${CLIENT_SECRET}
  only_validate: true

databricks.catalog:
  text: |
    source: {type: databricks, profile: prod, table: shop.orders, catalog: main}
  only_validate: true

databricks.schema_name:
  text: |
    source: {type: databricks, profile: prod, table: orders, catalog: main, schema_name: shop}
  only_validate: true

databricks.endpoint:
  text: |
    source:
      type: databricks
      server_hostname: dbc-a1b2345c-d6e7.cloud.databricks.com
      http_path: /sql/1.0/warehouses/a1b234c567d8e9fa
      table: main.shop.orders
      access_token: ${TOKEN}
      endpoint: https://databricks.example.com
  only_validate: true

# DuckDB

duckdb.database:
  text: |
    source: {type: duckdb, database: shop.duckdb, table: orders}

duckdb.motherduck_token:
  text: |
    source: {type: duckdb, database: "md:shop", table: orders, motherduck_token: "${TOKEN}"}
  only_validate: true

# Snowflake

snowflake.connection_name:
  text: |
    source: {type: snowflake, connection_name: prod, table: orders}
  only_validate: true

snowflake.account:
  text: |
    source:
      type: snowflake
      account: myorg-myaccount
      user: reader
      password: ${PASSWORD}
      warehouse: compute_wh
      database: shop
      schema_name: public
      table: orders
  only_validate: true

snowflake.user:
  text: |
    source: {type: snowflake, connection_name: prod, table: orders, user: reader}
  only_validate: true

snowflake.warehouse:
  text: |
    source: {type: snowflake, connection_name: prod, table: orders, warehouse: compute_wh}
  only_validate: true

snowflake.database:
  text: |
    source: {type: snowflake, connection_name: prod, table: orders, database: shop}
  only_validate: true

snowflake.schema_name:
  text: |
    source: {type: snowflake, connection_name: prod, table: orders, schema_name: public}
  only_validate: true

snowflake.role:
  text: |
    source: {type: snowflake, connection_name: prod, table: orders, role: analyst}
  only_validate: true

snowflake.authenticator:
  text: |
    source:
      type: snowflake
      connection_name: prod
      table: orders
      authenticator: externalbrowser
  only_validate: true

snowflake.password:
  text: |
    source: {type: snowflake, connection_name: prod, table: orders, password: "${PASSWORD}"}
  only_validate: true

snowflake.token:
  text: |
    source: {type: snowflake, connection_name: prod, table: orders, token: "${TOKEN}"}
  only_validate: true

snowflake.token_file_path:
  text: |
    source:
      type: snowflake
      connection_name: prod
      table: orders
      token_file_path: token.txt
  only_validate: true

snowflake.private_key_path:
  text: |
    source:
      type: snowflake
      connection_name: prod
      table: orders
      private_key_path: rsa_key.p8
  only_validate: true

snowflake.private_key:
  text: |
    source:
      type: snowflake
      connection_name: prod
      table: orders
      private_key: ${PRIVATE_KEY}
  only_validate: true

snowflake.private_key_passphrase:
  text: |
    source:
      type: snowflake
      connection_name: prod
      table: orders
      private_key_path: rsa_key.p8
      private_key_passphrase: ${PASSPHRASE}
  only_validate: true

snowflake.oauth_client_id:
  text: |
    source:
      type: snowflake
      connection_name: prod
      table: orders
      oauth_client_id: nightly
      oauth_client_secret: ${CLIENT_SECRET}
      oauth_token_request_url: https://login.example.com/token
  only_validate: true

snowflake.oauth_client_secret:
  text: |
    source:
      type: snowflake
      connection_name: prod
      table: orders
      oauth_client_id: nightly
      oauth_client_secret: ${CLIENT_SECRET}
      oauth_token_request_url: https://login.example.com/token
  only_validate: true

snowflake.oauth_token_request_url:
  text: |
    source:
      type: snowflake
      connection_name: prod
      table: orders
      oauth_client_id: nightly
      oauth_client_secret: ${CLIENT_SECRET}
      oauth_token_request_url: https://login.example.com/token
  only_validate: true

snowflake.oauth_scope:
  text: |
    source:
      type: snowflake
      connection_name: prod
      table: orders
      oauth_client_id: nightly
      oauth_client_secret: ${CLIENT_SECRET}
      oauth_token_request_url: https://login.example.com/token
      oauth_scope: session:role:analyst
  only_validate: true

snowflake.endpoint:
  text: |
    source:
      type: snowflake
      account: myorg-myaccount
      user: reader
      password: ${PASSWORD}
      warehouse: compute_wh
      database: shop
      schema_name: public
      table: orders
      endpoint: https://myorg-myaccount.privatelink.snowflakecomputing.com
  only_validate: true

# A suite

comparisons:
  text: |
    comparisons:
      - name: orders
      - name: large-orders
        source: {where: "amount > 10"}
        target: {where: "amount > 10"}

discover:
  text: |
    source: {type: duckdb, database: shop.duckdb}
    target: {type: duckdb, database: shop.duckdb}
    discover: {source_schema: legacy, target_schema: main}

discover.source_schema:
  text: |
    source: {type: duckdb, database: shop.duckdb}
    target: {type: duckdb, database: shop.duckdb}
    discover: {source_schema: legacy, target_schema: main}

discover.target_schema:
  text: |
    source: {type: duckdb, database: shop.duckdb}
    target: {type: duckdb, database: shop.duckdb}
    discover: {source_schema: legacy, target_schema: main}

discover.include:
  text: |
    source: {type: duckdb, database: shop.duckdb}
    target: {type: duckdb, database: shop.duckdb}
    discover: {source_schema: legacy, target_schema: main, include: ["order*"]}

discover.exclude:
  text: |
    source: {type: duckdb, database: shop.duckdb}
    target: {type: duckdb, database: shop.duckdb}
    discover: {source_schema: legacy, target_schema: main, exclude: ["*_backup"]}

discover.views:
  text: |
    source: {type: duckdb, database: shop.duckdb}
    target: {type: duckdb, database: shop.duckdb}
    discover: {source_schema: legacy, target_schema: main, views: true}
