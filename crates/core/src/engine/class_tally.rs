//! The times of one account's requests, by class.

use std::time::Duration;

use crate::{
    net::node_load::Succession,
    report::{ClassRow, ClassTimes, RequestClass},
};

/// A logarithm needs a time above zero.
const SHORTEST_S: f64 = 1e-7;

/// One successful last hop.
pub(super) struct Sample {
    pub bytes: u64,
    pub wait: Duration,
    pub transfer: Duration,
    pub new_connection: bool,
    pub first_epoch: bool,
    pub depth: f64,
    pub succession: Succession,
}

/// An array, and not a map, because it is looked into for every request.
#[derive(Default)]
pub(super) struct ClassTally(Vec<Option<Box<ClassTimes>>>);

impl ClassTally {
    pub(super) fn record(&mut self, sample: &Sample) {
        let index = usize::from(RequestClass::size_class_of(sample.bytes)) * 4
            + usize::from(sample.new_connection) * 2
            + usize::from(sample.first_epoch);
        if self.0.len() <= index {
            self.0.resize_with(index + 1, || None);
        }

        let times = self.0[index].get_or_insert_default();
        let time_s = (sample.wait + sample.transfer).as_secs_f64();
        let log_time = time_s.max(SHORTEST_S).ln();
        let log_depth = sample.depth.ln();
        times.count += 1;
        times.bytes += sample.bytes;
        times.wait_s += sample.wait.as_secs_f64();
        times.transfer_s += sample.transfer.as_secs_f64();
        times.log_time.record(log_time);
        times.log_depth.record(log_depth);
        times.log_time_by_log_depth += log_time * log_depth;
        times.gap_s.record(sample.succession.gap.as_secs_f64());
        times.shared_s += time_s / sample.depth;
        times.overlapped += u64::from(sample.succession.overlapped);
        times.overtaken += u64::from(sample.succession.overtaken);
        times.histogram.record(log_time, 1);
        times.shared_histogram.record(log_time - log_depth, 1);
    }

    pub(super) fn rows(&self, operation: &str) -> impl Iterator<Item = ClassRow> {
        self.0.iter().enumerate().filter_map(move |(index, times)| {
            let times = ClassTimes::clone(times.as_ref()?);
            let class = RequestClass {
                operation: operation.into(),
                size_class: (index / 4) as u8,
                new_connection: index & 2 != 0,
                first_epoch: index & 1 != 0,
            };
            Some(ClassRow { class, times })
        })
    }
}
