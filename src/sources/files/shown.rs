//! What the rows of a text file or a spreadsheet have shown of its columns.

use std::sync::Arc;

use indexmap::IndexSet;

use super::inference::Inference;
use crate::base::error::Result;
use crate::config::FileOptions;
use crate::table::types;

/// What some rows have shown of each column.
#[derive(Clone, Default)]
pub struct Shown {
    /// Each column's name and how many columns of that name come before, where the rows name their own columns.
    pub names: Arc<IndexSet<(String, usize)>>,
    pub columns: Vec<ShownColumn>,
}

/// What the cells of one column have shown.
#[derive(Clone, PartialEq)]
pub struct ShownColumn {
    pub inference: Inference,
    /// Some cell is a JSON array or object.
    pub has_nested: bool,
    /// Some cell is a number, a boolean or a date by its file's own account.
    pub has_typed: bool,
}

impl ShownColumn {
    fn new(options: &FileOptions) -> Self {
        Self { inference: Inference::new(options), has_nested: false, has_typed: false }
    }

    fn merge(&mut self, other: &Self) {
        self.inference.merge(&other.inference);
        self.has_nested |= other.has_nested;
        self.has_typed |= other.has_typed;
    }

    fn covers(&self, other: &Self) -> bool {
        self.inference.covers(&other.inference)
            && self.has_nested >= other.has_nested
            && self.has_typed >= other.has_typed
    }
}

impl Shown {
    /// Columns that are known by their place alone.
    pub fn of_width(width: usize, options: &FileOptions) -> Self {
        Self { names: Arc::default(), columns: vec![ShownColumn::new(options); width] }
    }

    /// The place of a column, which is added if it is new.
    pub fn place_of(&mut self, name: String, repeat: usize, options: &FileOptions) -> Result<usize> {
        let name = (name, repeat);
        if let Some(place) = self.names.get_index_of(&name) {
            return Ok(place);
        }
        types::check_width(self.columns.len() + 1, "A file")?;
        Arc::make_mut(&mut self.names).insert(name);
        self.columns.push(ShownColumn::new(options));
        Ok(self.columns.len() - 1)
    }

    /// Whether each place that both have is the same column in both.
    pub fn agrees_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.names, &other.names) || self.names.iter().zip(&*other.names).all(|(a, b)| a == b)
    }

    /// Takes in what other rows have shown. The two must agree.
    pub fn merge(&mut self, other: &Self) {
        self.columns.iter_mut().zip(&other.columns).for_each(|(own, other)| own.merge(other));
        if other.columns.len() > self.columns.len() {
            self.columns.extend_from_slice(&other.columns[self.columns.len()..]);
            self.names = other.names.clone();
        }
    }

    /// Whether the rows that showed `other` would change nothing here.
    pub fn covers(&self, other: &Self) -> bool {
        self.columns.len() >= other.columns.len()
            && self.agrees_with(other)
            && self.columns.iter().zip(&other.columns).all(|(own, other)| own.covers(other))
    }
}

/// The order of the names counts, as it does not in a set.
impl PartialEq for Shown {
    fn eq(&self, other: &Self) -> bool {
        self.columns == other.columns && self.agrees_with(other)
    }
}
