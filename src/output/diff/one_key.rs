//! One key's row, column by column: as it is stored, after the rules, and why it matches or does not.

use super::line::{Line, Tone};
use super::page::{GAP, Page, TableColumn, narrow};
use super::values::{self, against_each_other, alone, sign};
use crate::base::pair::{Pair, Side};
use crate::base::prose::grouped;
use crate::output::pieces::Shown;
use crate::plan::apply::{apply, apply_all, is_match};
use crate::plan::{ColumnPlan, Comparator, Input, Plan};
use crate::table::value::{Value, equal};

/// A narrower page has the values one below the other.
const NARROWEST_TABLE: usize = 76;
const AFTER_RULES: &str = "after rules";

/// What is said of one column.
struct Study {
    /// `=` is equal as stored, `≈` matches through a rule, and `≠` does not match.
    sign: Line,
    name: String,
    stored: Pair<Line>,
    /// The values that were compared, where a rule has changed either.
    after_rules: Option<Pair<Line>>,
    reason: String,
}

/// `rows` has each side's stored values, in the order of the plan's inputs. It is `None` where a side lacks the key.
pub fn write(page: &mut Page, plan: &Plan, rows: Pair<Option<&[Value<'static>]>>) {
    let mut studies = Vec::new();
    for (at, column) in plan.columns().enumerate() {
        let stored = rows.map(|row| row.map(|row| &row[at]));
        studies.push(Study::of_column(column, stored, at < plan.keys.len()));
    }
    for side in Side::BOTH {
        for name in &plan.skipped[side] {
            let mut study = Study::uncompared(name, &format!("only the {side} has this column"));
            let place = plan.one_sided[side].iter().position(|input| input.name == *name);
            if let Some((place, row)) = place.zip(rows[side]) {
                let value = Shown::whole(&row[plan.width() + place], &plan.one_sided[side][place].stored);
                study.stored[side] = alone(&value, Tone::Plain);
            }
            studies.push(study);
        }
    }
    studies.extend(plan.ignored.iter().map(|name| Study::uncompared(name, "ignored, and not read")));

    page.blank();
    if page.width < NARROWEST_TABLE {
        studies.iter().for_each(|study| write_stacked(page, study));
    } else {
        write_table(page, &studies);
    }
}

impl Study {
    fn uncompared(name: &str, reason: &str) -> Self {
        let sign = Line::spaces(1);
        Self { sign, name: name.into(), stored: Pair::default(), after_rules: None, reason: reason.into() }
    }

    fn of_column(column: &ColumnPlan, stored: Pair<Option<&Value<'static>>>, is_key: bool) -> Self {
        let inputs = &column.inputs;
        let compared = Pair::from_fn(|side| stored[side].map(|value| apply_all(value.clone(), &inputs[side].steps)));
        let both = compared.source.clone().zip(compared.target.clone()).map(|(a, b)| Pair::new(a, b));
        let differs = both.as_ref().is_some_and(|both| !is_key && !is_match(column, &both.source, &both.target));
        let as_stored = Pair::from_fn(|side| stored[side].map(|value| Shown::whole(value, &inputs[side].stored)));
        let as_compared =
            Pair::from_fn(|side| compared[side].as_ref().map(|value| Shown::whole(value, inputs[side].ty())));
        let is_changed_by_rules = as_stored != as_compared;

        let mut study = Self::uncompared(&column.name, if is_key { "key" } else { "" });
        study.stored = lines(as_stored, differs && !is_changed_by_rules);
        study.after_rules = is_changed_by_rules.then(|| lines(as_compared, differs));
        match both {
            Some(both) if differs => {
                study.sign = Line::new("≠", Tone::Fail);
                study.reason = why_not(column, &both);
            }
            Some(both) => {
                let through = forgiven_by(column, stored, &both);
                study.sign = if through.is_some() { Line::new("≈", Tone::Hint) } else { Line::new("=", Tone::Faint) };
                study.reason = match (is_key, through) {
                    (true, Some(through)) => format!("key, {through}"),
                    (true, None) => "key".into(),
                    (false, through) => through.unwrap_or("equal".into()),
                };
            }
            None => {}
        }
        study
    }
}

fn lines(values: Pair<Option<Shown>>, differ: bool) -> Pair<Line> {
    match values {
        Pair { source: Some(source), target: Some(target) } if differ => against_each_other(&Pair::new(source, target)),
        values => values.map(|value| value.map(|value| alone(&value, Tone::Plain)).unwrap_or_default()),
    }
}

/// What lets two matching values match, where they would not with no rule.
fn forgiven_by(
    column: &ColumnPlan,
    stored: Pair<Option<&Value<'static>>>,
    compared: &Pair<Value<'_>>,
) -> Option<String> {
    let settings = column.rule_settings();
    let stored = Pair::new(stored.source?, stored.target?);
    if settings.is_empty() || is_match(&column.bare(), stored.source, stored.target) {
        return None;
    }
    let tolerances = column.comparator.forgiving_settings();
    if compared.source.is_null() || equal(&compared.source, &compared.target) || tolerances.is_empty() {
        let used = Side::BOTH.map(|side| changing_settings(stored[side], &column.inputs[side])).concat();
        let named = Vec::from_iter(settings.iter().copied().filter(|setting| used.contains(setting)));
        return Some(format!("equal under {}", if named.is_empty() { settings } else { named }.join(", ")));
    }
    let gap = values::gap(compared).map(|gap| format!("{gap}, ")).unwrap_or_default();
    Some(format!("{gap}within {}", tolerances.join(", ")))
}

/// The settings of the steps that change this value.
fn changing_settings(stored: &Value<'static>, input: &Input) -> Vec<&'static str> {
    let mut value = stored.clone();
    let mut settings = Vec::new();
    for typed in &input.steps {
        let next = apply(value.clone(), &typed.step);
        if next != value {
            settings.push(typed.step.setting());
        }
        value = next;
    }
    settings
}

fn why_not(column: &ColumnPlan, compared: &Pair<Value<'_>>) -> String {
    if let Some(side) = compared.find(Value::is_null).filter(|_| !compared.all(Value::is_null)) {
        return format!("only the {side}'s is NULL");
    }
    if column.comparator == Comparator::Never && !compared.any(Value::is_null) {
        let Pair { source, target } = column.types();
        return format!("{source} against {target}, under strict_types");
    }
    let difference = Some(values::difference(column, compared)).filter(|text| !text.is_empty());
    let tolerances = column.comparator.forgiving_settings();
    let is_too_far = !tolerances.is_empty() && !compared.any(|value| matches!(value, Value::Null | Value::Unparsed(_)));
    let beyond = is_too_far.then(|| format!("beyond {}", tolerances.join(", ")));
    match Vec::from_iter(difference.into_iter().chain(late_start(compared)).chain(beyond)) {
        details if details.is_empty() => "differs".into(),
        details => format!("differs: {}", details.join(", ")),
    }
}

/// Where two long texts start to differ, which is hard to see with no colour.
fn late_start(compared: &Pair<Value<'_>>) -> Option<String> {
    const EASILY_SEEN: usize = 40;
    let Pair { source, target } = compared.as_ref().map(Value::spelled);
    let shared = source.chars().zip(target.chars()).take_while(|(a, b)| a == b).count();
    (shared > EASILY_SEEN).then(|| format!("from character {}", grouped(shared as u64 + 1)))
}

fn write_table(page: &mut Page, studies: &[Study]) {
    let mut rows = Vec::new();
    for Study { sign, name, stored, after_rules, reason } in studies {
        let [name, reason] = [(name, Tone::Plain), (reason, Tone::Faint)].map(|(text, tone)| Line::new(text, tone));
        rows.push([sign.clone(), name, stored.source.clone(), stored.target.clone(), reason]);
        if let Some(Pair { source, target }) = after_rules.clone() {
            let label = Line::spaces(GAP).and(AFTER_RULES, Tone::Faint);
            rows.push([Line::default(), label, source, target, Line::default()]);
        }
    }
    let [source, target] = Side::BOTH.map(|side| Line::new(side.name(), Tone::Of(side)));
    let titles = [Line::default(), Line::new("column", Tone::Faint), source, target, Line::default()];
    let column = |(at, title): (usize, Line)| TableColumn::holding(title, rows.iter().map(|row| &row[at]));
    let mut columns = Vec::from_iter(titles.into_iter().enumerate().map(column));
    narrow(&mut columns, page.width);
    page.table_head(&columns);
    rows.iter().for_each(|row| page.table_row(&columns, row));
}

fn write_stacked(page: &mut Page, study: &Study) {
    let title = Line::new(&study.name, Tone::Strong).and(&format!("  {}", study.reason), Tone::Faint);
    page.paragraph(&study.sign.clone().followed_by(&Line::spaces(1)), &title);
    write_values(page, &study.stored);
    if let Some(after_rules) = &study.after_rules {
        page.remark(AFTER_RULES);
        write_values(page, after_rules);
    }
}

/// A value that both sides spell alike is written once.
fn write_values(page: &mut Page, values: &Pair<Line>) {
    for side in Side::BOTH.into_iter().filter(|side| values[*side].width() > 0) {
        if values.source == values.target {
            return page.paragraph(&Line::spaces(2 * GAP), &values[side]);
        }
        page.paragraph(&Line::spaces(GAP).followed_by(&sign(side)), &values[side]);
    }
}
