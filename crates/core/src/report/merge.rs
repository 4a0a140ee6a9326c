use std::collections::BTreeMap;

use super::{Epoch, Node, Report, Series, series::Grid, stats::Merge};
use crate::Error;

impl Report {
    /// Adds another client's report, lined up by wall time. The window becomes the span of both,
    /// and every rate is counts over that span: rates themselves are never added.
    pub fn merge(&mut self, mut other: Self) -> Result<(), Error> {
        if self.sweep.is_some() || other.sweep.is_some() {
            return Err(Error::Report(
                "a sweep cannot be merged; give `objload sweep` --clients".into(),
            ));
        }
        let known =
            |id: &String| !id.is_empty() && self.clients.iter().any(|client| client.id == *id);
        if let Some(twice) = other.clients.iter().find(|client| known(&client.id)) {
            return Err(Error::Report(format!(
                "this run of {} is in the merge already; give each report once",
                twice.name
            )));
        }
        let start = self.started_unix_s.min(other.started_unix_s);
        for report in [&mut *self, &mut other] {
            let late_s = report.started_unix_s - start;
            report.clients.iter_mut().for_each(|client| client.start_s += late_s);
        }
        self.clients.append(&mut other.clients);
        self.absorb(other);
        self.derive();
        self.note_overlap();
        Ok(())
    }

    fn note_overlap(&mut self) {
        const NOTE: &str = "the clients were all loading together for only";
        let present = || self.clients.iter().filter(|client| client.lost.is_none());
        let from = present().map(|client| client.start_s).fold(0.0, f64::max);
        let to =
            present().map(|client| client.start_s + client.window_s).fold(self.window_s, f64::min);
        self.notes.retain(|note| !note.starts_with(NOTE));
        if to - from < 0.9 * self.window_s - 0.05 {
            self.notes.push(format!(
                "{NOTE} {:.2} s of the {:.2} s that their windows span; rates are over the whole span",
                (to - from).max(0.0),
                self.window_s
            ));
        }
    }

    /// Adds the counts of `other`, but not its clients.
    pub(crate) fn absorb(&mut self, other: Self) {
        let start = self.started_unix_s.min(other.started_unix_s);
        let [own_late_s, other_late_s] =
            [&*self, &other].map(|report| report.started_unix_s - start);
        let window_s = (own_late_s + self.window_s).max(other_late_s + other.window_s);
        let grid = Grid::of(window_s);

        let mut nodes = BTreeMap::<String, Node>::new();
        let mut epochs = BTreeMap::<u64, Epoch>::new();
        let own = (
            std::mem::take(&mut self.nodes),
            std::mem::take(&mut self.epochs),
            self.window_s,
            own_late_s,
        );
        for (its_nodes, its_epochs, its_window_s, late_s) in
            [own, (other.nodes, other.epochs, other.window_s, other_late_s)]
        {
            let place = grid.place(Grid::of(its_window_s).interval_s, late_s);
            for mut node in its_nodes {
                node.idle_share = 1.0 - (1.0 - node.idle_share) * its_window_s / window_s;
                let series = std::mem::replace(&mut node.timeline, Series::zeros(grid.len));
                let row = nodes.entry(node.address.clone()).and_modify(|row| {
                    row.stats.merge(&node.stats);
                    row.idle_share *= node.idle_share;
                });
                row.or_insert(node).timeline.add(&series, place);
            }
            for mut epoch in its_epochs {
                (epoch.start_s, epoch.end_s) = (epoch.start_s + late_s, epoch.end_s + late_s);
                let widen = |row: &mut Epoch| {
                    (row.start_s, row.end_s) =
                        (row.start_s.min(epoch.start_s), row.end_s.max(epoch.end_s));
                    row.stats.merge(&epoch.stats);
                };
                epochs.entry(epoch.epoch).and_modify(widen).or_insert(epoch);
            }
        }
        (self.nodes, self.epochs) = (nodes.into_values().collect(), epochs.into_values().collect());
        (self.started_unix_s, self.window_s) = (start, window_s);

        self.ending = self.ending.max(other.ending);
        self.total.merge(&other.total);
        Merge::merge(&mut self.operations, &other.operations);
        Merge::merge(&mut self.counters, &other.counters);
        Merge::merge(&mut self.timings_ms, &other.timings_ms);
        if let Some(pace) = &other.pace {
            let own = self.pace.get_or_insert_default();
            own.merge(pace);
            own.offered_for_s =
                own.offered_for_s.into_iter().chain(pace.offered_for_s).reduce(f64::max);
        }
        for (kind, example) in other.error_examples {
            self.error_examples.entry(kind).or_insert(example);
        }
        for note in other.notes {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        self.findings.clear();
        self.requirements.clear();
    }
}
