//! Quick tests for the commonest values, which tell an inference nothing that it does not know.
//!
//! They run on every cell of a CSV file, so they use `&` and `|`, which do not branch, in place of `&&` and `||`.

use std::ops::Range;

use wide::u8x16;

use super::{Inference, ValueKind};

impl Inference {
    /// The place of the first of these fields of the text that is not empty, and that may change something.
    pub fn first_unfamiliar(&self, text: &[u8], fields: impl Iterator<Item = Range<usize>>) -> Option<usize> {
        // Some arms look alike, but each is compiled to a loop of its own in which the kind is known.
        match self.kind {
            ValueKind::Number if !self.has_fraction => first_to_fail(text, fields, |ahead, length| {
                ahead.first_chunk().is_some_and(|window| self.is_familiar_count(window, length))
                    || self.is_familiar(ahead, length)
            }),
            ValueKind::Number => first_to_fail(text, fields, |ahead, length| self.is_familiar(ahead, length)),
            ValueKind::Instant => first_to_fail(text, fields, |ahead, length| self.is_familiar(ahead, length)),
            ValueKind::Boolean => first_to_fail(text, fields, |ahead, length| self.is_familiar(ahead, length)),
            ValueKind::Text => None,
            ValueKind::Empty | ValueKind::Uuid => first_to_fail(text, fields, |_, _| false),
        }
    }

    /// Whether the field is only digits, no more of them than were seen, with no leading zero.
    #[inline]
    fn is_familiar_count(&self, window: &[u8; 16], length: usize) -> bool {
        let digits = (!digits_in(window)).trailing_zeros() as usize;
        (digits >= length) & (length <= self.whole_digits.min(15) as usize) & ((length == 1) | (window[0] != b'0'))
    }

    /// Whether seeing the first `length` bytes of `ahead` is sure to change nothing.
    #[inline(always)]
    pub fn is_familiar(&self, ahead: &[u8], length: usize) -> bool {
        let Some(window) = ahead.first_chunk() else { return false };
        match self.kind {
            ValueKind::Number => length < 16 && self.is_familiar_number(window, length),
            ValueKind::Instant if length == 10 => is_date(window),
            ValueKind::Instant => self.has_offset == Some(false) && is_date(window) && is_time(&ahead[..length]),
            ValueKind::Boolean => {
                let word = u64::from_le_bytes(window.as_chunks().0[0]);
                (length == 4) & (word as u32 == u32::from_le_bytes(*b"true"))
                    | (length == 5) & (word << 24 == u64::from_le_bytes(*b"\0\0\0false"))
            }
            ValueKind::Text => true,
            ValueKind::Empty | ValueKind::Uuid => false,
        }
    }

    /// Whether the field is digits with perhaps a minus and a point, no more of them than were seen, and no leading
    /// zero.
    #[inline]
    fn is_familiar_number(&self, window: &[u8; 16], length: usize) -> bool {
        let sign = usize::from(window[0] == b'-');
        // The end of the field counts as one more byte that is no digit.
        let others = (!digits_in(window) & ((1 << length) - 1) & !(sign as u32)) | 1 << length;
        let point = others.trailing_zeros() as usize;
        let whole = point.wrapping_sub(sign);
        let scale = length.saturating_sub(point + 1);
        let has_plain_fraction = (others == 1 << point | 1 << length) & (window[point] == b'.') & (scale > 0);
        ((point == length) | has_plain_fraction & self.has_fraction & (scale <= self.scale as usize))
            & (1..=self.whole_digits as usize).contains(&whole)
            & ((whole == 1) | (window[sign] != b'0'))
    }
}

#[inline(always)]
fn first_to_fail(
    text: &[u8],
    mut fields: impl Iterator<Item = Range<usize>>,
    test: impl Fn(&[u8], usize) -> bool,
) -> Option<usize> {
    fields.position(|field| !field.is_empty() && !test(&text[field.start..], field.len()))
}

/// A bit for each byte of the window, which is set where the byte is a digit.
#[inline]
fn digits_in(window: &[u8; 16]) -> u32 {
    let values = u8x16::from(*window) - u8x16::splat(b'0');
    values.min(u8x16::splat(9)).simd_eq(values).to_bitmask()
}

/// Whether the window starts with a date such as `2026-03-01`. A leap day is left to the full parser.
#[inline]
fn is_date(window: &[u8; 16]) -> bool {
    const DAYS: [u8; 16] = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 0, 0, 0];
    let pair = |at: usize| (window[at] & 15) * 10 + (window[at + 1] & 15);
    (digits_in(window) & 0x3ff == 0b11_0110_1111)
        & (window[4] == b'-')
        & (window[7] == b'-')
        & (window[0] != b'0')
        & (pair(8).wrapping_sub(1) < DAYS[usize::from(pair(5).min(15))])
}

/// Whether a time such as ` 23:59:59` follows the date, with up to six digits of a fraction.
#[inline]
fn is_time(text: &[u8]) -> bool {
    let Some((whole, fraction)) = text.split_first_chunk::<19>() else { return false };
    let Some(window @ [.., between, h1, h2, b':', m1, _, b':', s1, _]) = whole.last_chunk::<16>() else { return false };
    let is_short = |digits: &[u8]| (1..=6).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
    (digits_in(window) >> 8 == 0b1101_1011)
        & matches!(between, b' ' | b'T')
        & (u16::from_be_bytes([*h1, *h2]) < u16::from_be_bytes(*b"24"))
        & (*m1 < b'6')
        & (*s1 < b'6')
        && (fraction.is_empty() || fraction.strip_prefix(b".").is_some_and(is_short))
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
            text.extend((0..16).map(|_| byte(&mut random)));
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
