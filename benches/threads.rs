//! The run loop alone, with turns that do nothing, at 1 to 64 threads: `cargo bench --bench threads`.
//!
//! A lock that the threads share shows as a cost for each turn that rises with their number.

use std::{ops::ControlFlow, time::Duration};

use objload_core::{Client, Control, GapDistribution, Pace, Plan, Turn, Workload, run};
use objload_report::{Table, units::figure};

struct Nothing;

impl Workload for Nothing {
    async fn perform(&self, _: Turn, _: &mut Client) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

const TURNS: u64 = 2_000_000;

/// The load threads' CPU time for each turn, in nanoseconds.
async fn cost(threads: usize, gaps: Option<GapDistribution>) -> f64 {
    let mut plan = Plan::default();
    plan.threads = Some(threads);
    plan.concurrency = threads;
    plan.requests = Some(TURNS);
    plan.duration = Some(Duration::from_secs(600));
    // At the highest rate the threads are seldom ahead of the schedule, and so seldom wait.
    plan.pace = gaps.map(|gaps| Pace::steady(1e7, gaps));
    let report = run(&plan, Nothing.into(), &Control::default()).await.unwrap();
    report.clients[0].cpu_s * 1e9 / TURNS as f64
}

#[tokio::main]
async fn main() {
    let mut table = Table::new(["Threads", "closed loop", "fixed gaps", "Poisson gaps"]);
    for threads in [1, 2, 4, 8, 16, 32, 64] {
        let mut row = vec![threads.to_string()];
        for gaps in [None, Some(GapDistribution::Fixed), Some(GapDistribution::Poisson)] {
            row.push(figure(cost(threads, gaps).await));
        }
        table.row(row);
    }
    println!("CPU time for each turn, in ns\n{table}");
}
