//! Everything that a dialect must spell or refuse.

/// Declares the operations. A dialect file has one entry under `[operations]` for each.
macro_rules! operations {
    ($($(#[doc = $doc:literal])+ $name:ident,)*) => {
        /// An expression whose arguments stand in a dialect's pattern as `{0}`, `{1}` and so on.
        /// Each gives NULL for a NULL argument. Text results compare by code point.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Op {
            $($(#[doc = $doc])+ $name,)*
        }

        #[cfg(test)]
        impl Op {
            pub const ALL: &[Op] = &[$(Op::$name,)*];
        }
    };
}

operations! {
    /// Joins the texts in `{0}`, which are separated by the dialect's `concat_separator`.
    Concat,
    /// A text in a form that `=` compares by code point, trailing spaces included.
    ExactText,
    /// The number of characters in a text.
    Length,
    /// The number of bytes in a text, as UTF-8.
    ByteLength,
    /// `{2}` characters of `{0}` from position `{1}`, counted from 1.
    Substring,
    /// Strips the characters in `{1}` from the start. `{2}` is them as a regular expression class.
    TrimLeft,
    /// Strips the characters in `{1}` from the end. `{2}` is them as a regular expression class.
    TrimRight,
    /// A text in Unicode lowercase. It may be wrong for the characters in the dialect's `doubtful_lowercase`.
    Lowercase,
    /// A text with zeros after any sign, up to the width `{1}`. It is never cut.
    PadZeros,
    /// Whether the regular expression `{1}` matches somewhere in `{0}`.
    RegexMatches,
    /// Replaces every match of `{1}` with `{2}`. `{3}` is the right result for the empty text.
    RegexReplace,
    /// The list of the texts between each `{1}`. The empty text gives the empty list.
    Split,
    /// Whether two texts are at most `{2}` character edits apart.
    WithinEdits,
    /// Whether the Jaro-Winkler similarity of two texts is at least `{2}`.
    WithinSimilarity,

    /// An integer's digits, or a UUID in lowercase.
    PlainText,
    /// A decimal's digits, with a zero before the point and none trailing.
    DecimalText,
    /// A decimal's digits at its declared scale `{1}`, with a zero before the point.
    ScaledText,
    /// A double's shortest spelling with at least one decimal. Needed only from 0.0001 to below 1e15.
    FloatText,
    /// A double as `{m}p{e}`, where e = max(floor(log2 |x| - 0.3), -1022) and m = x / 2^e * 2^52;
    /// or `0`, `NaN`, `Infinity` or `-Infinity`. Engines print doubles differently, but compute alike.
    FloatCode,
    /// A date as `YYYY-MM-DD`.
    DateText,
    /// `YYYY-MM-DD HH:MM:SS` of a timestamp without a zone, and its fraction with no trailing zero.
    TimestampText,
    /// A time as `HH:MM:SS`, and its fraction with no trailing zero.
    TimeText,
    /// An interval as `P{months}MT{seconds}S`, with a day as 86,400 seconds.
    IntervalText,
    /// Bytes as `\x` and lowercase hexadecimal digits.
    BinaryText,
    /// A text as a JSON string. It is not used on NULL.
    JsonString,
    /// JSON text, less the spaces that follow a comma or colon outside strings.
    CompactJson,
    /// A list of integers, booleans, texts, UUIDs or dates as compact JSON.
    ListJson,
    /// Text that two lists or structs of one type share only if they are equal.
    NestedText,
    /// Whether two lists or structs of one type are equal.
    NestedEqual,

    /// A boolean as 0 or 1.
    BooleanToInteger,
    /// A condition as a boolean value.
    ToBoolean,
    /// An exact number, or its text, as a decimal of precision `{1}` and scale `{2}` or wider.
    ToDecimal,
    /// A decimal cut toward zero to a 64-bit integer, or NULL where it does not fit.
    DecimalToInteger,
    /// A double cut toward zero to a 64-bit integer, or NULL where it does not fit.
    FloatToInteger,
    /// The 64-bit integer that a text of up to 18 digits spells.
    ParseInteger,
    /// The decimal that a numeral spells, which precision `{1}` and scale `{2}` hold. It may have leading zeros.
    ParseDecimal,
    /// The double nearest to a numeral.
    ParseFloat,
    /// The single-precision float nearest to a numeral, as a double.
    ParseSingle,
    /// The digits in a decimal's text, leading zeros aside.
    SignificantDigits,
    /// Whether a double is neither NaN nor infinite.
    IsFinite,
    /// Whether a double has no fraction.
    IsWhole,
    /// The larger of two doubles.
    Greatest,
    /// The smaller of two doubles.
    Least,
    /// Whether two finite decimals are at most `{2} + {3} * abs({0})` apart, exactly. The product has scale `{4}`.
    DecimalWithin,

    /// The timestamp that valid ISO text with up to six decimals and no offset spells.
    ParseTimestamp,
    /// A date's midnight.
    DateToTimestamp,
    /// A timestamp without a zone, `{1}` seconds later.
    AddSeconds,
    /// A timestamp's date.
    TimestampToDate,
    /// A zoned timestamp as UTC without a zone.
    ToUtc,
    /// The microseconds from 1970 to a timestamp without a zone, or NULL. Finer digits are cut. Needed only for the
    /// years 1 to 9999, and no other timestamp may give one of their numbers.
    EpochMicros,
    /// The timestamp without a zone that is `{0}` units of `{1}` microseconds after 1970. `{0}` is a whole number of any
    /// type. Needed only for the years 1000 to 9999.
    FromEpoch,
    /// Whether two finite timestamps are at most `{2}` nanoseconds apart.
    TimeWithin,

    /// `COUNT({0})`, in 64 bits.
    Count,
    /// `SUM({0})` of small integers, in 64 bits.
    Sum,
    /// The exact sum of decimals, or NULL or an error where it overflows. An aggregate.
    SumDecimals,
    /// The first 60 bits of the MD5 of a text's UTF-8, as an integer.
    Hash,
    /// The first 60 bits of the SHA-256 of a text's UTF-8, for a server with no MD5, such as MySQL 9.6.
    SpareHash,
    /// A row's 60-bit hash, from its joined `column_hashes` in `{0}`. Only this same dialect computes it alike.
    NativeHash,
    /// The sum of 60-bit hashes, modulo 2^60. An aggregate.
    SumHashes,
    /// The remainder of two integers, with the sign of the first.
    Remainder,
    /// A short stand-in for a text, for an engine that cannot index or group long ones.
    KeyDigest,
}
