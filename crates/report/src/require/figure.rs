//! The figures that a requirement can bound.

use objload_core::report::{Latency, Stats};

use crate::{
    job::JobFigure,
    units::{count, figure, per_second, percent, seconds, speed},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Figure {
    Throughput,
    Rate,
    /// Keys a second.
    Keys,
    /// In percent.
    ErrorShare,
    ErrorCount,
    Time(Statistic),
    FirstByte(Statistic),
    /// In seconds, or a share from 0 to 1.
    Job(JobFigure),
    /// In seconds.
    Recovery,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Statistic {
    Min,
    Mean,
    Percentile(f64),
    Max,
}

impl Figure {
    /// The figure called `name`. For `errors` it is the count; the bound may make it a share.
    pub(super) fn named(name: &str) -> Option<Self> {
        if let Some(figure) = JobFigure::ALL.into_iter().find(|figure| figure.name() == name) {
            return Some(Self::Job(figure));
        }
        match name {
            "throughput" => Some(Self::Throughput),
            "rate" => Some(Self::Rate),
            "keys" => Some(Self::Keys),
            "recovery" => Some(Self::Recovery),
            "errors" => Some(Self::ErrorCount),
            _ => match name.strip_prefix("first_byte.") {
                Some(statistic) => Statistic::named(statistic).map(Self::FirstByte),
                None => Statistic::named(name).map(Self::Time),
            },
        }
    }

    /// Its value in `stats`, or `None` without samples.
    pub(super) fn of(self, stats: &Stats) -> Option<f64> {
        let requests = stats.requests;
        let times = &stats.latency_ms;
        let any_finished = requests.finished() > 0;
        match self {
            Self::Throughput => {
                (requests.ok > 0 || stats.bytes_per_s > 0.0).then_some(stats.bytes_per_s)
            }
            Self::Rate => any_finished.then_some(stats.requests_per_s),
            Self::Keys => any_finished.then_some(stats.keys_per_s),
            Self::ErrorShare => {
                any_finished.then(|| 100.0 * requests.failed as f64 / requests.finished() as f64)
            }
            Self::ErrorCount => any_finished.then_some(requests.failed as f64),
            Self::Job(_) | Self::Recovery => None,
            Self::FirstByte(statistic) => statistic.of(&times.first_byte),
            Self::Time(statistic) => {
                // An unfinished request takes at least its age, so it can only raise the figure.
                let mut with_unfinished = times.total.clone();
                with_unfinished.merge(&times.unfinished);
                Some(statistic.of(&times.total)?.max(statistic.of(&with_unfinished)?))
            }
        }
    }

    /// `value` with its unit. `counted` is what a rate counts, such as `requests`.
    pub(super) fn show(self, value: f64, counted: &str) -> String {
        match self {
            Self::Throughput => speed(value),
            Self::Rate => format!("{} {counted}/s", per_second(value)),
            Self::Keys => format!("{} keys/s", per_second(value)),
            Self::ErrorShare => format!("{} failed", percent(value, 100.0)),
            Self::ErrorCount => format!("{} failed", count(value as u64)),
            Self::Time(_) | Self::FirstByte(_) => format!("{} ms", figure(value)),
            Self::Job(figure) => figure.unit().show(value),
            Self::Recovery => seconds(value),
        }
    }
}

impl Statistic {
    fn named(name: &str) -> Option<Self> {
        match name {
            "min" => Some(Self::Min),
            "mean" => Some(Self::Mean),
            "max" => Some(Self::Max),
            "p999" => Some(Self::Percentile(99.9)),
            "p9999" => Some(Self::Percentile(99.99)),
            _ => {
                let percent = name.strip_prefix('p')?.parse().ok()?;
                (0.0..=100.0).contains(&percent).then_some(Self::Percentile(percent))
            }
        }
    }

    fn of(self, times: &Latency) -> Option<f64> {
        match self {
            Self::Min => times.min(),
            Self::Mean => times.mean(),
            Self::Percentile(percent) => times.percentile(percent),
            Self::Max => times.max(),
        }
    }
}
