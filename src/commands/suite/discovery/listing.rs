//! The tables on one side, which are those of a schema or of a folder of exports.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::control::{Control, Event};
use crate::base::error::{Error, Result};
use crate::base::pair::Side;
use crate::base::prose::listed;
use crate::config::{Discovery, Export, Files, Location, Rows, SqlSide};
use crate::output::results_table::is_results_table;
use crate::sources::db::{Connection, Origin, Pool, Presence};
use crate::sources::files::exports::{self, Exports};

const NAMES_IN_A_WARNING: usize = 30;

/// One side's tables.
#[derive(Default)]
pub struct Listing {
    /// The connection and the schema's name, unless the side is a folder.
    pub schema: Option<(Connection, Vec<String>)>,
    /// Each table's name, with its primary key if it has one.
    pub tables: BTreeMap<String, Vec<String>>,
    /// The views that are left out.
    pub views: BTreeSet<String>,
    /// In a folder, each table's file or subfolder.
    pub exports: BTreeMap<String, Export>,
}

impl Listing {
    pub fn read(discovery: &Discovery, side: Side, control: &Control, pool: &Pool) -> Result<Self> {
        match discovery.template.locations()[side] {
            Some(Location::Sql(config)) => Self::of_schema(discovery, side, config, control, pool),
            Some(Location::Files(folder)) => Self::of_folder(discovery, side, folder, control),
            None => Err(Error::Internal("A frame has no tables".into())),
        }
    }

    fn of_folder(discovery: &Discovery, side: Side, folder: &Files, control: &Control) -> Result<Self> {
        let Exports { tables, others } = exports::list(folder, |name| discovery.excludes(name), control)?;
        // Each is named, however many there are.
        for names in others.chunks(NAMES_IN_A_WARNING) {
            let warning = format!("Left out of the {side}'s folder, as hidden or holding no rows: {}.", listed(names));
            control.tell(Event::Warning(&warning));
        }
        let keyless = tables.keys().map(|name| (name.clone(), Vec::new())).collect();
        Ok(Self { tables: keyless, exports: tables, ..Self::default() })
    }

    fn of_schema(discovery: &Discovery, side: Side, config: &SqlSide, control: &Control, pool: &Pool) -> Result<Self> {
        let template = &discovery.template;
        let Rows::Table(mut name) = config.relation.rows.clone() else {
            return Err(Error::Internal("Discovery has no table".into()));
        };
        name.pop();
        let mut connection = Origin::new(side, config.clone(), template, control, pool).connect(None)?;
        let mut tables = connection.tables(&name)?;
        let mut views = connection.views(&name)?;
        views.retain(|view| !tables.contains_key(view));
        if discovery.takes_views {
            tables.extend(std::mem::take(&mut views).into_iter().map(|view| (view, Vec::new())));
        }
        if let Some(table) = tables.keys().find(|table| may_be_results(discovery, side, table)).cloned()
            && let (Presence::Columns(columns), _) =
                connection.presence(&[&name, std::slice::from_ref(&table)].concat())?
            && is_results_table(&columns)
        {
            tables.remove(&table);
        }
        if tables.is_empty() {
            return Err(Error::Connector(format!(
                "The {side}'s schema '{}' in {} has no table that this user can see. Check its name and letter case.",
                discovery.schemas[side].join("."),
                config.server
            )));
        }
        Ok(Self { schema: Some((connection, name)), tables, views, exports: BTreeMap::new() })
    }
}

/// Whether the table may be the suite's own results table.
fn may_be_results(discovery: &Discovery, side: Side, name: &str) -> bool {
    let Some(results) = &discovery.template.outputs.results else { return false };
    // No comparison of the table can be made, since one that reads the results is refused.
    let Some(mut table) = discovery.template.sql(side).cloned() else { return false };
    if let Rows::Table(parts) = &mut table.relation.rows {
        parts.splice(parts.len() - 1.., [name.to_owned()]);
    }
    table.may_read(&results.table)
}
