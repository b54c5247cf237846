//! Reads one piece of a text file, in blocks of a few rows.

use std::cell::Cell;
use std::ops::Range;

use super::twins::{Print, Role, Search};
use super::{Position, Reading};
use crate::base::error::{Error, Result};
use crate::sources::files::shown::Shown;
use crate::sources::files::text::OpenText;

/// About this many rows make a block. One row can be read again without the other blocks, and one row that differs
/// keeps only its own block from being shared.
const ROWS_PER_BLOCK: usize = 32;
const FEWEST_BLOCK_BYTES: usize = 512;
/// A block and the places of its fields stay in the processor's nearest caches.
const MOST_BLOCK_BYTES: usize = 24 << 10;

/// How the rows of one format are written.
pub trait Syntax: Sync {
    /// What is kept of a piece's rows.
    type Rows: Default + Send;

    const MAX_ROW_BYTES: usize;

    /// The places at which a row seems to end, in a text that may start anywhere.
    fn likely_boundaries(text: &str) -> impl Iterator<Item = Boundary>;

    /// Checks the rows from `start` to the first boundary at or after `until`, and shows their values. It stops sooner
    /// if the window ends.
    fn read(
        &self,
        window: &Window<'_>,
        start: Boundary,
        until: usize,
        shown: &mut Shown,
        kept: &mut Self::Rows,
    ) -> Result<Block>;

    /// Keeps the rows that have these numbers in the source, which wrote them in the same bytes.
    fn copy(&self, rows: Range<usize>, kept: &mut Self::Rows) -> Result<()>;
}

/// A place between two rows of a window.
#[derive(Clone, Copy, PartialEq)]
pub struct Boundary {
    pub at: usize,
    /// The place is within a JSON array of rows.
    pub is_in_array: bool,
}

/// Some text of a file.
pub struct Window<'a> {
    pub text: &'a str,
    /// Where the text starts in the file.
    pub offset: u64,
    /// Nothing follows the text.
    pub is_final: bool,
    file: &'a OpenText<'a>,
    is_guessed: bool,
    /// Where the last fault was found.
    last_fault: Cell<usize>,
}

impl<'a> Window<'a> {
    pub(super) fn new(file: &'a OpenText<'a>, offset: u64, text: &'a str) -> Self {
        Self {
            text,
            offset,
            is_final: file.ends_at(offset + text.len() as u64),
            file,
            is_guessed: false,
            last_fault: Cell::new(0),
        }
    }

    /// Marks the window as one whose faults are not reported, so that their lines need not be counted.
    pub(super) fn guessed(self) -> Self {
        Self { is_guessed: true, ..self }
    }

    pub(super) fn last_fault(&self) -> usize {
        self.last_fault.get()
    }

    /// An error that names the line at this place in the text.
    pub fn fault(&self, at: usize, cause: &str) -> Error {
        self.last_fault.set(at);
        if self.is_guessed { Error::Connector(cause.into()) } else { self.file.fault(self.offset + at as u64, cause) }
    }
}

/// Whether the keys of some rows are integers, each above the one before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Ascent {
    NoRows,
    Ascending { first: i64, last: i64 },
    Other,
}

impl Ascent {
    #[inline]
    pub fn of(key: Option<i64>) -> Self {
        key.map_or(Self::Other, |key| Self::Ascending { first: key, last: key })
    }

    /// The ascent of these rows and those that follow them.
    #[inline]
    pub fn then(self, later: Self) -> Self {
        match (self, later) {
            (Self::NoRows, keys) | (keys, Self::NoRows) => keys,
            (Self::Ascending { first, last: highest }, Self::Ascending { first: next, last }) if highest < next => {
                Self::Ascending { first, last }
            }
            _ => Self::Other,
        }
    }
}

/// A few whole rows.
#[derive(Clone, Copy)]
pub struct Block {
    pub start: Boundary,
    pub end: Boundary,
    pub rows: usize,
    pub keys: Ascent,
}

/// Some whole rows of a file.
pub struct Piece<R> {
    /// The offset in the file from which the blocks' boundaries count.
    pub offset: u64,
    /// Each starts where the one before it ends.
    pub blocks: Vec<Block>,
    pub kept: R,
    /// What these rows show, with some that came before them.
    pub(super) shown: Shown,
    /// In the source, what tells each block in the target.
    pub(super) prints: Vec<Print>,
    /// In the target, the blocks that the source has too. Each is its place in `blocks` and its first row in the source.
    pub(super) shared: Vec<(usize, usize)>,
    /// The size that the next block is to have.
    block_bytes: usize,
}

impl<R> Piece<R> {
    pub fn height(&self) -> usize {
        self.blocks.iter().map(|block| block.rows).sum()
    }

    pub(super) fn bytes_per_row(&self) -> usize {
        (self.end().offset - self.start().offset) as usize / self.height().max(1)
    }

    pub(super) fn start(&self) -> Position {
        self.position(self.blocks[0].start)
    }

    pub(super) fn end(&self) -> Position {
        self.position(self.blocks[self.blocks.len() - 1].end)
    }

    fn position(&self, boundary: Boundary) -> Position {
        Position { offset: self.offset + boundary.at as u64, is_in_array: boundary.is_in_array }
    }
}

impl<R: Default> Piece<R> {
    /// Reads from `start` to the first boundary at or after `until`. It has no block if the window holds no whole row.
    pub(super) fn read<S: Syntax<Rows = R>>(
        window: &Window<'_>,
        syntax: &S,
        reading: &Reading<'_>,
        start: Boundary,
        until: usize,
    ) -> Result<Self> {
        let mut piece = Self {
            offset: window.offset,
            blocks: Vec::new(),
            kept: R::default(),
            shown: reading.shown.clone(),
            prints: Vec::new(),
            shared: Vec::new(),
            block_bytes: FEWEST_BLOCK_BYTES,
        };
        let mut next = start;
        if let Some(most) = reading.most_rows {
            while reading.rows + piece.blocks.len() < most
                && let Some(end) = piece.read_block(window, syntax, next, next.at + 1)?
            {
                next = end;
            }
            return Ok(piece);
        }
        if let Role::Target { offer, .. } = &reading.role {
            let mut search = Search::new(offer, window.text, until);
            while let Some((block, first_row)) = search.next_block::<S>(next) {
                next = piece.read_blocks(window, syntax, next, block.start.at)?;
                if next == block.start && search.is_covered_by(&piece.shown) {
                    syntax.copy(first_row..first_row + block.rows, &mut piece.kept)?;
                    piece.shared.push((piece.blocks.len(), first_row));
                    piece.blocks.push(block);
                    next = block.end;
                } else {
                    next = piece.read_blocks(window, syntax, next, block.end.at)?;
                }
                if next.at < block.end.at {
                    break;
                }
            }
        }
        piece.read_blocks(window, syntax, next, until)?;
        if let Role::Source { .. } = reading.role {
            // The file's last row may lack its ending, and so be only the start of a row of the target.
            let ended = piece.blocks.iter().take_while(|block| block.end.at < window.text.len());
            piece.prints = ended.map(|block| Print::of(window.text, block)).collect();
        }
        Ok(piece)
    }

    /// Reads up to the first boundary at or after `until`, unless the window ends before that. Gives where it stopped.
    fn read_blocks<S: Syntax<Rows = R>>(
        &mut self,
        window: &Window<'_>,
        syntax: &S,
        mut next: Boundary,
        until: usize,
    ) -> Result<Boundary> {
        while next.at < until
            && let Some(end) = self.read_block(window, syntax, next, until.min(next.at + self.block_bytes))?
        {
            next = end;
        }
        Ok(next)
    }

    /// Gives the block's end, or `None` if the window holds no further row.
    fn read_block<S: Syntax<Rows = R>>(
        &mut self,
        window: &Window<'_>,
        syntax: &S,
        start: Boundary,
        until: usize,
    ) -> Result<Option<Boundary>> {
        let block = syntax.read(window, start, until, &mut self.shown, &mut self.kept)?;
        let bytes = block.end.at - start.at;
        if bytes == 0 {
            return Ok(None);
        }
        self.block_bytes = (bytes * ROWS_PER_BLOCK / block.rows.max(1)).clamp(FEWEST_BLOCK_BYTES, MOST_BLOCK_BYTES);
        self.blocks.push(block);
        Ok(Some(block.end))
    }
}
