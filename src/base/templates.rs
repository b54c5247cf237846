//! Fills in the Jinja templates that lay out SQL statements, HTML pages and XML.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, Output, State, UndefinedBehavior, Value};
use regex::Regex;

use super::error::{Error, Result};

/// What happens to a value as it goes into a template.
#[derive(Clone, Copy)]
pub enum Escaping {
    /// The value goes in as it is. SQL needs this, because the dialect has already quoted each name and literal.
    None,
    /// The value is escaped for HTML and XML alike, unless the template marks it `safe`.
    Markup,
}

/// A set of templates that can include one another by name. Each is parsed when it is first used.
///
/// A line that holds only a `{% ... %}` tag leaves nothing behind. A null prints as nothing, and a name that the
/// context lacks is an error. The filter `prose` makes HTML of a message.
pub struct Templates(Environment<'static>);

impl Templates {
    /// Takes the name and the text of each template.
    pub fn new(texts: &'static [(&'static str, &'static str)], escaping: Escaping) -> Self {
        let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
        let mut environment = Environment::new();
        environment.set_syntax(syntax.expect("the default delimiters are valid"));
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(move |_| match escaping {
            Escaping::None => AutoEscape::None,
            Escaping::Markup => AutoEscape::Html,
        });
        environment.set_formatter(move |out: &mut Output, _: &mut State, value: &Value| {
            Ok(write_value(out, value, escaping)?)
        });
        environment.add_filter("prose", |text: &str| Value::from_safe_string(prose_as_html(text)));
        environment.set_loader(move |wanted| Ok(texts.iter().find(|(name, _)| *name == wanted).map(|(_, text)| *text)));
        Self(environment)
    }

    pub fn render(&self, name: &str, context: &serde_json::Value) -> Result<String> {
        let rendered = self.0.get_template(name).and_then(|template| template.render(Serde(context)));
        rendered.map_err(|error| Error::Internal(error.to_string()))
    }
}

fn write_value(out: &mut Output, value: &Value, escaping: Escaping) -> std::fmt::Result {
    match escaping {
        _ if value.is_none() => Ok(()),
        Escaping::Markup if !value.is_safe() => out.write_str(&escape_markup(&value.to_string())),
        _ => write!(out, "{value}"),
    }
}

/// A message as HTML, with each setting that it has between backticks as code. A name or a value between single quotes
/// keeps any backticks of its own.
fn prose_as_html(text: &str) -> String {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\B'[^']*'|`(?<code>[^`]+)`").expect("a valid pattern"));
    let mut html = String::new();
    let mut done = 0;
    for code in QUOTED.captures_iter(text).filter_map(|found| found.name("code")) {
        html += &escape_markup(&text[done..code.start() - 1]);
        html += &format!("<code>{}</code>", escape_markup(code.as_str()));
        done = code.end() + 1;
    }
    html + &escape_markup(&text[done..])
}

/// Makes text safe in an element or an attribute of HTML or XML.
///
/// minijinja's own escaping lets `=` and the backtick through. A suite also knows the pages of its earlier runs by
/// their escaped titles, so these spellings must stay as they are.
pub fn escape_markup(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '&' => escaped.push_str("&amp;"),
            '\'' => escaped.push_str("&#x27;"),
            '`' => escaped.push_str("&#x60;"),
            '=' => escaped.push_str("&#x3D;"),
            _ => escaped.push(character),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const TEXTS: &[(&str, &str)] = &[
        ("plain", "[{{ text }}]"),
        ("in a macro", "{% macro bold(words) %}<b>{{ words }}</b>{% endmacro %}{{ bold(text) }}"),
        ("condition", "{% if text %}yes{% endif %}"),
        ("broken", "{% if"),
    ];

    #[test]
    fn markup_is_escaped_once() {
        let templates = Templates::new(TEXTS, Escaping::Markup);
        let context = json!({"text": "<a b='\"`&"});
        let escaped = "&lt;a b&#x3D;&#x27;&quot;&#x60;&amp;";
        assert_eq!(templates.render("plain", &context).unwrap(), format!("[{escaped}]"));
        assert_eq!(templates.render("in a macro", &context).unwrap(), format!("<b>{escaped}</b>"));
    }

    #[test]
    fn sql_goes_in_as_it_is() {
        let sql = "a < '{{ b }}\r\n  {% c %}'";
        let rendered = Templates::new(TEXTS, Escaping::None).render("plain", &json!({"text": sql}));
        assert_eq!(rendered.unwrap(), format!("[{sql}]"));
    }

    #[test]
    fn a_null_is_nothing_and_a_missing_name_is_an_error() {
        let templates = Templates::new(TEXTS, Escaping::None);
        assert_eq!(templates.render("plain", &json!({"text": null})).unwrap(), "[]");
        assert!(templates.render("plain", &json!({})).is_err());
        assert!(templates.render("condition", &json!({})).is_err());
    }

    #[test]
    fn a_template_is_parsed_only_when_it_is_used() {
        let templates = Templates::new(TEXTS, Escaping::None);
        assert!(templates.render("plain", &json!({"text": 1})).is_ok());
        assert!(templates.render("broken", &json!({})).is_err());
    }
}
