use rand::RngExt;

use super::*;

fn tally_with_one_account() -> (Tally, usize) {
    let mut tally = Tally::new(Instant::now());
    let node = tally.node("a:1".into());
    let account = tally.account(node, "get");
    tally.open_window(Instant::now());
    (tally, account)
}

#[test]
fn a_broken_body_leaves_the_timeline_even_after_it_coarsened() {
    let (mut tally, account) = tally_with_one_account();
    let mut good = ProvisionalBytes::default();
    let mut broken = ProvisionalBytes::default();
    for tick in 0..10_000 {
        tally.advance(tick);
        tally.add_bytes(account, &mut good, 1 << 30);
        tally.add_bytes(account, &mut broken, 7);
    }
    assert_eq!(tally.withdraw(account, broken), 70_000);
    let report = tally.into_report(Duration::from_secs(2500));
    assert_eq!(report.nodes[0].timeline.bytes, vec![16 << 30; 625]);
}

/// The report of threads that each receive a byte a microsecond for `window_ms`, and whose
/// clocks then run on for up to `idle_ms`.
fn steady_run(threads: usize, window_ms: u64, idle_ms: u64) -> Report {
    let mut report = Report::default();
    for thread in 0..threads as u64 {
        let (mut tally, account) = tally_with_one_account();
        for tick in 0..=(window_ms + idle_ms / (thread + 1)) / 250 {
            tally.advance(tick);
            let busy_ms = window_ms.saturating_sub(tick * 250).min(250);
            tally.add_bytes(account, &mut ProvisionalBytes::default(), busy_ms * 1000);
        }
        report.add_counts(tally.into_report(Duration::from_millis(window_ms)));
    }
    report.derive_rates();
    report
}

#[test]
fn a_steady_load_gives_a_flat_timeline_for_any_window_and_thread_count() {
    let mut rng = crate::seeded(1, 0);
    // The intervals get longer at each of these times.
    let edges_ms = [250, 10_000, 20_000, 1_024_000, 2_048_000];
    for round in 0..300 {
        let window_ms = match edges_ms.get(round % 7) {
            Some(edge) => edge - 240 + rng.random_range(0..900),
            None => rng.random_range(1..60_000),
        };
        let threads = if window_ms > 60_000 { 2 } else { rng.random_range(1..=64) };
        let report = steady_run(threads, window_ms, [0, 0, 30_000][round % 3]);

        let bytes: u64 = report.nodes[0].timeline.bytes.iter().sum();
        assert_eq!(bytes, threads as u64 * window_ms * 1000);
        for point in &report.timeline {
            let error = point.bytes_per_s / (threads as f64 * 1e6) - 1.0;
            assert!(error.abs() < 1e-3, "{threads} threads for {window_ms} ms: {point:?}");
        }
    }
}
