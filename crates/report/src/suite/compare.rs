//! Two saved suites, cell against cell.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::{
    figures::{CellFigure, Scale, change, figures},
    grid::{Side, distinct, ratio},
    result::{Cell, CellStatus, SuiteReport, SuiteStep},
};
use crate::compare::{Change, Verdict};

/// Keys that say where a store is. Two stores may be compared, so these may differ.
const PLACE_KEYS: [&str; 3] = ["endpoint", "profile", "region"];

/// How a new result of a suite differs from an old one.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SuiteComparison<'a> {
    /// The share by which a figure must be worse, beyond its noise, to be a regression.
    pub tolerance: f64,
    /// A sentence for each regression. A cell that fails, misses a requirement or is absent only
    /// in the new suite is one too.
    pub regressions: Vec<String>,
    /// Why the two may not be comparable.
    pub warnings: Vec<String>,
    /// Each cell that both have.
    pub cells: Vec<CellComparison<'a>>,
    #[serde(skip)]
    pub(super) old: &'a SuiteReport,
    #[serde(skip)]
    pub(super) new: &'a SuiteReport,
}

/// One cell in both suites.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct CellComparison<'a> {
    /// The name of its target in the new suite.
    pub target: &'a str,
    /// The name of its step.
    pub step: &'a str,
    /// Its place in the step's matrix.
    pub matrix: &'a BTreeMap<String, Value>,
    /// Its figures. There are none if it failed in either suite.
    pub figures: Vec<Change>,
}

/// Compares each cell of `old` with the same one of `new`. Targets are paired by name, unless each
/// suite has only one. `tolerance` is a share, such as 0.1.
pub fn compare<'a>(
    old: &'a SuiteReport,
    new: &'a SuiteReport,
    tolerance: f64,
) -> SuiteComparison<'a> {
    let mut comparison = SuiteComparison {
        tolerance,
        regressions: Vec::new(),
        warnings: Vec::new(),
        cells: Vec::new(),
        old,
        new,
    };
    let mut unjudged = 0;
    for before in &old.cells {
        let target = comparison.new_name(&before.target);
        match new.cells_of(target).find(|cell| cell.is_twin_of(before)) {
            Some(after) => unjudged += comparison.add(before, after),
            None => comparison.regressions.push(format!("{} was not run", old.label(before))),
        }
    }

    let warnings = &mut comparison.warnings;
    *warnings = distinct(std::mem::take(warnings));
    if let more @ 1.. = new.cells.len().saturating_sub(comparison.cells.len()) {
        warnings.push(format!("only the new suite has {more} of its cells"));
    }
    if unjudged > 0 {
        warnings.push(format!(
            "{unjudged} figures are too brief or too unsteady to judge, so a regression in them \
             would not show; longer cells and more rounds or epochs help"
        ));
    }
    comparison
}

impl<'a> SuiteComparison<'a> {
    /// The name that a target of the old suite has in the new one.
    fn new_name(&self, old_name: &'a str) -> &'a str {
        match (&self.old.targets[..], &self.new.targets[..]) {
            ([_], [only]) => &only.name,
            _ => old_name,
        }
    }

    /// Compares one cell, and returns how many of its figures cannot be judged.
    fn add(&mut self, before: &Cell, after: &'a Cell) -> usize {
        let label = self.new.label(after);
        self.warnings.extend(setting_differences(before, after));
        if before.status != CellStatus::Failed
            && ![before.status, CellStatus::Passed].contains(&after.status)
        {
            let cause = after.cause.as_deref().unwrap_or_default();
            self.regressions.push(format!("{label} no longer passes: {cause:.400}"));
        }

        let old_figures = figures(before.measured());
        let mut changes = Vec::new();
        let mut unjudged = 0;
        for new in figures(after.measured()) {
            let Some(old) = old_figures.iter().find(|it| it.name == new.name) else { continue };
            let change = change(old, &new);
            changes.push(change.clone());
            if !(old.is_telling || new.is_telling || new.scale == Scale::FailedShare) {
                continue;
            }
            unjudged += usize::from(change.verdict == Verdict::Unknown && new.is_telling);
            if is_regression(&change, &new, self.tolerance) {
                let ratio = ratio(&change);
                self.regressions.push(format!(
                    "{label}: {} went from {} to {} ({})",
                    new.label,
                    old.show(),
                    new.show(),
                    ratio.trim_end_matches(" -")
                ));
            }
        }
        self.cells.push(CellComparison {
            target: &after.target,
            step: &after.step,
            matrix: &after.matrix,
            figures: changes,
        });
        unjudged
    }

    /// The CSS class and the text of the headline.
    pub(super) fn verdict(&self) -> (&'static str, String) {
        let beyond = match self.tolerance {
            0.0 => "beyond the noise".into(),
            share => format!("of over {}% beyond the noise", (1e6 * share).round() / 1e4),
        };
        match self.regressions.len() {
            0 => ("good", format!("No regression {beyond} in {} cells", self.cells.len())),
            1 => ("bad", format!("1 regression {beyond}")),
            some => ("bad", format!("{some} regressions {beyond}")),
        }
    }

    /// The steps of both suites.
    pub(super) fn steps(&self) -> Vec<&'a SuiteStep> {
        let is_gone = |old: &&SuiteStep| self.new.steps.iter().all(|new| new.name != old.name);
        self.new.steps.iter().chain(self.old.steps.iter().filter(is_gone)).collect()
    }

    /// Each target as it was, and as it is.
    pub(super) fn sides(&self) -> Vec<Side<'a>> {
        let mut sides = Vec::new();
        for target in &self.old.targets {
            let name = |age: &str| match self.old.targets.len() {
                1 => age.into(),
                _ => format!("{}, {age}", target.name),
            };
            let baseline = Some(sides.len());
            let cells = self.old.cells_of(&target.name).collect();
            sides.push(Side { name: name("old"), cells, baseline: None });
            let cells = self.new.cells_of(self.new_name(&target.name)).collect();
            sides.push(Side { name: name("new"), cells, baseline });
        }
        sides
    }
}

/// Whether even the kindest end of the interval is worse by more than `tolerance`.
fn is_regression(change: &Change, figure: &CellFigure, tolerance: f64) -> bool {
    let is_past_tolerance = match change.ratio.zip(change.uncertainty) {
        Some((ratio, error)) if figure.scale.more_is_better() => ratio + error < 1.0 - tolerance,
        Some((ratio, error)) => ratio - error > 1.0 + tolerance,
        // It was zero, as a share of failures often is.
        None => true,
    };
    change.verdict == Verdict::Worse && is_past_tolerance
}

fn setting_differences(old: &Cell, new: &Cell) -> Vec<String> {
    let keys = distinct(old.settings.keys().chain(new.settings.keys()));
    let difference = |key: &String| {
        let [was, is] = [old, new].map(|it| it.settings.get(key).map_or("not set", String::as_str));
        (was != is && !PLACE_KEYS.contains(&key.as_str()))
            .then(|| format!("the suites differ: {key} was {was:.200}, and is {is:.200}"))
    };
    keys.into_iter().filter_map(difference).collect()
}
