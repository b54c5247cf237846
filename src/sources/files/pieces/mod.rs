//! Checks the rows of a CSV or JSON file on every core.
//!
//! It takes a text and its [`Syntax`]. It gives the rows piece by piece, in their order, and what they show of the
//! columns. Where a piece's first row starts is guessed. A guess is believed only if the piece before it ends there, so
//! a wrong one costs time and nothing else.
//!
//! Read [`Reading::read`] first. `piece` reads one piece in blocks of a few rows, and `twins` lets the target pass over
//! the blocks that the source has too.

mod piece;
mod twins;

use rayon::prelude::*;

pub use self::piece::{Ascent, Block, Boundary, Piece, Syntax, Window};
pub use self::twins::{Role, Twin, Twins};
use super::shown::Shown;
use super::text::{Buffer, OpenText, Text};
use crate::base::control::Control;
use crate::base::error::Result;

/// The bytes in a piece, which are few enough to stay in the processor's cache.
pub const PIECE_BYTES: usize = 1 << 20;
/// How far past its end a piece is read, for its last row.
const OVERHANG_BYTES: usize = 32 << 10;
const PIECES_PER_THREAD: usize = 16;
const MOST_GUESSES: usize = 64;

/// A side's rows, as far as they were read.
pub struct Reading<'a> {
    pub shown: Shown,
    pub rows: usize,
    /// Whether the keys so far ascend.
    pub keys: Ascent,
    pub role: Role,
    /// Reading stops after this many rows.
    pub most_rows: Option<usize>,
    /// The last piece's rows were too long to guess where one starts.
    has_long_rows: bool,
    control: &'a Control,
}

/// A place between two rows of a file.
#[derive(Clone, Copy, PartialEq)]
struct Position {
    offset: u64,
    is_in_array: bool,
}

impl<'a> Reading<'a> {
    pub fn new(role: Role, control: &'a Control) -> Self {
        Self {
            shown: Shown::default(),
            rows: 0,
            keys: Ascent::NoRows,
            role,
            most_rows: None,
            has_long_rows: false,
            control,
        }
    }

    fn has_enough(&self) -> bool {
        self.most_rows.is_some_and(|most| self.rows >= most)
    }

    /// Reads the rows of one file from `start` on, and hands each piece to `keep`.
    pub fn read<S: Syntax>(
        &mut self,
        text: &Text,
        start: u64,
        syntax: &S,
        mut keep: impl FnMut(Piece<S::Rows>) -> Result<()>,
    ) -> Result<()> {
        let file = text.open()?;
        let mut next = Position { offset: start, is_in_array: false };
        while next.offset < text.end && !self.has_enough() {
            // The first piece comes alone, so that the others start out knowing the columns.
            let is_alone = next.offset == start || self.has_long_rows || self.most_rows.is_some();
            let count = if is_alone { 1 } else { self.pieces_at_once() };
            let cuts = Vec::from_iter((next.offset..text.end).step_by(PIECE_BYTES).take(count));
            let read_ahead = |&cut: &u64| match cut == next.offset {
                true => self.read_piece(&file, syntax, next, cut + PIECE_BYTES as u64).map(Some),
                false => Ok(self.guess_piece(&file, syntax, cut)),
            };
            let ahead: Vec<_> = cuts.par_iter().with_max_len(1).map(read_ahead).collect();
            for (cut, ahead) in cuts.into_iter().zip(ahead) {
                let mut ahead = ahead?;
                let limit = cut + PIECE_BYTES as u64;
                while next.offset <= limit && next.offset < text.end && !self.has_enough() {
                    let is_right = |piece: &Piece<_>| piece.start() == next && self.shown.agrees_with(&piece.shown);
                    let piece = match ahead.take().filter(is_right) {
                        Some(piece) => piece,
                        None => self.read_piece(&file, syntax, next, limit)?,
                    };
                    next = piece.end();
                    self.take_in(&piece)?;
                    keep(piece)?;
                }
            }
        }
        Ok(())
    }

    fn pieces_at_once(&self) -> usize {
        (self.control.memory.share(32) / PIECE_BYTES).clamp(2, PIECES_PER_THREAD * rayon::current_num_threads())
    }

    fn take_in<R>(&mut self, piece: &Piece<R>) -> Result<()> {
        self.shown.merge(&piece.shown);
        self.keys = piece.blocks.iter().fold(self.keys, |keys, block| keys.then(block.keys));
        self.has_long_rows = piece.bytes_per_row() > OVERHANG_BYTES;
        if self.has_long_rows && self.rows == 0 {
            self.role.let_target_go();
        }
        self.role.note(piece, self.rows);
        self.rows += piece.height();
        self.control.advance(piece.height())
    }

    /// Reads from `start` to the first boundary past `limit`, or some way towards it.
    fn read_piece<S: Syntax>(
        &self,
        file: &OpenText<'_>,
        syntax: &S,
        start: Position,
        limit: u64,
    ) -> Result<Piece<S::Rows>> {
        let mut buffer = Buffer::default();
        let until = (limit - start.offset) as usize + 1;
        let mut length = until + OVERHANG_BYTES;
        loop {
            let window = Window::new(file, start.offset, file.read(start.offset, length, &mut buffer)?);
            let piece = Piece::read(&window, syntax, self, Boundary { at: 0, is_in_array: start.is_in_array }, until)?;
            if !piece.blocks.is_empty() {
                return Ok(piece);
            }
            self.control.cancel.check()?;
            if length >= S::MAX_ROW_BYTES {
                let most = S::MAX_ROW_BYTES >> 20;
                let cause = format!("starts a row longer than the limit of {most} MB. A quote may be unclosed");
                return Err(window.fault(0, &cause));
            }
            length = length.saturating_mul(2).min(S::MAX_ROW_BYTES);
        }
    }

    /// Reads the piece that follows `cut`, from the first likely boundary after which it has no fault.
    fn guess_piece<S: Syntax>(&self, file: &OpenText<'_>, syntax: &S, cut: u64) -> Option<Piece<S::Rows>> {
        self.control.cancel.check().ok()?;
        let mut buffer = Buffer::default();
        let offset = file.next_character(cut).ok()?;
        let text = file.read_quietly(offset, PIECE_BYTES + OVERHANG_BYTES, &mut buffer)?;
        let window = Window::new(file, offset, text).guessed();
        let until = PIECE_BYTES + 1 - (offset - cut) as usize;
        // A start before the last fault would only read the same text again, and meet the same fault.
        let starts = S::likely_boundaries(text).filter(|start| start.at > window.last_fault());
        let starts = starts.take(MOST_GUESSES).take_while(|start| start.at < until);
        let mut pieces = starts.filter_map(|start| Piece::read(&window, syntax, self, start, until).ok());
        pieces.next().filter(|piece| !piece.blocks.is_empty())
    }
}
