//! Collects the cells of JSON and spreadsheet files, where each cell has a kind of its own. As in a CSV
//! file, the columns stay text, and are read under the type that all their cells fit.

use std::borrow::Cow;
use std::sync::Arc;

use indexmap::IndexMap;

use super::inference::Inference;
use super::kept::{KeptCells, OpenPart, STRING_MARK};
use super::{Extent, FileContent, OpenFile, Opening, unreadable};
use crate::base::error::Result;
use crate::base::trace::Count;
use crate::config::FileOptions;
use crate::table::types::{self, Column, Storage, Type};

/// How far [`Extent::Header`] looks for columns.
const FIRST_ROWS: u64 = 1000;

/// One cell of a JSON or spreadsheet file.
pub enum Cell<'a> {
    Null,
    String(Cow<'a, str>),
    /// The spelling of a number, a boolean or a date.
    Typed(Cow<'a, str>),
    /// A JSON array or object.
    Nested(&'a str),
}

/// What the cells of one column have shown so far.
struct Collected {
    inference: Inference,
    has_nested: bool,
    has_typed: bool,
    /// The number of rows up to the last one that has a cell in this column.
    filled: u64,
}

/// Takes cells row by row, and makes an [`OpenFile`] of them.
pub struct Collector<'a> {
    options: &'a FileOptions,
    opening: Opening<'a>,
    /// The columns, by name and by how many columns of that name come before.
    columns: IndexMap<(String, usize), Collected>,
    rows: u64,
    file_ends: Vec<usize>,
    /// The place after that of the last cell, which is most often where the next one goes.
    likely_place: usize,
    part: OpenPart,
    kept: KeptCells,
}

impl<'a> Collector<'a> {
    pub fn new(options: &'a FileOptions, opening: Opening<'a>) -> Self {
        let part = OpenPart::default();
        let kept = KeptCells::default();
        Self { options, opening, columns: IndexMap::new(), rows: 0, file_ends: Vec::new(), likely_place: 0, part, kept }
    }

    /// The place of a column, which is added if it is new.
    pub fn column(&mut self, name: String, repeat: usize) -> Result<usize> {
        let entry = self.columns.entry((name, repeat));
        let place = entry.index();
        entry.or_insert_with(|| Collected {
            inference: Inference::new(self.options),
            has_nested: false,
            has_typed: false,
            filled: 0,
        });
        types::check_width(place + 1, "A file").map(|()| place)
    }

    /// The place of the first column that has this name, which is added if it is new.
    #[inline]
    pub fn field(&mut self, name: &str) -> Result<usize> {
        match self.columns.get_index(self.likely_place) {
            Some(((own, 0), _)) if own == name => Ok(self.likely_place),
            _ => self.column(name.into(), 0),
        }
    }

    /// Adds a cell to the current row. It gives false if the row has that cell already.
    pub fn push(&mut self, place: usize, cell: Cell<'_>) -> bool {
        let column = &mut self.columns[place];
        if column.filled > self.rows {
            return false;
        }
        let rows_before_part = self.rows - self.part.rows() as u64;
        let is_new_to_part = column.filled <= rows_before_part;
        self.part.width += usize::from(is_new_to_part);
        column.filled = self.rows + 1;
        self.likely_place = place + 1;
        let is_null = |text: &str| self.options.null_values.iter().flat_map(|all| &all.0).any(|null| null == text);
        match cell {
            Cell::String(text) if !is_null(&text) => {
                column.inference.see_string(&text);
                self.part.push(place, STRING_MARK, &text);
            }
            Cell::Typed(text) if !is_null(&text) => {
                column.has_typed = true;
                column.inference.see(&text);
                self.part.push(place, "", &text);
            }
            Cell::Nested(text) => {
                column.has_nested = true;
                self.part.push(place, "", text);
            }
            _ => {}
        }
        true
    }

    pub fn end_row(&mut self) -> Result<()> {
        self.rows += 1;
        self.likely_place = 0;
        self.part.end_row()?;
        if self.part.is_full() { self.end_part() } else { Ok(()) }
    }

    pub fn end_file(&mut self) {
        self.file_ends.push(self.rows as usize);
    }

    /// Whether only the columns are wanted, and enough rows were seen to name them.
    pub fn has_enough(&self) -> bool {
        self.opening.extent == Extent::Header && self.rows >= FIRST_ROWS
    }

    fn end_part(&mut self) -> Result<()> {
        let rows = self.part.rows();
        self.kept.push(&mut self.part)?;
        self.opening.control.advance(rows)
    }

    pub fn finish(mut self, file: &str) -> Result<OpenFile> {
        if self.columns.is_empty() {
            return Err(unreadable(file, "it holds no field, so its columns are unknown"));
        }
        self.end_part()?;
        let is_whole = !self.has_enough();
        let column = |((name, _), collected): ((String, usize), Collected)| {
            let inferred = (collected.inference.ty(), collected.inference.storage(false, collected.has_typed));
            let (ty, storage) = match inferred {
                _ if !is_whole => (Type::Null, inferred.1),
                _ if collected.has_nested => (Type::Json, Storage::Typed),
                // Strings are text by declaration, so a CSV column that pairs with them is read as text.
                (Type::Text, Storage::Inferred { fits_uuid: false, .. }) if !collected.has_typed => {
                    (Type::Text, Storage::Typed)
                }
                _ => inferred,
            };
            Column { name, ty, storage }
        };
        let rows = if is_whole { Count::exact(self.rows) } else { Count::default() };
        let columns = self.columns.into_iter().map(column).collect();
        let content = FileContent::Parts(Arc::new(self.kept));
        Ok(OpenFile { file_ends: self.file_ends, ..OpenFile::new(columns, content, rows) })
    }
}
