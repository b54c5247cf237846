//! The fields of text in which nothing is quoted and every line is a whole row, as in most exports.
//!
//! Each field then lies between two marks at a known place in their list, so a column is checked in one tight loop.

use std::ops::Range;

use super::marks::{BLOCK, marks_in};
use super::records::Syntax;
use crate::sources::files::inference::Inference;

/// Where the fields of some lines are.
#[derive(Default)]
pub struct Grid {
    /// Where each field starts, and where one more row would. What follows that is only room.
    starts: Vec<u32>,
    rows: usize,
    width: usize,
    /// Each line has a carriage return before its line feed.
    has_returns: bool,
}

impl Grid {
    /// Takes in some lines. Returns false unless each has `width` fields, some value, no quote and the same ending.
    pub fn fill(&mut self, lines: &[u8], syntax: Syntax, width: usize) -> bool {
        self.has_returns = lines.ends_with(b"\r\n");
        let has_other_marks = match self.has_returns {
            true => syntax.has_quotes(lines),
            false => memchr::memchr2(b'\r', syntax.quote.unwrap_or(b'\r'), lines).is_some(),
        };
        if has_other_marks {
            return false;
        }
        self.width = width;
        self.rows = self.find_fields(lines, syntax.separator) / width;
        let has_one_in_each_row = |mark| memchr::memchr_iter(mark, lines).count() == self.rows;
        // With every line ending in its place, the other marks can only be separators.
        let is_row = |row: usize| {
            let line = &lines[self.start_of(row)..self.start_of(row + 1)];
            let fields = if self.has_returns { line.strip_suffix(b"\r\n") } else { line.strip_suffix(b"\n") };
            fields.is_some_and(|fields| fields.len() >= width)
        };
        self.start_of(self.rows) == lines.len()
            && has_one_in_each_row(b'\n')
            && (!self.has_returns || has_one_in_each_row(b'\r'))
            && (0..self.rows).all(is_row)
    }

    /// Notes the place after each separator and line feed, and gives their number.
    fn find_fields(&mut self, lines: &[u8], separator: u8) -> usize {
        let (blocks, tail) = lines.as_chunks::<BLOCK>();
        let mut last = [0xff; BLOCK];
        last[..tail.len()].copy_from_slice(tail);
        let mut fields = 0;
        let mut after_first = 1;
        for block in blocks.iter().chain([&last]) {
            if self.starts.len() <= fields + BLOCK {
                self.starts.resize(2 * (fields + BLOCK), 0);
            }
            let room = &mut self.starts[fields + 1..][..BLOCK];
            let mut bits = marks_in(block, [separator, b'\n']);
            let mut found = 0;
            while bits != 0 {
                room[found % BLOCK] = after_first + bits.trailing_zeros();
                bits &= bits - 1;
                found += 1;
            }
            fields += found;
            after_first += BLOCK as u32;
        }
        fields
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    fn start_of(&self, row: usize) -> usize {
        self.starts[row * self.width] as usize
    }

    /// Where the column's fields are, from this row on.
    #[inline]
    pub fn fields(&self, column: usize, first_row: usize) -> impl Iterator<Item = Range<usize>> {
        let ending = if self.has_returns && column + 1 == self.width { 2 } else { 1 };
        let (starts, width) = (self.starts.as_slice(), self.width);
        (first_row..self.rows).map(move |row| {
            let at = row * width + column;
            starts[at] as usize..starts[at + 1] as usize - ending
        })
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
        Some((row, self.fields(column, row).next()?))
    }
}

#[cfg(test)]
mod tests {
    use super::super::records::Records;
    use super::*;

    #[test]
    fn a_grid_has_the_rows_and_fields_that_records_have() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut grids = 0;
        for _ in 0..120_000 {
            let width = random.usize(2..4);
            let ending = random.choice(["\n", "\r\n"]).unwrap();
            let mut text = (vec!["1"; width].join(",") + ending).repeat(random.usize(1..30));
            for _ in 0..random.usize(..4) {
                let at = random.usize(..text.len() - 1);
                text.replace_range(
                    at..at + random.usize(..2),
                    random.choice(["", ",", "\n", "\r", "2", "\""]).unwrap(),
                );
            }
            let mut grid = Grid::default();
            let syntax = Syntax { separator: b',', quote: Some(b'"') };
            if !grid.fill(text.as_bytes(), syntax, width) {
                continue;
            }
            grids += 1;
            let mut records = Records::new(&text, syntax, true);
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
