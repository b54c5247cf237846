//! Shows that no key repeats, with no table of keys, where they ascend through ranges that do not overlap. Files that
//! are each sorted have such keys, in whatever order the files come.

use super::fingerprint::Key;

/// Keys that fall more often than this, in one part or in all, are in no useful order.
const MOST_IN_A_PART: usize = 64;
const MOST_IN_ALL: usize = 1 << 20;

/// The first and the last key of each run in which every key is above the one before it. `None` for too many runs.
pub struct Ascents(Option<Vec<(Key, Key)>>);

impl Default for Ascents {
    fn default() -> Self {
        Self(Some(Vec::new()))
    }
}

impl Ascents {
    pub fn of_part(keys: impl Iterator<Item = Key>) -> Self {
        let mut runs: Vec<(Key, Key)> = Vec::new();
        for key in keys {
            match runs.last_mut() {
                Some((_, last)) if *last < key => *last = key,
                _ => runs.push((key, key)),
            }
            if runs.len() > MOST_IN_A_PART {
                return Self(None);
            }
        }
        Self(Some(runs))
    }

    /// Takes in the runs of other keys of the same side.
    pub fn append(&mut self, other: &Self) {
        match (&mut self.0, &other.0) {
            (Some(runs), Some(others)) if runs.len() < MOST_IN_ALL => runs.extend(others),
            _ => self.0 = None,
        }
    }

    /// Whether the keys are sure to be unique.
    pub fn are_apart(self) -> bool {
        let Some(mut runs) = self.0 else { return false };
        runs.sort_unstable();
        runs.windows(2).all(|two| two[0].1 < two[1].0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn keys_that_are_apart_never_repeat() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut apart = 0;
        for _ in 0..20_000 {
            let mut keys = Vec::new();
            let mut all = Ascents::default();
            for _ in 0..random.usize(1..4) {
                let first = random.u64(..30);
                let own = Vec::from_iter((0..random.u64(..5)).map(|step| (first + step + random.u64(..2), 0)));
                all.append(&Ascents::of_part(own.iter().copied()));
                keys.extend(own);
            }
            if all.are_apart() {
                assert_eq!(HashSet::<&Key>::from_iter(&keys).len(), keys.len(), "{keys:?}");
                apart += 1;
            }
        }
        assert!(apart > 5_000, "{apart}");
    }
}
