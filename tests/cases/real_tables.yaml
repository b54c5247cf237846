# Tables with no key or repeated keys, windows, samples, and the rules that reshape a value. The fields are those of
# tables.yaml.

# No key
no_key_order_does_not_count:
  columns: [tag text, n int, day date]
  keys: []
  source: [[x, 1, "2026-03-01"], [null, null, null], [x, 1, "2026-03-01"], [y, 2, null]]
  target: [[y, 2, null], [x, 1, "2026-03-01"], [null, null, null], [x, 1, "2026-03-01"]]
  expect: [0, 0, 0]
no_key_every_copy_counts:
  columns: [tag text, n int]
  keys: []
  source: [[x, 1], [x, 1], [y, 2], [y, 2], [y, 2], [z, 3]]
  target: [[w, 0], [w, 0], [y, 2], [z, 3], [z, 3]]
  expect: [3, 4, 0]
no_key_cells_do_not_trade_places:
  columns: [a text, b text]
  keys: []
  source: [[p, q], [r, s], ["1|", "2"], [null, "~"], ["", t]]
  target: [[p, s], [r, q], ["1", "|2"], ["~", null], [null, t]]
  expect: [5, 5, 0]
no_key_collation_does_not_forgive:
  columns: [tag nocase]
  keys: []
  source: [[x], [X], ["y "]]
  target: [[x], [x], [y]]
  expect: [2, 2, 0]
no_key_twins_after_rules:
  columns: [tag text, loaded int]
  keys: []
  config: {rules: [{column_names: [tag], whitespace_mode: both, null_values: ["-"]}, {column_names: [loaded], ignore: true}]}
  source: [[x, 1], [" x", 2], ["-", 3]]
  target: [["x ", 4], [null, 5], [x, 6]]
  expect: [0, 0, 0]
no_key_integers_against_doubles:
  columns: [n int]
  target_columns: [n double]
  keys: []
  source: [[0], [7], [7], [8]]
  target: [["-0.0"], [7.0], [7.0], [8.5]]
  expect: [1, 1, 0]
no_key_both_zeros_are_one:
  columns: [v double]
  keys: []
  source: [["0.0"], ["-0.0"], [1.5]]
  target: [["-0.0"], ["-0.0"], [2.5]]
  expect: [1, 1, 0]
no_key_text_spells_a_number_in_two_ways:
  columns: [v text]
  target_columns: ["v number(12,2)"]
  keys: []
  source: [["1.50"], ["1.5"], ["2"], [none]]
  target: [[1.5], [1.5], [2], [3]]
  expect: [1, 1, 0]
no_key_unparsed_text_pairs_with_itself:
  columns: [v text]
  keys: []
  config: {rules: [{column_names: [v], cast_to: Int64}]}
  source: [["07"], [soon], [later]]
  target: [["7"], [soon], [null]]
  expect: [1, 1, 0]
  mentions: [cannot be read as integer]
no_key_tolerance_pairs_in_sorted_order:
  columns: [tag text, v double]
  keys: []
  config: {rules: [{column_names: [v], absolute_tolerance: 0.1}]}
  source: [[x, 9.0], [x, -2.0], [x, 10.0], [x, 10.02], [y, 1.0]]
  target: [[x, 10.01], [x, 9.01], [x, -2.01], [y, 2.0]]
  expect: [0, 1, 1]
  mismatches: {v: 1}
no_key_and_no_exact_column:
  columns: [v double]
  keys: []
  config: {default_absolute_tolerance: 0.1}
  source: [[5.0], [1.0], [3.0]]
  target: [[1.01], [3.01], [5.5], [9.0]]
  expect: [1, 0, 1]
no_key_twins_with_nulls_that_differ:
  columns: [tag text, v int]
  keys: []
  config: {rules: [{column_names: [v], treat_null_as_equal: false}]}
  source: [[x, null], [x, 1], [x, 2]]
  target: [[x, 2], [x, null], [x, 1], [x, null]]
  expect: [1, 0, 1]
no_key_and_nothing_to_compare:
  columns: [v int]
  keys: []
  config: {rules: [{column_names: [v], ignore: true}]}
  source: [[1]]
  target: [[2]]
  error: ConfigError

# Repeated keys
twins_pair_before_the_rest:
  columns: [id int, v text]
  config: {duplicate_keys: pair}
  source: [[1, a], [1, m], [1, n], [null, p], [null, p], [2, q]]
  target: [[1, m], [1, n], [1, z], [null, p], [2, q], [2, q]]
  expect: [1, 1, 1]
leftovers_sort_by_the_names_of_their_columns:
  columns: [id int, b int, a int]
  config: {duplicate_keys: pair}
  source: [[1, 1, 10], [1, 2, 9], [1, 3, null]]
  target: [[1, 5, 10], [1, 6, 9], [1, 7, null], [1, 0, 11]]
  expect: [1, 0, 3]
  mismatches: {b: 3}
leftovers_sort_by_code_point:
  columns: [id int, a nocase, b int]
  config: {duplicate_keys: pair}
  source: [[1, a, 1], [1, B, 2]]
  target: [[1, B, 3]]
  expect: [0, 1, 1]
  mismatches: {b: 1}
keys_may_repeat_and_do_not:
  columns: [id int, v text]
  config: {duplicate_keys: pair}
  source: [[1, a], [2, b], [null, c]]
  target: [[1, a], [3, b], [null, d]]
  expect: [1, 1, 1]
a_repeated_key_is_named:
  columns: [id int, v text]
  source: [[1, a], [7, b], [7, b]]
  target: [[1, a], [7, b]]
  error: DataIntegrityError
  mentions: ["duplicate_keys: pair", --show-values]

# Windows
window_starts_at_since_and_ends_before_until:
  columns: [id int, v text, at timestamp]
  config: {window: {column: at, since: "2026-03-01T01:00:00+01:00", until: "2026-03-02"}}
  source: [[1, a, "2026-02-28 23:59:59.999999"], [2, a, "2026-03-01 00:00:00"], [3, a, "2026-03-01 23:59:59.999999"], [4, a, "2026-03-02 00:00:00"], [5, a, null]]
  target: [[1, b, "2026-02-28 23:59:59.999999"], [2, b, "2026-03-01 00:00:00"], [3, b, "2026-03-01 23:59:59.999999"], [4, b, "2026-03-02 00:00:00"], [5, b, null]]
  expect: [0, 0, 3]
  mentions: [leaves out the rows before 2026-03-01T00:00:00+00:00]
window_goes_by_the_key_on_both_sides:
  columns: [id int, v text, at timestamp]
  config: {window: {column: at, since: "2026-03-01", until: "2026-03-10"}, rules: [{column_names: [at], ignore: true}]}
  source: [[1, new, "2026-03-05 00:00:00"], [2, old, "2020-01-01 00:00:00"], [3, old, "2026-03-05 00:00:00"], [4, a, "2026-03-05 00:00:00"], [5, a, "2020-01-01 00:00:00"], [6, a, null]]
  target: [[1, old, "2020-01-01 00:00:00"], [2, new, "2026-03-05 00:00:00"], [3, new, "2026-03-11 00:00:00"], [6, b, "2026-03-11 00:00:00"]]
  expect: [0, 1, 2]
window_with_only_an_end:
  columns: [id text, v text, at date]
  config: {window: {column: at, until: "2026-03-09 00:00:01"}}
  source: [[a, new, "2026-03-10"], [b, a, "2026-03-09"], [c, a, "2026-03-10"], [null, new, "2026-03-10"]]
  target: [[a, old, "2026-03-01"], [b, b, "2026-03-09"], [null, old, "2026-03-01"]]
  expect: [0, 0, 1]
window_brings_in_a_null_key:
  columns: [id int, v text, at date]
  config: {window: {column: at, since: "2026-03-01"}}
  source: [[null, new, "2026-03-05"], [1, a, "2020-01-01"]]
  target: [[null, old, "2020-01-01"]]
  expect: [0, 0, 1]
window_sees_a_stale_copy_of_a_recent_key:
  columns: [id int, v text, at date]
  config: {window: {column: at, since: "2026-03-01"}, duplicate_keys: pair}
  source: [[1, new, "2026-03-05"], [2, a, "2020-01-01"]]
  target: [[1, new, "2026-03-05"], [1, old, "2020-01-01"], [2, a, "2020-01-01"], [2, a, "2020-01-01"]]
  expect: [1, 0, 0]
window_does_not_hide_a_repeated_key:
  columns: [id int, v text, at date]
  config: {window: {column: at, since: "2026-03-01"}}
  source: [[1, new, "2026-03-05"]]
  target: [[1, new, "2026-03-05"], [1, old, "2020-01-01"]]
  error: DataIntegrityError
window_leaves_out_a_repeated_key_that_is_in_flight:
  columns: [id int, v text, at int]
  config: {window: {column: at, since: 5, until: 9}}
  source: [[1, a, 5], [2, a, 10], [3, a, 5], [3, a, 6]]
  target: [[1, a, 5], [2, a, 5], [2, a, 6], [3, a, 10]]
  expect: [0, 0, 0]
window_that_ends_before_it_starts:
  columns: [id int, v text]
  config: {window: {column: id, since: 2, until: 1}, allow_empty: true}
  source: [[1, a]]
  target: [[1, b]]
  error: ConfigError
window_on_the_key_between_two_integers:
  columns: [id int, v text]
  config: {window: {column: id, since: -1.5, until: 2.5}}
  source: [[-2, a], [-1, a], [2, a], [3, a]]
  target: [[-2, b], [-1, b], [2, b], [3, b]]
  expect: [0, 0, 2]
window_on_decimals_and_doubles:
  columns: [id int, v text, "n number(12,2)"]
  target_columns: [id int, v text, n double]
  config: {window: {column: n, since: 0.1, until: 10.005}}
  source: [[1, a, 0.09], [2, a, 0.1], [3, a, 10], [4, a, 10.01]]
  target: [[1, b, 0.09], [2, b, 0.1], [3, b, 10], [4, b, 10.01]]
  expect: [0, 0, 2]
window_on_text_keeps_what_it_cannot_read:
  columns: [id int, v text, at text]
  config: {window: {column: at, since: "2026-03-01"}}
  source: [[1, a, "2026-02-01"], [2, a, "2026-03-01T10:00:00"], [3, a, soon]]
  target: [[1, b, "2026-02-01"], [2, b, "2026-03-01T10:00:00"], [3, b, soon]]
  expect: [0, 0, 2]
window_with_no_key:
  columns: [v text, at timestamptz]
  keys: []
  config: {window: {column: at, since: "2026-03-01"}}
  source: [[a, "2026-03-01T00:30:00+01:00"], [b, "2026-02-28T23:30:00-01:00"], [c, null]]
  target: [[c, null], [c, null]]
  expect: [1, 1, 0]
window_with_no_key_on_an_ignored_column:
  columns: [v text, at date]
  keys: []
  config: {window: {column: at, since: "2026-03-01"}, rules: [{column_names: [at], ignore: true}]}
  source: [[a, "2026-03-05"], [b, "2026-03-05"], [c, "2020-01-01"]]
  target: [[a, "2020-01-01"]]
  expect: [0, 1, 0]
window_that_is_empty:
  columns: [id int, at date]
  config: {window: {column: at, since: "2040-01-01"}}
  source: [[1, "2026-03-01"]]
  target: [[1, "2026-03-01"]]
  error: DataIntegrityError
  mentions: [allow_empty, window]
window_with_a_bound_of_another_kind:
  columns: [id int, at date]
  config: {window: {column: at, since: 5}}
  source: [[1, "2026-03-01"]]
  target: [[1, "2026-03-01"]]
  error: ConfigError

# Samples. The counts come from the MD5 of each key's text, worked out apart from the engine.
sample_picks_the_same_keys_everywhere:
  columns: [id int, tag text, v int]
  keys: [id, tag]
  config: {sample_fraction: 0.5, sample_seed: 3}
  source: [[1, a, 0], [2, é, 0], [3, null, 0], [4, a, 0], [5, a, 0], [6, a, 0], [7, a, 0], [8, a, 0], [9, a, 0], [10, a, 0]]
  target: [[1, a, 1], [2, é, 1], [3, null, 1], [4, a, 1], [5, a, 1], [6, a, 1], [11, a, 1], [12, a, 1], [13, a, 1], [14, a, 1]]
  expect: [1, 3, 4]
  mentions: [95% confidence]

# Rules that reshape a value
dates_that_stand_for_null:
  columns: [id int, day date, at timestamp]
  config: {default_null_values: ["1900-01-01"]}
  source: [[1, "1900-01-01", "1900-01-01 00:00:00"], [2, "1900-01-02", "1900-01-01 00:00:01"]]
  target: [[1, null, null], [2, null, null]]
  expect: [0, 0, 1]
  mismatches: {day: 1, at: 1}
split_keeps_order_and_empty_items:
  columns: [id int, v text]
  config: {rules: [{column_names: [v], split: ", ", whitespace_mode: both}]}
  source: [[1, "a, b"], [2, ""], [3, "a, b"], [4, ""]]
  target: [[1, " a, b"], [2, " "], [3, "b, a"], [4, null]]
  expect: [0, 0, 2]
amounts_as_a_report_spells_them:
  columns: [id int, v text]
  target_columns: [id int, "v number(12,2)"]
  config: {rules: [{column_names: [v], number_format: {currency: $, thousands: ","}}]}
  source: [[1, "$1,234.50"], [2, "($1,234.50)"], [3, "12.5-"], [4, "-$.5"], [5, "1234"], [6, "12,34"], [7, "€5"], [8, "(5"], [9, "0,123"], [10, "(-5)"], [11, "($0.00)"]]
  target: [[1, 1234.5], [2, -1234.5], [3, -12.5], [4, -0.5], [5, 1234], [6, 1234], [7, 5], [8, -5], [9, 123], [10, -5], [11, 0]]
  expect: [0, 0, 5]
amounts_with_a_decimal_comma_and_a_tolerance:
  columns: [id int, v text]
  target_columns: [id int, "v number(12,2)"]
  config: {rules: [{column_names: [v], number_format: {currency: kr., thousands: ., decimal: ","}, absolute_tolerance: 0.01}]}
  source: [[1, "1.234,5 kr."], [2, "kr. 1.234"], [3, "1.23"], [4, "0,99"], [5, "0,98"]]
  target: [[1, 1234.5], [2, 1234], [3, 1.23], [4, 1], [5, 1]]
  expect: [0, 0, 2]
milliseconds_since_1970:
  columns: [id int, at bigint]
  target_columns: [id int, at timestamp]
  config: {rules: [{column_names: [at], epoch_unit: milliseconds}]}
  source: [[1, 1772359200250], [2, -1], [3, 0], [4, 1772359200], [5, 1772359200250], [6, null], [7, 0], [8, 253402300799999]]
  target: [[1, "2026-03-01 10:00:00.25"], [2, "1969-12-31 23:59:59.999"], [3, "1970-01-01 00:00:00"], [4, "2026-03-01 10:00:00"], [5, "2026-03-01 10:00:00.250001"], [6, null], [7, null], [8, "2200-01-01 00:00:00"]]
  expect: [0, 0, 4]
days_since_1970_as_a_key:
  columns: [id int, v int]
  target_columns: [id date, v int]
  config: {rules: [{column_names: [id], epoch_unit: days}]}
  source: [[20513, 1], [0, 2], [20514, 3]]
  target: [["2026-03-01", 1], ["1970-01-01", 9], ["2026-03-03", 3]]
  expect: [1, 1, 1]
base64_is_compared_as_its_bytes:
  columns: [id int, v text]
  config: {rules: [{column_names: [v], binary_format: base64}]}
  source: [[1, "+/8="], [2, "YQ=="], [3, "YQ=="], [4, "YQ=="], [5, "not base64"], [6, ""], [7, "YQ=="]]
  target: [[1, "-_8"], [2, YQ], [3, "Yg=="], [4, "YR=="], [5, "not base64"], [6, null], [7, "yQ=="]]
  expect: [0, 0, 4]
text_and_doubles_cast_to_decimals:
  columns: [id int, v text]
  target_columns: [id int, v double]
  config: {rules: [{column_names: [v], cast_to: Decimal}]}
  source: [[1, "0.10"], [2, "007"], [3, "0.3"], [4, none], [5, "-0"]]
  target: [[1, 0.1], [2, 7], [3, "0.30000000000000004"], [4, 1], [5, 0]]
  expect: [0, 0, 2]
wall_clocks_in_a_zone:
  columns: [id int, at timestamp]
  target_columns: [id int, at timestamptz]
  config: {rules: [{column_names: [at], assume_timezone: Europe/Berlin}]}
  source: [[1, "2026-01-10 12:00:00"], [2, "2026-07-10 12:00:00.5"], [3, "2026-10-25 02:30:00"], [4, "2026-10-25 02:30:00"], [5, "2026-10-25 03:00:00"], [6, "2026-03-29 02:30:00"], [7, "2026-03-29 03:00:00"], [8, "2026-07-10 12:00:00"]]
  target: [[1, "2026-01-10T11:00:00Z"], [2, "2026-07-10T10:00:00.5Z"], [3, "2026-10-25T00:30:00Z"], [4, "2026-10-25T01:30:00Z"], [5, "2026-10-25T01:00:00Z"], [6, "2026-03-29T01:30:00Z"], [7, "2026-03-29T01:00:00Z"], [8, "2026-07-10T12:00:00Z"]]
  expect: [0, 0, 3]
wall_clocks_on_both_sides:
  columns: [id int, at timestamp]
  config: {rules: [{column_names: [at], assume_timezone: America/New_York, time_tolerance: 1s}]}
  source: [[1, "2026-03-08 01:59:59.5"], [2, "2026-03-08 02:30:00"], [3, "2026-03-08 01:59:58"]]
  target: [[1, "2026-03-08 03:00:00"], [2, "2026-03-08 02:30:00"], [3, "2026-03-08 03:00:00"]]
  expect: [0, 0, 1]
wall_clocks_with_no_key:
  columns: [at timestamp]
  target_columns: [at timestamptz]
  keys: []
  config: {rules: [{column_names: [at], assume_timezone: Europe/Berlin}]}
  source: [["2026-10-25 02:30:00"], ["2026-10-25 02:30:00"], ["2026-10-25 03:30:00"]]
  target: [["2026-10-25T01:30:00Z"], ["2026-10-25T00:30:00Z"], ["2026-10-25T03:30:00Z"]]
  expect: [1, 1, 0]
