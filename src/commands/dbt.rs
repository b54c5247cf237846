//! `veridelta dbt`: comparisons as macros in a dbt project.

use std::path::{Path, PathBuf};

use super::suite::{Entries, SelectArguments, of_its_own};
use crate::base::control::{Control, Event};
use crate::base::error::{Error, Result};
use crate::config::{self, Comparison, Suite};
use crate::output::ownership::Signed;
use crate::output::{Staging, dbt_macro};
use crate::sources::db::Pool;
use crate::strategy::pushdown::standalone;

pub struct Macro {
    pub name: String,
    pub path: PathBuf,
}

/// Writes the macro of one comparison. By default it is named after the comparison.
pub fn write_macro(comparison: &Comparison, project: &Path, name: Option<&str>, control: &Control) -> Result<Macro> {
    let mut staging = Staging::default();
    let own = Macro::new(name.unwrap_or(&comparison.name), project)?;
    own.stage(comparison, &mut staging, control)?;
    staging.commit().map(|()| own)
}

/// Writes a macro for each selected comparison. If one cannot be written, none is.
pub fn write_macros(suite: &Suite, names: &SelectArguments, project: &Path, control: &Control) -> Result<Vec<Macro>> {
    let mut staging = Staging::default();
    let mut macros = Vec::<Macro>::new();
    let entries = Entries::of_suite(suite, names, true, control, &Pool::default())?;
    entries.left_out.lines().iter().for_each(|line| control.tell(Event::Warning(line)));
    for entry in entries.selected {
        let name = &entry.comparison.name;
        let within = |error: Error| error.after(&format!("No macro was written, because of '{name}'."));
        if let Some(obstacle) = entry.obstacle {
            return Err(within(Error::Config(format!("{obstacle} Leave it out with `exclude` or --exclude."))));
        }
        let own = Macro::new(name, project).map_err(within)?;
        let is_twin = |other: &&super::suite::SuiteEntry| {
            other.comparison.name != *name
                && dbt_macro::macro_name(&other.comparison.name).is_ok_and(|other| other == own.name)
        };
        if let Some(twin) = entries.all.iter().find(is_twin) {
            let twin = &twin.comparison.name;
            return Err(within(Error::Config(format!("Its macro, {}, would be that of '{twin}' too.", own.name))));
        }
        own.stage(&entry.comparison, &mut staging, &of_its_own(name.clone(), control)).map_err(within)?;
        macros.push(own);
    }
    staging.commit().map(|()| macros)
}

impl Macro {
    fn new(comparison: &str, project: &Path) -> Result<Self> {
        let settings = std::fs::read_to_string(project.join("dbt_project.yml")).map_err(|error| {
            Error::Config(format!(
                "'{}' has no dbt_project.yml to read: {error}. Name the project with --project-dir.",
                project.display()
            ))
        })?;
        let name = dbt_macro::macro_name(comparison)?;
        let folder = config::dbt_macro_folder(&settings).unwrap_or_else(|| "macros".into());
        let path = project.join(folder).join(format!("{name}.sql"));
        if !Signed::Macro.may_replace(&path) {
            return Err(Error::Config(format!(
                "'{}' exists, and Veridelta did not write it. Give another --name.",
                path.display()
            )));
        }
        Ok(Self { name, path })
    }

    fn stage(&self, comparison: &Comparison, staging: &mut Staging, control: &Control) -> Result<()> {
        let text = dbt_macro::macro_file(&self.name, &standalone::template(comparison, control)?);
        staging.write(&self.path, |out| out.write_all(text.as_bytes()))
    }
}
