//! The fields of text in which nothing is quoted and every line is a whole row, as in most exports.
//!
//! Each field then lies between two marks at a known place in their list, so a column is checked in one tight loop.

use std::ops::Range;

use super::marks::Marks;
use crate::sources::files::inference::Inference;

/// Where the fields of some lines are.
#[derive(Default)]
pub struct Grid {
    /// Where each field starts. After a row's own comes one more if its line ends in two characters.
    starts: Vec<u32>,
    starts_per_row: usize,
}

impl Grid {
    /// Takes in lines that hold no quote. Returns false unless each has `width` fields, some value, and the same ending.
    pub fn fill(&mut self, lines: &[u8], separator: u8, width: usize) -> bool {
        let ending: &[u8] = if lines.ends_with(b"\r\n") { b"\r\n" } else { b"\n" };
        self.starts_per_row = width - 1 + ending.len();
        self.starts.clear();
        self.starts.push(0);
        Marks::new(lines, separator).push_places_after(&mut self.starts);

        let endings = memchr::memchr_iter(b'\n', lines).count() + memchr::memchr_iter(b'\r', lines).count();
        let rows = self.rows();
        // With every line ending in its place, the other marks can only be separators.
        let is_row = |row: usize| {
            let start = self.start_of(row);
            let end = self.starts[row * self.starts_per_row + width] as usize - 1;
            lines[end..].starts_with(ending) && end - start >= width
        };
        self.start_of(rows) == lines.len() && endings == rows * ending.len() && (0..rows).all(is_row)
    }

    pub fn rows(&self) -> usize {
        (self.starts.len() - 1) / self.starts_per_row
    }

    fn start_of(&self, row: usize) -> usize {
        self.starts[row * self.starts_per_row] as usize
    }

    /// Where the column's fields are, from this row on.
    #[inline]
    pub fn fields(&self, column: usize, first_row: usize) -> impl Iterator<Item = Range<usize>> {
        let rest = self.starts.get(first_row * self.starts_per_row + column..).unwrap_or_default();
        rest.windows(2).step_by(self.starts_per_row).map(|two| two[0] as usize..two[1] as usize - 1)
    }

    /// The first of the column's fields from this row on that may tell the inference something, with its row. `text`
    /// starts with the lines.
    pub fn next_unfamiliar(
        &self,
        text: &[u8],
        column: usize,
        first_row: usize,
        inference: &Inference,
    ) -> Option<(usize, Range<usize>)> {
        let row = first_row + inference.first_unfamiliar(text, self.fields(column, first_row))?;
        let at = row * self.starts_per_row + column;
        Some((row, self.starts[at] as usize..self.starts[at + 1] as usize - 1))
    }
}

#[cfg(test)]
mod tests {
    use super::super::records::{Records, Syntax};
    use super::*;

    #[test]
    fn a_grid_has_the_rows_and_fields_that_records_have() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut grids = 0;
        for _ in 0..100_000 {
            let width = random.usize(2..4);
            let ending = random.choice(["\n", "\r\n"]).unwrap();
            let mut text = (vec!["1"; width].join(",") + ending).repeat(random.usize(1..30));
            for _ in 0..random.usize(..4) {
                let at = random.usize(..text.len() - 1);
                text.replace_range(at..at + random.usize(..2), random.choice(["", ",", "\n", "\r", "2"]).unwrap());
            }
            let mut grid = Grid::default();
            if !grid.fill(text.as_bytes(), b',', width) {
                continue;
            }
            grids += 1;
            let mut records = Records::new(&text, Syntax { separator: b',', quote: Some(b'"') }, true);
            let knows_nothing = Inference::new(&Default::default());
            for row in 0..grid.rows() {
                assert_eq!(records.at, grid.start_of(row), "{text:?}");
                records.next().unwrap();
                assert!(records.width() == width && !records.is_no_row(width), "{text:?}");
                for column in 0..width {
                    let field = grid.next_unfamiliar(text.as_bytes(), column, row, &knows_nothing);
                    let own = field.filter(|field| field.0 == row).map_or("", |field| &text[field.1]);
                    assert_eq!(own, records.field(column).text(), "{text:?}");
                }
            }
            assert_eq!(records.at, text.len(), "{text:?}");
        }
        assert!(grids > 30_000, "{grids}");
    }
}
