//! One selector: a method and its value, with any `+` or `@` around them.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use glob::{MatchOptions, Pattern};
use regex::Regex;
use serde_json::Value;

use super::graph::{Graph, Ids, Vertex};

static FORM: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?s)^(?<at>@)?(?:(?<up>[0-9]*)\+)?(?:(?<method>[\w.]+):)?(?<value>.*?)(?:\+(?<down>[0-9]*))?$";
    Regex::new(pattern).expect("a valid pattern")
});

const METHODS: &str = "fqn, tag, path, file, package, source, exposure, group, resource_type and config.NAME";

/// What a selector's value is held against.
enum Method<'a> {
    Fqn,
    Tag,
    Path,
    File,
    Package,
    Source,
    Exposure,
    Group,
    ResourceType,
    /// The setting that these names, joined by dots, lead to.
    Config(&'a str),
}

pub struct Selector<'a> {
    method: Method<'a>,
    value: Wildcards<'a>,
    /// How many generations of ancestors come too.
    up: usize,
    /// How many generations of descendants come too.
    down: usize,
    /// It starts with `@`, which takes the descendants and then all that those are built from.
    takes_family: bool,
}

impl<'a> Method<'a> {
    fn named(name: &'a str) -> Result<Self, String> {
        Ok(match name {
            "fqn" => Self::Fqn,
            "tag" => Self::Tag,
            "path" => Self::Path,
            "file" => Self::File,
            "package" => Self::Package,
            "source" => Self::Source,
            "exposure" => Self::Exposure,
            "group" => Self::Group,
            "resource_type" => Self::ResourceType,
            "state" => {
                return Err(
                    "has the method 'state', which is not supported. For `state:modified+`, use --modified.".into()
                );
            }
            _ => match name.strip_prefix("config.") {
                Some(setting) => Self::Config(setting),
                None => return Err(format!("has the method '{name}', which is not supported. These are: {METHODS}.")),
            },
        })
    }

    /// The method that dbt takes for a value that names none.
    fn implied_by(value: &str) -> Self {
        let is_file = [".sql", ".py", ".csv"].iter().any(|suffix| value.to_lowercase().ends_with(suffix));
        if value.contains(std::path::is_separator) {
            Self::Path
        } else if is_file {
            Self::File
        } else {
            Self::Fqn
        }
    }
}

impl<'a> Selector<'a> {
    /// The error says what is wrong with the text, as the rest of a sentence about it.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let parts = FORM.captures(text).expect("every part of the pattern may be empty");
        let part = |name| parts.name(name).map(|found| found.as_str());
        // A `+` with no number, or with a huge one, has no limit.
        let generations = |name| part(name).map_or(0, |digits| digits.parse().unwrap_or(usize::MAX));
        let value = part("value").unwrap_or_default();
        let takes_family = part("at").is_some();
        if value.trim().is_empty() {
            return Err("names nothing.".into());
        } else if takes_family && part("down").is_some() {
            return Err("has both `@` and a last `+`, which dbt does not allow. `@` takes every descendant.".into());
        }
        Ok(Self {
            method: part("method").map_or(Ok(Method::implied_by(value)), Method::named)?,
            value: Wildcards::new(value),
            up: generations("up"),
            down: generations("down"),
            takes_family,
        })
    }

    /// The ids of all that it picks. `names` has each comparison's name, which serves as its model's name does.
    pub fn pick<'g>(&self, graph: &'g Graph, names: &BTreeMap<String, String>) -> Ids<'g> {
        let is_named =
            |id: &String| matches!(self.method, Method::Fqn) && names.get(id).is_some_and(|name| self.value.fits(name));
        let found = graph.vertices.iter().filter(|(id, vertex)| is_named(id) || self.fits(vertex, graph));
        let found = Ids::from_iter(found.map(|(id, _)| id.as_str()));
        if self.takes_family {
            return graph.with_ancestors(&graph.with_descendants(&found, usize::MAX), usize::MAX);
        }
        &graph.with_ancestors(&found, self.up) | &graph.with_descendants(&found, self.down)
    }

    fn fits(&self, vertex: &Vertex, graph: &Graph) -> bool {
        let value = &self.value;
        let Vertex { resource_type: kind, package_name: package, name, source_name: source, .. } = vertex;
        match self.method {
            Method::Fqn => {
                let is_versioned = kind == "model" && !vertex.version.is_null();
                let within_package = vertex.fqn.get(1..).unwrap_or_default();
                kind != "source"
                    && [&vertex.fqn[..], within_package].iter().any(|fqn| fits_fqn(value, fqn, is_versioned))
            }
            Method::Tag => vertex.tags.iter().any(|tag| value.fits(tag)),
            Method::Path => fits_path(value.text, vertex),
            Method::File => {
                let file = portable(&vertex.original_file_path);
                [file.file_name(), file.file_stem()]
                    .into_iter()
                    .flatten()
                    .any(|name| value.fits(&name.to_string_lossy()))
            }
            Method::Package if value.text == "this" => graph.project_name.as_ref() == Some(package),
            Method::Package => value.fits(package),
            Method::Source => {
                kind == "source" && fits_parts(value.text, &[&[source], &[source, name], &[package, source, name]])
            }
            Method::Exposure => kind == "exposure" && fits_parts(value.text, &[&[name], &[package, name]]),
            Method::Group => vertex.config["group"].as_str().is_some_and(|group| value.fits(group)),
            Method::ResourceType => kind == value.text,
            Method::Config(setting) => {
                holds(setting.split('.').fold(&vertex.config, |part, name| &part[name]), value.text)
            }
        }
    }
}

/// Text in which `*`, `?` and `[a-z]` are wildcards. Where it is no valid pattern, it stands for itself.
struct Wildcards<'a> {
    text: &'a str,
    pattern: Option<Pattern>,
}

impl<'a> Wildcards<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, pattern: Pattern::new(text).ok() }
    }

    fn fits(&self, name: &str) -> bool {
        self.text == name || self.pattern.as_ref().is_some_and(|pattern| pattern.matches(name))
    }
}

/// Whether the value is the resource's name, its whole dotted name, or the start of that up to a dot.
fn fits_fqn(value: &Wildcards<'_>, fqn: &[String], is_versioned: bool) -> bool {
    let is_name = match fqn {
        [.., name, version] if is_versioned => {
            value.fits(name) || value.text.replace('.', "_") == format!("{name}_{version}")
        }
        [.., name] => value.fits(name),
        [] => false,
    };
    let whole = fqn.join(".");
    is_name || value.fits(&whole) || whole.strip_prefix(value.text).is_some_and(|rest| rest.starts_with('.'))
}

/// Whether the pattern fits the resource's file, a folder above that, or the YAML file that describes the resource.
fn fits_path(pattern: &str, vertex: &Vertex) -> bool {
    let wanted = portable(pattern);
    let pattern = Pattern::new(&wanted.to_string_lossy()).ok();
    let by_parts = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let is_wanted =
        |path: &Path| path == wanted || pattern.as_ref().is_some_and(|own| own.matches_path_with(path, by_parts));
    let described_in = vertex.patch_path.as_deref().and_then(|path| path.split_once("://"));
    portable(&vertex.original_file_path).ancestors().any(is_wanted)
        || described_in.is_some_and(|(_, path)| is_wanted(&portable(path)))
}

/// The path without `./` or a last slash. A manifest that was written on Windows has backslashes.
fn portable(path: &str) -> PathBuf {
    Path::new(&path.replace('\\', "/")).components().filter(|part| *part != Component::CurDir).collect()
}

/// Whether the parts between the value's dots fit the form that has as many.
fn fits_parts(value: &str, forms: &[&[&String]]) -> bool {
    let parts = Vec::from_iter(value.split('.'));
    let form = forms.iter().find(|form| form.len() == parts.len());
    form.is_some_and(|names| parts.iter().zip(*names).all(|(part, name)| Wildcards::new(part).fits(name)))
}

/// Whether a setting is this value, or is a list that has it.
fn holds(setting: &Value, value: &str) -> bool {
    match setting {
        Value::Array(items) => items.iter().any(|item| holds(item, value)),
        Value::String(text) => text == value,
        Value::Bool(flag) => value.eq_ignore_ascii_case(&flag.to_string()),
        _ => false,
    }
}
