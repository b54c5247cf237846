//! Finds the separators and line endings of a text, many at a time. Fields are short, so this beats `memchr`.

use wide::u8x16;

pub const BLOCK: usize = 64;
/// How many bytes are searched at once.
const STRETCH: usize = 32 * BLOCK;

/// The places of a text's separators and line endings, which are called its marks.
pub struct Marks<'a> {
    bytes: &'a [u8],
    separator: u8,
    /// The stretch that was searched last.
    start: usize,
    end: usize,
    /// The places of the marks within that stretch. Those from `next` to `count` are still to come.
    places: [u16; STRETCH + 8],
    next: usize,
    count: usize,
}

impl<'a> Marks<'a> {
    pub fn new(bytes: &'a [u8], separator: u8) -> Self {
        Self { bytes, separator, start: 0, end: 0, places: [0; _], next: 0, count: 0 }
    }

    /// The first mark at or after `at`, or the end of the text. `at` must be past the last answer.
    #[inline]
    pub fn next_from(&mut self, at: usize) -> usize {
        loop {
            if self.next < self.count {
                let place = self.start + usize::from(self.places[self.next]);
                self.next += 1;
                if place >= at {
                    return place;
                }
            } else if self.end.max(at) < self.bytes.len() {
                self.search(self.end.max(at));
            } else {
                return self.bytes.len();
            }
        }
    }

    #[inline(never)]
    fn search(&mut self, start: usize) {
        self.start = start;
        self.end = self.bytes.len().min(start + STRETCH);
        let (blocks, tail) = self.bytes[self.start..self.end].as_chunks::<BLOCK>();
        let mut count = 0;
        for (block, offset) in blocks.iter().zip((0..).step_by(BLOCK)) {
            let mut bits = marks_in(block, [self.separator, b'\n', b'\r']);
            let end = count + bits.count_ones() as usize;
            // Eight are written whether there are that many or not, which leaves the processor nothing to guess.
            while count < end {
                for place in &mut self.places[count..count + 8] {
                    *place = offset + bits.trailing_zeros() as u16;
                    bits &= bits.wrapping_sub(1);
                }
                count += 8;
            }
            count = end;
        }
        for (byte, place) in tail.iter().zip((blocks.len() * BLOCK) as u16..) {
            self.places[count] = place;
            count += usize::from([self.separator, b'\n', b'\r'].contains(byte));
        }
        self.next = 0;
        self.count = count;
    }
}

/// A bit for each byte of the block, which is set where the byte is one of these marks.
#[inline(always)]
pub fn marks_in<const N: usize>(block: &[u8; BLOCK], marks: [u8; N]) -> u64 {
    let mut bits = 0;
    for (at, chunk) in block.as_chunks::<16>().0.iter().enumerate() {
        let is = |mark| u8x16::from(*chunk).simd_eq(u8x16::splat(mark));
        let found = marks.into_iter().fold(u8x16::ZERO, |found, mark| found | is(mark));
        bits |= u64::from(found.to_bitmask()) << (at * 16);
    }
    bits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_a_plain_search_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let length = random.usize(..3 * STRETCH);
            let share = random.choice([0.0, 0.001, 0.1, 1.0]).unwrap();
            let byte =
                |_| if random.f32() < share { b";\n\r"[random.usize(..3)] } else { b"a,\xbb"[random.usize(..3)] };
            let bytes: Vec<u8> = (0..length).map(byte).collect();
            let mut marks = Marks::new(&bytes, b';');
            let mut at = 0;
            while at <= length {
                let expected = (at..length).find(|&at| b";\n\r".contains(&bytes[at])).unwrap_or(length);
                assert_eq!(marks.next_from(at), expected);
                at = expected + 1 + if random.u8(..50) == 0 { random.usize(..STRETCH) } else { 0 };
            }
        }
    }
}
