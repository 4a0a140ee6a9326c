//! Distributions of times, which merge and are saved without loss.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use hdrhistogram::{
    Histogram,
    serialization::{Deserializer, Serializer, V2Serializer},
};
use serde::{Deserialize, Serialize};

/// Keeps every figure within 0.4% of the true one, in a few tens of KiB.
const DIGITS: u8 = 2;
const LONGEST_NS: u64 = 1 << 62;
/// How an uncompressed V2 histogram begins. A compressed one could unpack to any size.
const V2_COOKIE: [u8; 4] = [0x1c, 0x84, 0x93, 0x13];

/// A distribution of times. In JSON it is `null` without samples, and otherwise its figures in
/// milliseconds beside the histogram that they come from.
#[derive(Debug, Default, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Option<Saved>")]
pub struct Latency(Option<Box<Samples>>);

#[derive(Debug, Clone, PartialEq)]
struct Samples {
    nanoseconds: Histogram<u64>,
    min: u64,
    max: u64,
    sum: f64,
}

impl Samples {
    fn new() -> Box<Self> {
        let nanoseconds = Histogram::new(DIGITS).expect("the number of digits is in range");
        Box::new(Self { nanoseconds, min: u64::MAX, max: 0, sum: 0.0 })
    }
}

impl Latency {
    /// Adds a sample. The histogram grows to hold it.
    pub fn record(&mut self, time: Duration) {
        let samples = self.0.get_or_insert_with(Samples::new);
        let ns = time.as_nanos().min(LONGEST_NS.into()) as u64;
        let _ = samples.nanoseconds.record(ns);
        samples.min = samples.min.min(ns);
        samples.max = samples.max.max(ns);
        samples.sum += ns as f64;
    }

    /// Adds all samples of `other`.
    pub fn merge(&mut self, other: &Self) {
        let Some(other) = &other.0 else { return };
        let samples = self.0.get_or_insert_with(Samples::new);
        let _ = samples.nanoseconds.add(&other.nanoseconds);
        samples.min = samples.min.min(other.min);
        samples.max = samples.max.max(other.max);
        samples.sum += other.sum;
    }

    /// The number of samples.
    pub fn count(&self) -> u64 {
        self.0.as_ref().map_or(0, |samples| samples.nanoseconds.len())
    }

    /// The exact sum, in milliseconds.
    pub fn sum(&self) -> f64 {
        self.0.as_ref().map_or(0.0, |samples| samples.sum / 1e6)
    }

    /// The exact minimum, in milliseconds.
    pub fn min(&self) -> Option<f64> {
        self.0.as_ref().map(|samples| samples.min as f64 / 1e6)
    }

    /// The exact maximum, in milliseconds.
    pub fn max(&self) -> Option<f64> {
        self.0.as_ref().map(|samples| samples.max as f64 / 1e6)
    }

    /// The exact mean, in milliseconds.
    pub fn mean(&self) -> Option<f64> {
        self.0.as_ref().map(|_| self.sum() / self.count() as f64)
    }

    /// The standard deviation, in milliseconds.
    pub fn deviation(&self) -> Option<f64> {
        self.0.as_ref().map(|samples| samples.nanoseconds.stdev() / 1e6)
    }

    /// The time, in milliseconds, that `percent` of the samples did not exceed.
    pub fn percentile(&self, percent: f64) -> Option<f64> {
        let Samples { nanoseconds, min, max, .. } = self.0.as_deref()?;
        let value = nanoseconds.median_equivalent(nanoseconds.value_at_percentile(percent));
        Some(value.clamp(*min, *max) as f64 / 1e6)
    }

    /// Each occupied bucket: its middle in milliseconds, and its count.
    pub fn buckets(&self) -> impl Iterator<Item = (f64, u64)> {
        self.0.iter().map(|samples| &samples.nanoseconds).flat_map(|histogram| {
            histogram.iter_recorded().map(|bucket| {
                (
                    histogram.median_equivalent(bucket.value_iterated_to()) as f64 / 1e6,
                    bucket.count_at_value(),
                )
            })
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Saved {
    min: f64,
    mean: f64,
    p50: f64,
    p90: f64,
    p99: f64,
    p999: f64,
    max: f64,
    count: u64,
    histogram: String,
}

impl Serialize for Latency {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let saved = || {
            let mut encoded = Vec::new();
            V2Serializer::new().serialize(&self.0.as_ref()?.nanoseconds, &mut encoded).ok()?;
            Some(Saved {
                min: self.min()?,
                mean: self.mean()?,
                p50: self.percentile(50.0)?,
                p90: self.percentile(90.0)?,
                p99: self.percentile(99.0)?,
                p999: self.percentile(99.9)?,
                max: self.max()?,
                count: self.count(),
                histogram: BASE64_STANDARD.encode(encoded),
            })
        };
        saved().serialize(serializer)
    }
}

impl TryFrom<Option<Saved>> for Latency {
    type Error = &'static str;

    fn try_from(saved: Option<Saved>) -> Result<Self, Self::Error> {
        let read = |saved: Saved| {
            let encoded = BASE64_STANDARD.decode(&saved.histogram).ok()?;
            // The header: cookie, length, offset, digits, lowest and highest value.
            let field = |at: usize| Some(u64::from_be_bytes(*encoded.get(at..)?.first_chunk()?));
            let ours = encoded.starts_with(&V2_COOKIE)
                && field(0)? as u32 as usize == encoded.len().checked_sub(40)?
                && (field(8)?, field(16)?) == (DIGITS.into(), 1);
            let [min, max] = [saved.min, saved.max].map(|ms| (ms * 1e6).round() as u64);
            if !ours || min > max || !(saved.min * 0.999..=saved.max * 1.001).contains(&saved.mean)
            {
                return None;
            }
            let mut nanoseconds: Histogram<u64> =
                Deserializer::new().deserialize(&mut &encoded[..]).ok()?;
            nanoseconds.auto(true);
            let sum = saved.mean * 1e6 * saved.count as f64;
            let whole = (1..1 << 53).contains(&saved.count) && nanoseconds.len() == saved.count;
            whole.then(|| Box::new(Samples { nanoseconds, min, max, sum }))
        };
        saved.map(|saved| read(saved).ok_or("a damaged latency histogram")).transpose().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ten_minute_reply_is_kept_and_survives_saving() {
        let mut latency = Latency::default();
        (0..99).for_each(|_| latency.record(Duration::from_millis(1)));
        latency.record(Duration::from_secs(600));
        let saved: Latency =
            serde_json::from_str(&serde_json::to_string(&latency).unwrap()).unwrap();
        for latency in [latency, saved] {
            let figures = [50.0, 99.0, 99.9].map(|percent| latency.percentile(percent).unwrap());
            for (got, truth) in figures.into_iter().zip([1.0, 1.0, 600e3]) {
                assert!((got / truth - 1.0).abs() < 0.01, "{got} for {truth}");
            }
            assert_eq!(
                (latency.min(), latency.max(), latency.count()),
                (Some(1.0), Some(600e3), 100)
            );
        }
    }

    #[test]
    fn no_samples_is_null() {
        assert_eq!(serde_json::to_string(&Latency::default()).unwrap(), "null");
        assert_eq!(Latency::default().percentile(50.0), None);
    }
}
