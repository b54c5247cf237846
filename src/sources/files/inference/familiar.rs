//! Quick tests for the commonest values, which tell an inference nothing that it does not know.
//!
//! They run on every cell of a CSV file, so they use `&` and `|`, which do not branch, in place of `&&` and `||`.

use std::ops::Range;

use wide::u8x16;

use super::{Inference, ValueKind};

/// The text from the start of a field on. No longer field is familiar.
type Window = [u8; 32];

impl Inference {
    /// The place of the first of these fields of the text that is not empty, and that may change something.
    pub fn first_unfamiliar(&self, text: &[u8], fields: impl Iterator<Item = Range<usize>>) -> Option<usize> {
        match self.kind {
            ValueKind::Number if self.has_fraction => {
                first_to_fail(text, fields, |window, length| self.is_familiar_number(window, length))
            }
            ValueKind::Number => first_to_fail(text, fields, |window, length| {
                self.is_familiar_count(window, length) || self.is_familiar_number(window, length)
            }),
            ValueKind::Instant => {
                first_to_fail(text, fields, |window, length| self.is_familiar_instant(window, length))
            }
            ValueKind::Boolean => first_to_fail(text, fields, is_boolean),
            ValueKind::Text => None,
            ValueKind::Empty | ValueKind::Uuid => first_to_fail(text, fields, |_, _| false),
        }
    }

    /// Whether seeing the first `length` bytes of `ahead` is sure to change nothing.
    #[inline(always)]
    pub fn is_familiar(&self, ahead: &[u8], length: usize) -> bool {
        let Some(window) = ahead.first_chunk() else { return false };
        match self.kind {
            ValueKind::Number => self.is_familiar_number(window, length),
            ValueKind::Instant => self.is_familiar_instant(window, length),
            ValueKind::Boolean => is_boolean(window, length),
            ValueKind::Text => true,
            ValueKind::Empty | ValueKind::Uuid => false,
        }
    }

    /// Whether the field is only digits, no more of them than were seen, with no leading zero.
    #[inline(always)]
    fn is_familiar_count(&self, window: &Window, length: usize) -> bool {
        let digits = (!digits_in(window)).trailing_zeros() as usize;
        (digits == length) & (length <= self.whole_digits.min(15) as usize) & ((length == 1) | (window[0] != b'0'))
    }

    /// Whether the field is digits with perhaps a minus and a point, no more of them than were seen, and no leading
    /// zero.
    #[inline(always)]
    fn is_familiar_number(&self, window: &Window, length: usize) -> bool {
        let sign = usize::from(window[0] == b'-');
        let others = !digits_in(window) & !(sign as u32);
        // The places of the first two bytes after the sign that are no digit. One of them must be the field's end.
        let point = others.trailing_zeros() as usize;
        let after_fraction = (others & others.wrapping_sub(1)).trailing_zeros() as usize;
        let whole = point.wrapping_sub(sign);
        let has_known_scale = after_fraction.wrapping_sub(point + 2) < self.scale as usize;
        let has_plain_fraction = (after_fraction == length) & (window[point % 32] == b'.') & has_known_scale;
        ((point == length) | has_plain_fraction & self.has_fraction)
            & (length < 16)
            & (whole.wrapping_sub(1) < self.whole_digits as usize)
            & ((whole == 1) | (window[sign] != b'0'))
    }

    #[inline(always)]
    fn is_familiar_instant(&self, window: &Window, length: usize) -> bool {
        is_date(window) && (length == 10 || self.has_offset == Some(false) && is_time(window, length))
    }
}

/// Each caller gets a loop of its own, with its test inside.
#[inline(never)]
fn first_to_fail(
    text: &[u8],
    fields: impl Iterator<Item = Range<usize>>,
    test: impl Fn(&Window, usize) -> bool,
) -> Option<usize> {
    for (at, field) in fields.enumerate() {
        let length = field.end - field.start;
        let window = text.get(field.start..).and_then(<[u8]>::first_chunk);
        if !(window.is_some_and(|window| test(window, length)) | (length == 0)) {
            return Some(at);
        }
    }
    None
}

/// Sixteen bytes of the window.
#[inline(always)]
fn bytes_at<const START: usize>(window: &Window) -> u8x16 {
    u8x16::from(std::array::from_fn(|at| window[START + at]))
}

/// A bit for each byte, which is set where it lies between the bytes at its place in `least` and `most`.
#[inline(always)]
fn within(bytes: u8x16, least: &[u8; 16], most: &[u8; 16]) -> u32 {
    bytes.max(u8x16::from(*least)).min(u8x16::from(*most)).simd_eq(bytes).to_bitmask()
}

/// A bit for each of the window's first 16 bytes, which is set where the byte is a digit.
#[inline(always)]
fn digits_in(window: &Window) -> u32 {
    within(bytes_at::<0>(window), &[b'0'; 16], &[b'9'; 16])
}

#[inline(always)]
fn is_boolean(window: &Window, length: usize) -> bool {
    let word = u64::from_le_bytes(window.as_chunks().0[0]);
    (length == 4) & (word as u32 == u32::from_le_bytes(*b"true"))
        | (length == 5) & (word << 24 == u64::from_le_bytes(*b"\0\0\0false"))
}

/// Whether the window starts with a date such as `2026-03-01`. A leap day is left to the full parser.
#[inline(always)]
fn is_date(window: &Window) -> bool {
    const DAYS: [u8; 16] = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 0, 0, 0];
    let pair = |at: usize| (window[at] & 15) * 10 + (window[at + 1] & 15);
    (within(bytes_at::<0>(window), b"1000-00-00......", b"9999-19-39......") & 0x3ff == 0x3ff)
        & (pair(8).wrapping_sub(1) < DAYS[usize::from(pair(5).min(15))])
}

/// Whether a time such as ` 23:59:59` follows the date, with up to six digits of a fraction.
#[inline(always)]
fn is_time(window: &Window, length: usize) -> bool {
    let fitting = within(bytes_at::<11>(window), b"00:00:00.0000000", b"29:59:59.9999999");
    (11 + (!fitting).trailing_zeros() as usize == length)
        & matches!(length, 19 | 21..=26)
        & matches!(window[10], b' ' | b'T')
        & (u16::from_be_bytes([window[11], window[12]]) < u16::from_be_bytes(*b"24"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_familiar_value_changes_nothing() {
        let examples = [
            "0",
            "7",
            "-12",
            "1234567",
            "0.5",
            "-10.25",
            "123456789.12345",
            "999999999999999",
            "true",
            "false",
            "2026-03-31",
            "2024-02-29",
            "1999-12-30",
            "2026-02-28 23:59:59",
            "2026-10-01T19:00:00.123456",
            "2026-03-01 10:00:00Z",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut familiar = 0;
        for _ in 0..200_000 {
            let mut inference = Inference::new(&Default::default());
            let example = random.usize(..examples.len());
            inference.see(examples[example]);
            let mut text =
                examples[(example + random.usize(..3)).saturating_sub(1) % examples.len()].as_bytes().to_vec();
            let byte = |random: &mut fastrand::Rng| random.choice(*b"001234569-.:/ Te+").unwrap();
            for _ in 0..random.usize(..3) {
                let at = random.usize(..=text.len());
                let removed = at..text.len().min(at + random.usize(..2));
                let added = random.usize(..2);
                text.splice(removed, (0..added).map(|_| byte(&mut random)));
            }
            let length = text.len();
            text.extend(random.bool().then_some(b','));
            text.extend((0..32).map(|_| byte(&mut random)));
            if length > 0 && inference.first_unfamiliar(&text, std::iter::once(0..length)).is_none() {
                let mut after = inference.clone();
                let text = str::from_utf8(&text[..length]).unwrap();
                after.see(text);
                assert!(after == inference, "{text:?} after {}", examples[example]);
                familiar += 1;
            }
        }
        assert!(familiar > 40_000, "{familiar}");
    }
}
