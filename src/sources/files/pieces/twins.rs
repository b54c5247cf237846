//! Lets the target pass over the rows that the source has in the same bytes, as two exports mostly do.
//!
//! The source is read first, and offers a digest of each block. Where the target has those bytes, starting between two
//! of its own rows, they are the same rows, and were checked. They are passed over only if the target's columns have
//! already shown all that the source's had, so no type depends on it.

use std::sync::{Arc, OnceLock};

use polars::prelude::{InitHashMaps, PlHashMap};
use xxhash_rust::xxh3::xxh3_64;

use super::PIECE_BYTES;
use super::piece::{Ascent, Block, Boundary, Piece, Syntax};
use crate::base::memory::MemoryLimit;
use crate::base::pair::{Pair, Side};
use crate::config::FileFormat;
use crate::sources::files::Watched;
use crate::sources::files::kept::KeptCells;
use crate::sources::files::shown::{Shown, ShownColumn};
use crate::sources::parts::{Overlap, OverlapId, Run, digest_of};

/// A block is looked up by this many of its first bytes.
const HEAD_BYTES: usize = 128;
/// After this many rows that start no block of the source's, the rest of a piece is simply read.
const MOST_ROWS_TO_TRY: usize = 256;

/// Where the two sides meet while they are opened at once.
#[derive(Clone, Default)]
pub struct Twins(Arc<OnceLock<Option<Arc<Offer>>>>);

/// One of two sides that are opened at once.
#[derive(Clone, Copy)]
pub struct Twin<'a> {
    side: Side,
    twins: &'a Twins,
}

impl Twins {
    /// Runs the opening of one side. However the source's ends, the target does not wait for it in vain.
    pub fn open<T>(&self, side: Side, open: impl FnOnce(Twin<'_>) -> T) -> T {
        struct Leaving<'a>(Twin<'a>);
        impl Drop for Leaving<'_> {
            fn drop(&mut self) {
                self.0.offer_nothing();
            }
        }
        let leaving = Leaving(Twin { side, twins: self });
        open(leaving.0)
    }
}

impl Twin<'_> {
    /// Keeps the twin for CSV or JSON files that keep every core busy by themselves. Any others are read beside the
    /// other side.
    pub fn for_large_text(self, format: FileFormat, files: &[Watched]) -> Option<Self> {
        let bytes: u64 = files.iter().map(Watched::len).sum();
        let is_text = matches!(format, FileFormat::Csv | FileFormat::Json | FileFormat::Ndjson);
        if is_text && bytes > (2 * PIECE_BYTES * files.len()) as u64 {
            return Some(self);
        }
        self.offer_nothing();
        None
    }

    fn offer_nothing(self) {
        if self.side == Side::Source {
            self.twins.0.get_or_init(|| None);
        }
    }
}

/// What a side does about the other while its rows are read.
pub enum Role {
    Alone,
    /// The offer grows until it takes `most_bytes`.
    Source {
        offer: Offer,
        most_bytes: usize,
        twins: Twins,
    },
    Target {
        offer: Arc<Offer>,
        runs: Vec<Run>,
    },
}

/// The source's blocks.
pub struct Offer {
    id: OverlapId,
    /// All that decides how bytes become rows. The sides share nothing unless they agree on it.
    spelling: String,
    blocks: Vec<OfferedBlock>,
    by_head: PlHashMap<u64, usize>,
    /// What the columns had shown by the end of each piece. Neighbours that are equal are kept once.
    shown: Vec<Shown>,
    cells: Option<Arc<KeptCells>>,
}

struct OfferedBlock {
    digest: u128,
    length: usize,
    first_row: usize,
    rows: usize,
    keys: Ascent,
    /// Its place in [`Offer::shown`].
    shown: u32,
    starts_in_array: bool,
    ends_in_array: bool,
}

/// What tells a block's bytes in another file.
pub struct Print {
    head: u64,
    digest: u128,
}

impl Print {
    pub fn of(text: &str, block: &Block) -> Self {
        let bytes = text.as_bytes();
        Self { head: head_of(&bytes[block.start.at..]), digest: digest_of(&[&bytes[block.start.at..block.end.at]]) }
    }
}

fn head_of(bytes: &[u8]) -> u64 {
    xxh3_64(&bytes[..bytes.len().min(HEAD_BYTES)])
}

impl Role {
    /// For the target, this waits until the source is read.
    pub fn new(twin: Option<Twin<'_>>, spelling: String, memory: MemoryLimit) -> Self {
        let Some(Twin { side, twins }) = twin else { return Self::Alone };
        if side == Side::Source {
            let id = OverlapId::unique();
            let offer =
                Offer { id, spelling, blocks: Vec::new(), by_head: PlHashMap::new(), shown: Vec::new(), cells: None };
            return Self::Source { offer, most_bytes: memory.share(16), twins: twins.clone() };
        }
        match twins.0.wait() {
            Some(offer) if offer.spelling == spelling => Self::Target { offer: offer.clone(), runs: Vec::new() },
            _ => Self::Alone,
        }
    }

    /// Has the source offer nothing, so that the target is read beside it.
    pub(super) fn let_target_go(&mut self) {
        if let Self::Source { twins, .. } = self {
            twins.0.get_or_init(|| None);
            *self = Self::Alone;
        }
    }

    /// For the target, the cells that the source kept.
    pub fn source_cells(&self) -> Option<Arc<KeptCells>> {
        let Self::Target { offer, .. } = self else { return None };
        offer.cells.clone()
    }

    /// Takes in a piece whose first row has this number in its side.
    pub(super) fn note<R>(&mut self, piece: &Piece<R>, first_row: usize) {
        let mut first_rows = Vec::with_capacity(piece.blocks.len());
        let mut row = first_row;
        for block in &piece.blocks {
            first_rows.push(row);
            row += block.rows;
        }
        match self {
            Self::Source { offer, most_bytes, .. } if offer.bytes() < *most_bytes => offer.add(piece, &first_rows),
            Self::Target { runs, .. } => {
                for &(at, source_row) in &piece.shared {
                    let run = Run { start: Pair::new(source_row, first_rows[at]), length: piece.blocks[at].rows };
                    match runs.last_mut().filter(|last| last.end() == run.start) {
                        Some(last) => last.length += run.length,
                        None => runs.push(run),
                    }
                }
            }
            _ => {}
        }
    }

    /// Ends the side, which kept these cells if it is JSON. The source's offer goes to the target.
    pub fn finish(self, cells: Option<Arc<KeptCells>>) -> Option<Overlap> {
        match self {
            Self::Alone => None,
            Self::Source { offer, twins, .. } => {
                let id = offer.id;
                twins.0.get_or_init(|| Some(Arc::new(Offer { cells, ..offer })));
                Some(Overlap::Source(id))
            }
            Self::Target { offer, mut runs } => {
                // Rows that the target has twice pair only once.
                runs.sort_by_key(|run| run.start.source);
                runs.dedup_by(|later, earlier| later.start.source < earlier.end().source);
                Some(Overlap::Target(offer.id, runs))
            }
        }
    }
}

impl Offer {
    fn bytes(&self) -> usize {
        let width = self.shown.last().map_or(0, |shown| shown.columns.len());
        self.blocks.len() * size_of::<OfferedBlock>() + self.shown.len() * width * size_of::<ShownColumn>()
    }

    fn add<R>(&mut self, piece: &Piece<R>, first_rows: &[usize]) {
        if self.shown.last() != Some(&piece.shown) {
            self.shown.push(piece.shown.clone());
        }
        for ((block, print), &first_row) in piece.blocks.iter().zip(&piece.prints).zip(first_rows) {
            self.by_head.insert(print.head, self.blocks.len());
            self.blocks.push(OfferedBlock {
                digest: print.digest,
                length: block.end.at - block.start.at,
                first_row,
                rows: block.rows,
                keys: block.keys,
                shown: self.shown.len() as u32 - 1,
                starts_in_array: block.start.is_in_array,
                ends_in_array: block.end.is_in_array,
            });
        }
    }
}

/// Looks for the source's blocks in one piece of the target.
pub struct Search<'a> {
    offer: &'a Offer,
    text: &'a str,
    /// No block may end past this.
    until: usize,
    /// The place in the offer of the block that was found last.
    last: Option<usize>,
    /// A place in [`Offer::shown`] that the piece is known to cover.
    covered: Option<u32>,
}

impl<'a> Search<'a> {
    pub fn new(offer: &'a Offer, text: &'a str, until: usize) -> Self {
        Self { offer, text, until, last: None, covered: None }
    }

    /// The next of the source's blocks from `from` on, with its first row in the source. Unless it starts at `from`, it
    /// only seems to start between two rows.
    pub fn next_block<S: Syntax>(&mut self, from: Boundary) -> Option<(Block, usize)> {
        if let Some(found) = self.last.and_then(|last| self.block_at(from, last + 1)) {
            return Some(found);
        }
        let text = self.text;
        let later = S::likely_boundaries(&text[from.at..]).map(|later| Boundary { at: from.at + later.at, ..later });
        std::iter::once(from).chain(later).take(MOST_ROWS_TO_TRY).find_map(|start| {
            let place = self.offer.by_head.get(&head_of(&text.as_bytes()[start.at..]))?;
            self.block_at(start, *place)
        })
    }

    /// The offer's block at this place, if the text has it at `start`.
    fn block_at(&mut self, start: Boundary, place: usize) -> Option<(Block, usize)> {
        let offered = self.offer.blocks.get(place)?;
        let end = Boundary { at: start.at + offered.length, is_in_array: offered.ends_in_array };
        // The end of the file is always read, since an array may be left open there.
        let fits = end.at <= self.until && end.at < self.text.len() && start.is_in_array == offered.starts_in_array;
        if !fits || digest_of(&[&self.text.as_bytes()[start.at..end.at]]) != offered.digest {
            return None;
        }
        self.last = Some(place);
        Some((Block { start, end, rows: offered.rows, keys: offered.keys }, offered.first_row))
    }

    /// Whether the block that was found last can show nothing new to columns that have shown this much.
    pub fn is_covered_by(&mut self, shown: &Shown) -> bool {
        let Some(place) = self.last.map(|last| self.offer.blocks[last].shown) else { return false };
        if self.covered != Some(place) && shown.covers(&self.offer.shown[place as usize]) {
            self.covered = Some(place);
        }
        self.covered == Some(place)
    }
}
