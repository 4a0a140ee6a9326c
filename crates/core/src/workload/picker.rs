//! Which key is next. A pick follows from its number and the seed alone, so threads and fleet
//! members agree without holding a shuffled list.

use std::{
    str::FromStr,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use rand::{Rng, RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::Zipf;
use serde::{Deserialize, Serialize};

use crate::{ByteRange, Error, Share, Turn};

/// The order in which keys are read.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Order {
    /// As listed, over and over.
    #[default]
    Sequential,
    /// Each key once an epoch, in a new order each time.
    Shuffle,
    /// At random, all alike.
    Uniform,
    /// At random, the key of rank `k` with weight `1 / k^exponent`.
    Zipf(f64),
}

impl FromStr for Order {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let exponent = text.strip_prefix("zipf:").and_then(|s| s.parse().ok());
        match (text, exponent) {
            ("sequential", _) => Ok(Self::Sequential),
            ("shuffle", _) => Ok(Self::Shuffle),
            ("uniform", _) => Ok(Self::Uniform),
            ("zipf", _) => Ok(Self::Zipf(1.0)),
            (_, Some(exponent @ 0.0..=100.0)) => Ok(Self::Zipf(exponent)),
            _ => {
                Err(Error::invalid("expected sequential, shuffle, uniform, zipf or zipf:EXPONENT"))
            }
        }
    }
}

/// How a set of objects is read.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Selection {
    /// The method.
    pub method: String,
    /// The order of the keys.
    pub order: Order,
    /// Stop after this many passes.
    pub epochs: Option<u64>,
    /// Read only this part of each object.
    pub range: Option<ByteRange>,
    /// Move the range to a random multiple of its length. Only where the sizes are known.
    pub random_offset: bool,
}

impl Default for Selection {
    fn default() -> Self {
        Self {
            method: "GET".into(),
            order: Order::default(),
            epochs: None,
            range: None,
            random_offset: false,
        }
    }
}

impl Selection {
    /// Refuses values that cannot be run.
    pub fn check(&self) -> Result<(), Error> {
        let fault = if http::Method::from_str(&self.method).is_err() {
            "a method is one word, such as GET"
        } else if self.epochs == Some(0) {
            "the number of epochs must be at least 1"
        } else if self
            .range
            .is_some_and(|it| it.length == 0 || it.offset.checked_add(it.length).is_none())
        {
            "a range must be at least 1 byte long, and end below 2^64"
        } else if self.range.is_some() && self.method != "GET" {
            "only GET can ask for a range"
        } else {
            return Ok(());
        };
        Err(Error::invalid(fault))
    }
}

/// A key to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pick {
    /// Its place in the list.
    pub index: usize,
    /// The value for [`Request::epoch`](crate::Request::epoch).
    pub epoch: Option<u64>,
}

/// Hands out the keys of a list to all threads.
#[derive(Debug)]
pub struct Picker {
    keys: u64,
    order: Order,
    epochs: Option<u64>,
    seed: u64,
    share: Share,
    /// Picks so far, in the window and in the warm-up, which uses up no epoch.
    picked: [AtomicU64; 2],
}

impl Picker {
    /// For `share` of the reads of a list of `keys`.
    pub fn new(keys: usize, selection: &Selection, seed: u64, share: Share) -> Self {
        let (order, epochs) = (selection.order, selection.epochs);
        Self { keys: keys as u64, order, epochs, seed, share, picked: Default::default() }
    }

    /// How many picks there will be, if the epochs are limited.
    pub fn picks(&self) -> Option<u64> {
        self.epochs.map(|epochs| self.share.of(epochs.saturating_mul(self.keys)))
    }

    /// The next key; `None` after the last epoch, or if there are no keys.
    pub fn next(&self, turn: Turn) -> Option<Pick> {
        let number =
            self.share.number(self.picked[usize::from(turn.warming)].fetch_add(1, Relaxed));
        let (epoch, place) = (number.checked_div(self.keys)?, number % self.keys);
        if !turn.warming && self.epochs.is_some_and(|epochs| epoch >= epochs) {
            return None;
        }
        let index = match self.order {
            Order::Sequential => place,
            Order::Shuffle => permute(place, self.keys, seeded(self.seed, epoch).next_u64()),
            Order::Uniform => seeded(self.seed, number).random_range(0..self.keys),
            Order::Zipf(exponent) => {
                let rank =
                    seeded(self.seed, number).sample(Zipf::new(self.keys as f64, exponent).ok()?);
                permute((rank as u64).clamp(1, self.keys) - 1, self.keys, self.seed)
            }
        };
        // Unless epochs were asked for, only the first is told apart from the rest.
        let last_row = if self.epochs.is_some() { u64::MAX } else { 1 };
        Some(Pick { index: index as usize, epoch: (!turn.warming).then_some(epoch.min(last_row)) })
    }
}

/// A random stream of its own for each `number` under one `seed`.
pub fn seeded(seed: u64, number: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(Xoshiro256PlusPlus::seed_from_u64(seed).next_u64() ^ number)
}

/// A keyed permutation of `0..count`: a Feistel network, applied until it lands in the range.
fn permute(mut place: u64, count: u64, key: u64) -> u64 {
    let half = (u64::BITS - count.leading_zeros()).div_ceil(2);
    let mask = (1 << half) - 1;
    loop {
        let (mut left, mut right) = (place >> half, place & mask);
        for round in 0..4 {
            let mixed = Xoshiro256PlusPlus::seed_from_u64(key ^ (right << 2 | round)).next_u64();
            (left, right) = (right, left ^ (mixed & mask));
        }
        place = left << half | right;
        if place < count {
            return place;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picks(keys: usize, order: Order, epochs: u64, share: Share) -> Vec<Pick> {
        let selection = Selection { order, epochs: Some(epochs), ..Selection::default() };
        let picker = Picker::new(keys, &selection, 1, share);
        let picks: Vec<_> =
            std::iter::from_fn(|| picker.next(Turn { number: 0, warming: false })).collect();
        assert_eq!(Some(picks.len() as u64), picker.picks());
        picks
    }

    #[test]
    fn shuffled_shares_read_each_key_once_an_epoch() {
        for keys in [1, 2, 7, 100, 1025] {
            let all =
                (0..3).flat_map(|i| picks(keys, Order::Shuffle, 2, Share::new(i, 3).unwrap()));
            let mut read: Vec<_> = all.map(|pick| (pick.epoch.unwrap(), pick.index)).collect();
            read.sort();
            assert_eq!(
                read,
                (0..2).flat_map(|e| (0..keys).map(move |k| (e, k))).collect::<Vec<_>>()
            );
        }
    }

    #[test]
    fn each_epoch_has_a_new_order() {
        let order: Vec<_> =
            picks(100, Order::Shuffle, 2, Share::WHOLE).iter().map(|pick| pick.index).collect();
        assert!(!order[..100].is_sorted() && order[..100] != order[100..]);
    }

    #[test]
    fn zipf_favours_one_key_and_uniform_none() {
        let hottest = |order| {
            let mut reads = [0; 100];
            picks(100, order, 100, Share::WHOLE).iter().for_each(|pick| reads[pick.index] += 1);
            reads.into_iter().max().unwrap()
        };
        // The first of 100 ranks weighs 1 / 5.187 of the whole.
        assert!((1800..2050).contains(&hottest(Order::Zipf(1.0))));
        assert!(hottest(Order::Uniform) < 150);
    }
}
