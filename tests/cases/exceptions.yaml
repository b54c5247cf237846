# Exceptions to the tables' cases, each with its reason. Every list is strict: a case that stops being an
# exception fails the test.
#
#   refuses     under a dialect: pushdown is refused, and another strategy must then give the right answer
#               under NAME_statement: `veridelta sql` refuses, or its statement raises an error for undecided rows
#   gets_wrong  under an engine: it cannot store the values
#               under an emulator: a fault of the emulator, which the real service must not have
#   gets_right  under a route: it is right about a case that one of its engines gets wrong

duckdb: &duckdb
  refuses:
    <<: &everywhere
      dates_that_do_not_parse_are_not_null: &loose_date text with digits may be a date in a looser spelling
      jaro_winkler: it has no exact Jaro-Winkler similarity
      base64_is_compared_as_its_bytes: &base64 base64 is only decoded locally
      no_key_text_spells_a_number_in_two_ways: &spellings it cannot group text with the numbers that it spells
    edit_distance_counts_characters: &edits it has no edit distance in characters
    final_sigma_and_dotted_i: &sigma these letters' lowercase is not trusted

duckdb_statement: *duckdb

postgres: &postgres
  refuses:
    <<: *everywhere
    edit_distance_counts_characters: *edits
    first_alternative_wins: &longest its regular expressions take the longest match

postgres_statement: *postgres

mysql:
  refuses: &mysql
    <<: *everywhere
    edit_distance_counts_characters: *edits
    final_sigma_and_dotted_i: *sigma
    split_keeps_order_and_empty_items: &lists it cannot split text into a list
  gets_wrong:
    special_floats: &nan it cannot store NaN
    values_cast_to_text: its booleans are integers

mysql_statement:
  refuses: *mysql

sqlite:
  refuses:
    dates_that_do_not_parse_are_not_null: *loose_date
    no_key_text_spells_a_number_in_two_ways: *spellings
    split_keeps_order_and_empty_items: *lists
    milliseconds_since_1970: &counts counts from 1970 are only converted locally
    days_since_1970_as_a_key: *counts
    base64_is_compared_as_its_bytes: *base64
    floats_that_do_not_cast_to_integers: any of its columns can hold unparsed text, which might be spelled alike
  gets_wrong:
    special_floats: *nan

sqlite_against_parquet:
  gets_right:
    special_floats: as many rows change with no NaN

postgres_mysql_checksum:
  gets_right:
    values_cast_to_text: the booleans are in Postgres

sqlite_statement:
  gets_right:
    special_floats: it is refused
  refuses:
    <<: &needs_patterns
      date_format: &patterns it needs a regular expression
      dates_that_do_not_parse_are_not_null: *patterns
      digit_class_is_unicode: *patterns
      first_alternative_wins: *patterns
      fraction_in_a_format: *patterns
      iso_text_cast_to_a_date: *patterns
      key_that_does_not_cast: *patterns
      regex_then_cast_then_tolerance: *patterns
      regex_with_groups: *patterns
      replacing_the_empty_text: *patterns
      text_against_integer: *patterns
      text_key_cast_to_an_integer: *patterns
      text_that_does_not_cast_is_not_null: *patterns
      values_cast_to_text: *patterns
      amounts_as_a_report_spells_them: *patterns
      amounts_with_a_decimal_comma_and_a_tolerance: *patterns
      no_key_unparsed_text_pairs_with_itself: *patterns
      text_and_doubles_cast_to_decimals: *patterns
      window_on_text_keeps_what_it_cannot_read: *patterns
    case_folding_reaches_accents: &ascii lowercase is only trusted in ASCII
    final_sigma_and_dotted_i: *sigma
    edit_distance_counts_characters: &functions it needs a function that exists only inside Veridelta
    float_keys_pair_by_value: *functions
    floats_that_do_not_cast_to_integers: *functions
    integer_gap_does_not_overflow: *functions
    jaro_winkler: *functions
    pad_keeps_the_sign_and_never_cuts: *functions
    time_tolerance_includes_its_edge: *functions
    tolerance_does_not_round_an_integer: *functions
    no_key_and_no_exact_column: *functions
    no_key_both_zeros_are_one: *functions
    no_key_integers_against_doubles: *functions
    no_key_text_spells_a_number_in_two_ways: *functions
    no_key_tolerance_pairs_in_sorted_order: *functions
    sample_picks_the_same_keys_everywhere: *functions
    wall_clocks_on_both_sides: *functions
    window_on_decimals_and_doubles: *functions
    split_keeps_order_and_empty_items: *lists
    milliseconds_since_1970: *counts
    days_since_1970_as_a_key: *counts
    base64_is_compared_as_its_bytes: *base64
    special_floats: NaN is stored as text
    window_starts_at_since_and_ends_before_until: it reads only whole seconds

snowflake:
  refuses:
    <<: *everywhere
    split_keeps_order_and_empty_items: *lists
    milliseconds_since_1970: *counts
    days_since_1970_as_a_key: *counts
    relative_tolerance_on_wide_decimals: &wide the product would need more digits than its decimals keep
    long_decimal_against_a_double: &unprinted it cannot print a double with the fewest digits
    values_cast_to_text: *unprinted
    text_and_doubles_cast_to_decimals: *unprinted
    final_sigma_and_dotted_i: *sigma
    first_alternative_wins: *longest

bigquery:
  refuses:
    <<: *everywhere
    split_keeps_order_and_empty_items: *lists
    milliseconds_since_1970: *counts
    days_since_1970_as_a_key: *counts
    relative_tolerance_on_wide_decimals: *wide
    whole_decimal_lost_in_a_double: *unprinted
    long_decimal_against_a_double: *unprinted
    values_cast_to_text: *unprinted
    text_and_doubles_cast_to_decimals: *unprinted
    final_sigma_and_dotted_i: *sigma

databricks:
  refuses:
    <<: *everywhere
    split_keeps_order_and_empty_items: *lists
    milliseconds_since_1970: *counts
    days_since_1970_as_a_key: *counts
    tolerance_at_the_widest_decimal: &widest the gap could overflow its decimals
    relative_tolerance_on_wide_decimals: *wide
    long_decimal_against_a_double: *unprinted
    values_cast_to_text: *unprinted
    text_and_doubles_cast_to_decimals: *unprinted
    final_sigma_and_dotted_i: *sigma

trino:
  refuses:
    <<: *everywhere
    tolerance_at_the_widest_decimal: *widest
    milliseconds_since_1970: *counts
    days_since_1970_as_a_key: *counts
    relative_tolerance_on_wide_decimals: *wide
    long_decimal_against_a_double: *unprinted
    values_cast_to_text: *unprinted
    text_and_doubles_cast_to_decimals: *unprinted
    final_sigma_and_dotted_i: *sigma

clickhouse:
  refuses:
    <<: *everywhere
    split_keeps_order_and_empty_items: *lists
    milliseconds_since_1970: *counts
    days_since_1970_as_a_key: *counts
    final_sigma_and_dotted_i: *sigma
  gets_wrong: &instants
    naive_against_zoned_is_utc: &zoned it has no timestamp without a zone to store the case in
    timezone_needs_zoned_data: *zoned
    values_cast_to_text: *zoned
    wall_clocks_in_a_zone: *zoned
    wall_clocks_on_both_sides: *zoned
    wall_clocks_with_no_key: *zoned

clickhouse_statement:
  gets_right:
    naive_against_zoned_is_utc: a statement gives no warning to look for

clickhouse_checksum:
  gets_wrong: *instants
  gets_right:
    timezone_needs_zoned_data: Postgres has the timestamp without a zone

redshift:
  refuses:
    <<: &without_patterns
      <<: *needs_patterns
      jaro_winkler: it has no Jaro-Winkler similarity
      edit_distance_counts_characters: *edits
      no_key_text_spells_a_number_in_two_ways: *spellings
      split_keeps_order_and_empty_items: *lists
      milliseconds_since_1970: *counts
      days_since_1970_as_a_key: *counts
      base64_is_compared_as_its_bytes: *base64
      leftovers_sort_by_code_point: its sorts are not by code point
      case_folding_reaches_accents: *ascii
      final_sigma_and_dotted_i: *sigma
      relative_tolerance_on_wide_decimals: *wide
      long_decimal_against_a_double: *unprinted
    # A query's decimals have no declared size there.
    whole_decimal_lost_in_a_double: *unprinted
    tolerance_at_the_widest_decimal: *widest

# Expected from the dialect file. Only `make test-live` can confirm it.
sqlserver:
  refuses: *without_patterns

fakesnow_checksum:
  gets_wrong: &fakesnow
    <<: &collations
      collation_does_not_forgive: &collation it lacks the collation that the case's column has
      value_map_sees_exact_text: *collation
      no_key_collation_does_not_forgive: *collation
      leftovers_sort_by_code_point: *collation
    tolerance_at_the_widest_decimal: &narrow it stores NUMBER(38,0) in 64 bits
    decimals_that_share_no_type: *narrow

fakesnow:
  gets_wrong:
    <<: *fakesnow
    dates_that_stand_for_null: its TO_VARCHAR of a column drops the format

crucible:
  gets_wrong:
    thirty_digit_key: &bignumeric it has no BIGNUMERIC
    whole_decimal_lost_in_a_double: *bignumeric
    decimal_scales: *bignumeric
    tolerance_at_the_widest_decimal: *bignumeric
    relative_tolerance_on_wide_decimals: *bignumeric
    long_decimal_against_a_double: *bignumeric
    decimals_that_share_no_type: *bignumeric
    amounts_as_a_report_spells_them: *bignumeric
    amounts_with_a_decimal_comma_and_a_tolerance: *bignumeric
    <<: *collations
    odd_column_names: it cannot read an escaped backtick in a name
    pad_keeps_the_sign_and_never_cuts: its LPAD takes no computed length
    edit_distance_counts_characters: its EDIT_DISTANCE counts bytes
    final_sigma_and_dotted_i: its LOWER refuses a capital sigma
