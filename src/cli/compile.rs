//! `veridelta sql` and `veridelta dbt`.

use serde_json::json;

use super::arguments::{DbtArguments, SqlArguments};
use super::console::Console;
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::commands::dbt::{self, Macro};
use crate::config::{self, Config, Suite};
use crate::strategy::pushdown::standalone;

pub fn sql(arguments: &SqlArguments, console: &Console, control: &Control) -> Result<()> {
    let comparison = Config::load(&arguments.config)?.with_flags(&arguments.scope)?.comparison()?;
    let statement = standalone::statement(&comparison, arguments.asserts, control)?;
    if arguments.common.json { console.print_json(&json!({"sql": statement})) } else { console.print(&statement) }
}

pub fn dbt(arguments: &DbtArguments, console: &Console, control: &Control) -> Result<()> {
    let project = &arguments.project_dir;
    let names = &arguments.names;
    let is_suite = config::is_suite(&config::read_file(&arguments.config)?);
    let macros = match (is_suite, arguments.name.as_deref()) {
        (true, Some(_)) => {
            return Err(Error::Config("A suite's macros have their comparisons' names. Remove --name.".into()));
        }
        (true, None) => {
            dbt::write_macros(&Suite::load(&arguments.config, &Default::default())?, names, project, control)?
        }
        (false, name) => {
            names.check_is_unused()?;
            vec![dbt::write_macro(&Config::load(&arguments.config)?.comparison()?, project, name, control)?]
        }
    };
    if arguments.common.json {
        let each = macros.iter().map(|Macro { name, path }| json!({"macro": name, "path": path.display().to_string()}));
        let each = Vec::from_iter(each);
        return if is_suite { console.print_json(&json!({"macros": each})) } else { console.print_json(&each[0]) };
    }
    let lines = macros.iter().map(|Macro { name, path }| {
        format!("Wrote {}. Use it as post_hook=\"{{{{ {name}(ref('SOURCE'), this) }}}}\".", path.display())
    });
    console.print(&Vec::from_iter(lines).join("\n"))
}
