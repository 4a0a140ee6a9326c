//! Sums of the counts that load threads report.

use std::collections::BTreeMap;

use objload_core::LiveCounts;

/// Counts by operation and node.
#[derive(Debug, Default, Clone)]
pub struct Counts(BTreeMap<(String, String), LiveCounts>);

impl Counts {
    /// Adds what a [`Progress::Load`](objload_core::Progress::Load) holds.
    pub fn add<'a>(&mut self, counts: impl IntoIterator<Item = &'a LiveCounts>) {
        for live in counts {
            let row = self.0.entry((live.operation.clone(), live.node.clone())).or_default();
            row.operation.clone_from(&live.operation);
            row.node.clone_from(&live.node);
            row.add(live);
        }
    }

    /// A row for each operation on each node.
    pub fn rows(&self) -> impl Iterator<Item = &LiveCounts> {
        self.0.values()
    }

    /// One operation, over all nodes.
    pub fn of(&self, operation: &str) -> LiveCounts {
        let mut sum = LiveCounts::default();
        for row in self.rows().filter(|row| row.operation == operation) {
            sum.add(row);
        }
        sum
    }

    /// Sets the counts to zero. Requests that are under way stay pending.
    pub(super) fn reset(&mut self) {
        for row in self.0.values_mut() {
            let old = std::mem::take(row);
            row.operation = old.operation;
            row.node = old.node;
            row.pending = old.pending;
        }
    }
}
