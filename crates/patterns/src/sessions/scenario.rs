//! Runs [`Sessions`] on the engine.

use std::{ops::ControlFlow, sync::Arc};

use objload_core::{Client, Control, Plan, Report, Scenario, Share, Turn, Url, Workload, run};

use super::{
    counter::{LONGEST_BURST, MOST_OPEN},
    session::Session,
    settings::{Sessions, Shape, TAP_CANNOT_TRAVEL},
    state::RunState,
    targets::Targets,
};
use crate::error::Error;

impl Sessions {
    /// Runs as many connections or sessions as `plan` has turns, on this host.
    ///
    /// # Errors
    ///
    /// If a number in the settings is out of range, and those of [`run`].
    pub async fn run(mut self, plan: &Plan, control: &Control) -> Result<Report, Error> {
        self.share_tap();
        self.check_numbers()?;
        let state = Arc::new(RunState::new(self));
        let mut report = run(plan, state.clone(), control).await?;
        let connections = state.connections();
        report.counters.insert(MOST_OPEN.into(), connections.most_open);
        report.counters.insert(LONGEST_BURST.into(), connections.longest_burst);
        if plan.share.count() > 1 {
            report.notes.push(format!(
                "over several clients, {MOST_OPEN} and {LONGEST_BURST} are the sums of each \
                 client's highest value"
            ));
        }
        Ok(report)
    }

    fn share_tap(&mut self) {
        if let Some(tap) = self.tap.take() {
            self.shared_tap = Some(tap.into());
            self.lacks_tap = false;
        }
    }

    fn check_numbers(&self) -> Result<(), Error> {
        let has_calls = match &self.shape {
            Shape::Connection { calls, burst } | Shape::Session { calls, burst, .. } => {
                *calls > 0 && (1..=10_000).contains(burst)
            }
            Shape::Scripted(sessions) => !sessions.is_empty(),
        };
        let has_connections =
            !self.servers.is_empty() && self.max_connections > 0 && self.max_pipelined > 0;
        if has_calls && has_connections {
            return Ok(());
        }
        Err(Error::invalid(
            "servers, calls, connections and pipelines must number at least 1, and a burst from 1 to 10,000",
        ))
    }

    fn describe_workload(&self) -> serde_json::Value {
        let shape = match &self.shape {
            Shape::Scripted(sessions) => format!("{} scripted sessions", sessions.len()),
            shape => format!("{shape:?}"),
        };
        let servers: Vec<_> = self.servers.iter().map(Url::to_string).collect();
        serde_json::json!({ "targets": servers, "shape": shape })
    }
}

impl Scenario for Sessions {
    const NAME: &str = "sessions";
    type Error = Error;

    async fn run(&self, plan: &Plan, control: &Control) -> Result<Report, Error> {
        if self.tap.is_some() || self.lacks_tap {
            return Err(Error::invalid(
                "with `Sessions::tap`, the scenario must be prepared first",
            ));
        }
        self.clone().run(plan, control).await
    }

    fn check(&self, _plan: &Plan, clients: u64) -> Result<(), Error> {
        if clients > 1 && (self.tap.is_some() || self.shared_tap.is_some()) {
            return Err(Error::invalid(TAP_CANNOT_TRAVEL));
        }
        self.check_numbers()
    }

    async fn prepare(&mut self, _plan: &Plan, _clients: u64, _: &Control) -> Result<(), Error> {
        self.share_tap();
        Ok(())
    }

    fn for_rank(&self, rank: Share) -> Self {
        let mut part = self.clone();
        // Scripts name their own paths, and the plan's share decides whose turn each one is.
        if !matches!(self.shape, Shape::Scripted(_)) {
            part.targets = self.targets.for_rank(rank);
        }
        part
    }

    fn is_finite(&self) -> bool {
        matches!(self.targets, Targets::List { wrap: false, .. })
    }

    fn describe(&self) -> serde_json::Map<String, serde_json::Value> {
        serde_json::Map::from_iter([("workload".into(), self.describe_workload())])
    }
}

impl Workload for RunState {
    async fn perform(&self, turn: Turn, client: &mut Client) -> ControlFlow<()> {
        // The samples are counted from the first turn.
        self.began();
        if !self.has_targets_left() {
            return ControlFlow::Break(());
        }
        Session::new(self, turn.number).run(client).await;
        ControlFlow::Continue(())
    }

    fn describe(&self) -> serde_json::Value {
        self.settings.describe_workload()
    }

    fn origins(&self) -> Vec<Url> {
        self.settings.servers.clone()
    }
}
