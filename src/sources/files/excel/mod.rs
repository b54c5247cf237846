//! Workbooks. `open` takes the files, and gives the cells of one sheet of each as a table, whose header is found by the
//! keys.
//!
//! Read `open` first. `sheets` chooses the sheet and the header, and `cells` spells the values. `formulas` and `spaces`
//! refuse cells whose saved value cannot be trusted.

mod cells;
mod formulas;
mod sheets;
mod spaces;

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::File;
use std::io::BufReader;
use std::ops::ControlFlow;
use std::sync::Arc;

use calamine::{CellType, Data, Ods, Range, Reader, Sheets, Xls, Xlsb, Xlsx};

use self::cells::{cell, spelled};
use self::formulas::{Calculation, Formulas, Saved};
use super::collector::{self, Collector};
use super::kept::KeptCells;
use super::shown::Shown;
use super::titles::{FilledCells, Line, ROWS_BELOW_HEADER, Top};
use super::union::SharedColumns;
use super::{OpenFile, Opening, Watched, catching_panics, suffix_of, unreadable};
use crate::base::error::{Error, Result};
use crate::config::FileOptions;

/// A row's cells that are not empty, each with its column's number.
type SheetRow = Vec<(u32, Data)>;

/// A cell's row and column, its value, and what that is to its formula if it has one.
type PlacedCell = ((u32, u32), Data, Option<Saved>);

struct Workbook {
    file: Watched,
    sheets: Sheets<BufReader<File>>,
    calculation: Calculation,
    /// A cell that was read holds the empty text.
    has_empty_text: bool,
}

/// The header of one sheet.
struct SheetHeader {
    sheet: String,
    /// The number of the first row below it, from 0.
    first_row: u32,
    names: Vec<(u32, String)>,
    /// The rows above it that are not blank, by their numbers.
    above: Vec<(u32, FilledCells)>,
}

pub fn open(files: Vec<Watched>, options: &FileOptions, opening: Opening<'_>) -> Result<OpenFile> {
    let mut collector = Collector::default();
    let mut shown = Shown::default();
    let mut kept = KeptCells::default();
    let mut file_ends = Vec::new();
    let mut layout = SharedColumns::default();
    let first_name = files[0].name.clone();
    for file in files {
        opening.control.cancel.check()?;
        let mut workbook = Workbook::open(file)?;
        let header = workbook.header(options, opening)?;
        workbook.check_titles(&header, options, opening)?;
        workbook.check_other_sheets(&header, options, opening)?;
        layout.places(&workbook.file.name, &Vec::from_iter(header.names.iter().map(|(_, name)| name.clone())))?;
        let mut places = HashMap::new();
        let mut repeats = HashMap::new();
        for (column, name) in header.names {
            let repeat = *repeats.entry(name.clone()).and_modify(|count| *count += 1).or_insert(0);
            places.insert(column, shown.place_of(name, repeat, options)?);
        }
        let mut last_rows = VecDeque::new();
        let mut formulas = Formulas::default();
        workbook.each_row_with_formulas(&header.sheet, header.first_row, |number, row, saved| {
            // A formula with no saved result may be a row of totals, which `skip_footer` must count.
            if row.is_empty() && !saved.contains(&Saved::Nothing) {
                formulas.see(number, &saved);
                return Ok(ControlFlow::Continue(()));
            }
            last_rows.push_back((number, row, saved));
            let is_above_footer = last_rows.len() > options.skip_footer as usize;
            let Some((number, row, saved)) = last_rows.pop_front_if(|_| is_above_footer) else {
                return Ok(ControlFlow::Continue(()));
            };
            formulas.see(number, &saved);
            for (column, data) in &row {
                let place =
                    places.get(column).copied().map_or_else(|| shown.place_of(unnamed(*column), 0, options), Ok)?;
                if !collector.push(place, cell(data), &mut shown, options) {
                    return Err(unreadable(&first_name, "a row has two cells for one column"));
                }
            }
            collector.end_row()?;
            let rows_kept = collector.keep_full_parts(&mut kept)?;
            if rows_kept > 0 {
                opening.control.advance(rows_kept)?;
            }
            let has_enough = collector::most_rows(opening.extent).is_some_and(|most| collector.rows >= most);
            Ok(if has_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        if let Some(fault) = formulas.fault(&header.sheet, workbook.calculation, options.trust_formula_results) {
            return Err(unreadable(&workbook.file.name, fault));
        }
        workbook.check_spaces()?;
        workbook.file.check_unchanged()?;
        file_ends.push(collector.rows);
    }
    collector.keep_all(&mut kept)?;
    collector::opened(&first_name, shown, Arc::new(kept), file_ends, opening.extent)
}

fn unnamed(column: u32) -> String {
    format!("column_{}", column + 1)
}

fn damaged(file: &Watched, cause: String) -> Error {
    unreadable(&file.name, "it is not a whole workbook").quoting(cause)
}

impl Workbook {
    fn open(file: Watched) -> Result<Self> {
        // This comes first, as the handles of one file share their place in it. A fault of the archive is told below.
        let handle = file.handle()?;
        let is_due = catching_panics(|| formulas::is_calculation_due(handle));
        let reader = BufReader::new(file.handle()?);
        let mut sheets = catching_panics(|| -> Result<_, calamine::Error> {
            Ok(match suffix_of(file.content_name()).as_str() {
                "xls" => Sheets::Xls(Xls::new(reader)?),
                "xlsb" => Sheets::Xlsb(Xlsb::new(reader)?),
                "ods" => Sheets::Ods(Ods::new(reader)?),
                _ => Sheets::Xlsx(Xlsx::new(reader)?),
            })
        })
        .map_err(|cause| damaged(&file, cause))?;
        let calculation = match &mut sheets {
            Sheets::Xlsx(_) if is_due.clone().map_err(|cause| damaged(&file, cause))? => Calculation::Due,
            Sheets::Xlsx(book) => {
                let application = catching_panics(|| book.workbook_properties()).ok().and_then(|all| all.application);
                Calculation::by_writer(application.as_deref())
            }
            _ => Calculation::Unknown,
        };
        Ok(Self { file, sheets, calculation, has_empty_text: false })
    }

    /// Fails if a cell that was read as empty may hold spaces.
    fn check_spaces(&self) -> Result<()> {
        if !self.has_empty_text || !matches!(self.sheets, Sheets::Xlsx(_)) {
            return Ok(());
        }
        let handle = self.file.handle()?;
        if !catching_panics(|| spaces::has_unmarked_spaces(handle)).map_err(|cause| damaged(&self.file, cause))? {
            return Ok(());
        }
        let cause = "a cell holds only spaces, and is saved so that some programs read it as empty";
        Err(unreadable(&self.file.name, cause)
            .advising("Save the workbook in a spreadsheet program, or compare a CSV export."))
    }

    /// Fails if a row above the header could be a row of data.
    fn check_titles(&mut self, header: &SheetHeader, options: &FileOptions, opening: Opening<'_>) -> Result<()> {
        if header.above.is_empty() {
            return Ok(());
        }
        let mut below = Vec::new();
        self.each_row(&header.sheet, header.first_row, |_, row| {
            below.push(texts(&row));
            Ok(if below.len() < ROWS_BELOW_HEADER { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        let names = Vec::from_iter(header.names.iter().map(|(column, name)| (*column as usize, name.clone())));
        let columns: HashSet<usize> = names.iter().chain(below.iter().flatten()).map(|(column, _)| *column).collect();
        let line = |(number, cells): &(u32, FilledCells)| {
            let within = cells.iter().filter(|(column, _)| columns.contains(column)).count();
            Line { number: *number as usize + 1, cells: cells.clone(), is_aligned: within >= cells.len().min(2) }
        };
        let above = header.above.iter().filter(|(_, cells)| !cells.is_empty()).map(line).collect();
        let place = |number| format!("row {number} of the sheet '{}'", header.sheet);
        Top { above, header_number: header.first_row as usize, names, below }.check(
            &self.file.name,
            place,
            options,
            opening,
        )
    }

    /// Visits the rows that are not blank, from the one with this number.
    fn each_row(
        &mut self,
        sheet: &str,
        first: u32,
        mut visit: impl FnMut(u32, SheetRow) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.each_row_with_formulas(sheet, first, |number, row, _| {
            if row.is_empty() { Ok(ControlFlow::Continue(())) } else { visit(number, row) }
        })
    }

    /// Visits the rows that have a value or a formula, each with what is saved for its formulas.
    fn each_row_with_formulas(
        &mut self,
        sheet: &str,
        first: u32,
        mut visit: impl FnMut(u32, SheetRow, Vec<Saved>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let file = &self.file;
        let mut reader;
        // Only .xlsx can be read as a stream.
        let cells: &mut dyn Iterator<Item = Result<PlacedCell>> = match &mut self.sheets {
            Sheets::Xlsx(book) => {
                reader =
                    catching_panics(|| book.worksheet_cells_reader(sheet)).map_err(|cause| damaged(file, cause))?;
                &mut std::iter::from_fn(|| catching_panics(|| reader.next_cell_with_formula_metadata()).transpose())
                    .map(|cell| {
                        let cell = cell.map_err(|cause| damaged(file, cause))?;
                        let data = Data::from(cell.value);
                        let saved = cell.formula.map(|_| Saved::of(&data));
                        Ok((cell.pos, data, saved))
                    })
            }
            other => &mut all_cells(other, sheet).map_err(|cause| damaged(file, cause))?.into_iter().map(Ok),
        };
        let mut number = first;
        let mut row = SheetRow::new();
        let mut formulas = Vec::new();
        for cell in cells {
            let ((at, column), data, saved) = cell?;
            let is_empty = data == Data::Empty || data == "";
            self.has_empty_text |= data == "" && saved.is_none();
            if at < first || is_empty && saved.is_none() {
                continue;
            }
            let ends_row = at != number && !(row.is_empty() && formulas.is_empty());
            if ends_row && visit(number, std::mem::take(&mut row), std::mem::take(&mut formulas))?.is_break() {
                return Ok(());
            }
            number = at;
            row.extend((!is_empty).then_some((column, data)));
            formulas.extend(saved);
        }
        if row.is_empty() && formulas.is_empty() { Ok(()) } else { visit(number, row, formulas).map(drop) }
    }
}

/// The cells of a sheet that have a value or a formula, row by row.
fn all_cells(book: &mut Sheets<BufReader<File>>, sheet: &str) -> Result<Vec<PlacedCell>, String> {
    fn placed<T: CellType>(range: &Range<T>) -> impl Iterator<Item = ((u32, u32), &T)> {
        let (top, left) = range.start().unwrap_or_default();
        range.used_cells().map(move |(row, column, content)| ((top + row as u32, left + column as u32), content))
    }
    let values = catching_panics(|| book.worksheet_range(sheet))?;
    // The library cannot spell every formula of a sound .xlsb file.
    let formulas = catching_panics(|| book.worksheet_formula(sheet)).unwrap_or_default();
    let has_formula = |place| formulas.get_value(place).is_some_and(|formula| !formula.is_empty());
    let with_value =
        placed(&values).map(|(place, data)| (place, data.clone(), has_formula(place).then(|| Saved::of(data))));
    let without_value =
        placed(&formulas).filter(|(place, _)| values.get_value(*place).is_none_or(|data| *data == Data::Empty));
    // LibreOffice saves nothing where a formula gives the empty text.
    let saved = |formula: &str| if formula.contains("\"\"") { Saved::Placeholder } else { Saved::Nothing };
    let without_value = without_value.map(|(place, formula)| (place, Data::Empty, Some(saved(formula))));
    let mut cells = Vec::from_iter(with_value.chain(without_value));
    cells.sort_by_key(|(place, ..)| *place);
    Ok(cells)
}

fn texts(row: &SheetRow) -> FilledCells {
    let all = row.iter().map(|(column, data)| (*column as usize, spelled(data)));
    all.filter(|(_, text)| !text.trim().is_empty()).collect()
}
