//! `veridelta init`: a first configuration, with a key that the data supports.
//!
//! [`draft`] takes two sides as they were typed, and gives the text of a configuration. `schema.rs` does that for two
//! whole schemas, and `typed.rs` gives `run` and `diff` the same sides with no file. Read this file first.

mod keys;
mod places;
mod schema;
mod typed;

use serde_json::{Value, json};

use self::keys::find_key;
pub use self::places::GivenSide;
use self::places::side_of;
pub use self::schema::draft_suite;
pub use self::typed::{KeySearch, TypedSides};
use crate::base::control::{Control, Event};
use crate::base::error::Result;
use crate::base::pair::Pair;
use crate::base::prose::{counted, printable};
use crate::config::{self, Config};
use crate::findings::Detail;
use crate::pipeline;
use crate::sides::Job;
use crate::sources::db::Pool;

const NO_KEY_FOUND: &str = "No key was found: none of the likely columns, alone or in twos, is unique on both sides and \
                            pairs most rows. The configuration compares with no key. To use one, name it with --key.";

const EVERY_COLUMN: &str = "
# A column that only one side has fails the comparison, unless a rule ignores it.
unpaired_columns: drift
";

const BEFORE_RULES: &str = "
# Values that differ pass only where a rule forgives them. `veridelta suggest` proposes rules from the data.
";

const REST: &str = "
#   - {column_names: [amount], absolute_tolerance: 0.005}
#   - {column_names: [email], whitespace_mode: both, case_insensitive: true}
#   - {column_names: [old_name], rename_to: new_name}
#   - {pattern: loaded_, ignore: true}

# A folder for files of the rows that differ.
# output_path: differences
";

/// The text of the configuration. `keys` is empty where they are to be found.
pub fn draft(places: Pair<GivenSide<'_>>, keys: &[String], ignored: &[String], control: &Control) -> Result<String> {
    let sides = Pair::try_from_fn(|side| side_of(&places[side], side, true))?;
    let config = |keys: &[String]| settings(sides.as_ref().map(|side| &side.to_connect), keys, ignored);
    let comparison = |keys: &[String]| Config::from_yaml(&config(keys).to_string())?.comparison();
    let (keys, basis) = match keys {
        [] => match find_key(&comparison, ignored, None, control)? {
            Some(key) => (key.columns, key.basis),
            None => {
                control.tell(Event::Warning(NO_KEY_FOUND));
                (Vec::new(), "none was found. With no key, an edited row counts as one removed and one added".into())
            }
        },
        _ => (keys.to_vec(), "as given".to_owned()),
    };
    let plan = pipeline::open(Job::new(&comparison(&keys)?, Detail::Counts, control, &Pool::default()))?.1;
    let warnings = String::from_iter(plan.warnings.iter().map(|warning| format!("# {}\n", one_line(warning))));
    let rules = match ignored {
        [] => "# rules:".to_owned(),
        names => format!("rules:\n  - {{column_names: {}, ignore: true}}", json!(names)),
    };
    Ok(format!(
        "# Check this file with `veridelta validate --schemas`, then compare with `veridelta run`.\n\n\
         # The side that is taken as right.\n{}\n\n# The side that is checked against it.\n{}\n\n\
         # The columns that identify a row: {basis}.\n{}\n\n# {} will be compared.\n{warnings}{EVERY_COLUMN}{BEFORE_RULES}{rules}{REST}",
        block("source", &sides.source.to_write)?,
        block("target", &sides.target.to_write)?,
        block("primary_keys", &json!(keys))?,
        if keys.is_empty() {
            counted(plan.width() as u64, "column")
        } else {
            counted(plan.values.len() as u64, "other column")
        },
    ))
}

/// The settings that two typed sides and their flags stand for.
fn settings(sides: Pair<&Value>, keys: &[String], ignored: &[String]) -> Value {
    let mut settings = json!({"source": sides.source, "target": sides.target, "primary_keys": keys});
    if !ignored.is_empty() {
        settings["rules"] = json!([{"column_names": ignored, "ignore": true}]);
    }
    settings
}

fn block(name: &str, value: &Value) -> Result<String> {
    config::to_yaml(&json!({name: value}))
}

/// The text with no line break, so that a column's name cannot end a comment.
fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'], " ")
}
