//! Collects the cells of JSON and spreadsheet files, where each cell has a kind of its own. As in a CSV
//! file, the columns stay text, and are read under the type that all their cells fit.

use std::borrow::Cow;
use std::ops::Range;

use super::kept::{KeptCells, OpenPart, STRING_MARK};
use super::shown::{Shown, ShownColumn};
use super::{Extent, FileContent, OpenFile, unreadable};
use crate::base::error::Result;
use crate::base::trace::Count;
use crate::config::FileOptions;
use crate::sources::parts::SharedTable;
use crate::table::types::{Column, Storage, Type};

/// How far [`Extent::Header`] looks for columns.
const FIRST_ROWS: usize = 1000;

/// The number of rows after which reading stops, if it is to stop before the end.
pub fn most_rows(extent: Extent) -> Option<usize> {
    (extent == Extent::Header).then_some(FIRST_ROWS)
}

/// One cell of a JSON or spreadsheet file.
pub enum Cell<'a> {
    Null,
    String(Cow<'a, str>),
    /// The spelling of a number, a boolean or a date.
    Typed(Cow<'a, str>),
    /// A JSON array or object.
    Nested(&'a str),
}

/// Takes cells row by row, and makes parts of them.
#[derive(Default)]
pub struct Collector {
    pub rows: usize,
    /// For each column, the number of rows up to the last one that has a cell in it.
    filled: Vec<usize>,
    part: OpenPart,
    full_parts: Vec<OpenPart>,
}

impl Collector {
    /// Adds a cell to the current row, and shows it to its column. It gives false if the row has that cell already.
    #[inline]
    pub fn push(&mut self, place: usize, cell: Cell<'_>, shown: &mut Shown, options: &FileOptions) -> bool {
        if !self.fill(place) {
            return false;
        }
        let column = &mut shown.columns[place];
        let is_null = |text: &str| options.null_values.iter().flat_map(|all| &all.0).any(|null| null == text);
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

    /// Adds the rows that have these numbers in the lender.
    pub fn borrow(&mut self, rows: Range<usize>, lender: &KeptCells) -> Result<()> {
        self.rows += rows.len();
        self.part.borrow(rows, lender)?;
        self.close_part_if_full();
        Ok(())
    }

    /// Notes that the current row has a cell in this column. It gives false if it has one already.
    #[inline]
    fn fill(&mut self, place: usize) -> bool {
        if place >= self.filled.len() {
            self.filled.resize(place + 1, 0);
        }
        let filled = std::mem::replace(&mut self.filled[place], self.rows + 1);
        let is_new_to_part = filled <= self.rows - self.part.rows();
        self.part.width += usize::from(is_new_to_part);
        filled <= self.rows
    }

    pub fn end_row(&mut self) -> Result<()> {
        self.rows += 1;
        self.part.end_row()?;
        self.close_part_if_full();
        Ok(())
    }

    fn close_part_if_full(&mut self) {
        if self.part.is_full() {
            self.full_parts.push(std::mem::take(&mut self.part));
        }
    }

    /// Moves the parts that are full to `kept`, and gives the number of their rows.
    pub fn keep_full_parts(&mut self, kept: &mut KeptCells) -> Result<usize> {
        let rows = self.full_parts.iter().map(OpenPart::rows).sum();
        self.full_parts.drain(..).try_for_each(|part| kept.push(part))?;
        Ok(rows)
    }

    pub fn keep_all(mut self, kept: &mut KeptCells) -> Result<()> {
        self.keep_full_parts(kept)?;
        kept.push(self.part)
    }
}

/// The side whose cells were collected. `file_ends` has the number of rows in each file and all before it.
pub fn opened(
    first_file: &str,
    shown: Shown,
    table: SharedTable,
    file_ends: Vec<usize>,
    extent: Extent,
) -> Result<OpenFile> {
    if shown.columns.is_empty() {
        return Err(unreadable(first_file, "it holds no field, so its columns are unknown"));
    }
    let is_whole = most_rows(extent).is_none_or(|most| table.rows() < most);
    let column = |((name, _), shown): (&(String, usize), ShownColumn)| {
        let inferred = (shown.inference.ty(), shown.inference.storage(false, shown.has_typed));
        let (ty, storage) = match inferred {
            _ if !is_whole => (Type::Null, inferred.1),
            _ if shown.has_nested => (Type::Json, Storage::Typed),
            // Strings are text by declaration, so a CSV column that pairs with them is read as text.
            (Type::Text, Storage::Inferred { fits_uuid: false, .. }) if !shown.has_typed => {
                (Type::Text, Storage::Typed)
            }
            _ => inferred,
        };
        Column { name: name.clone(), ty, storage }
    };
    let rows = if is_whole { Count::exact(table.rows() as u64) } else { Count::default() };
    let columns = shown.names.iter().zip(shown.columns).map(column).collect();
    Ok(OpenFile { file_ends, ..OpenFile::new(columns, FileContent::Parts(table), rows) })
}
