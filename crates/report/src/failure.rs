use objload_core::{Report, report::Ending};

/// Why the run as a whole failed, if it did. Some failed requests are no such reason.
pub fn failure(report: &Report) -> Option<String> {
    let of_sweep = report.sweep.as_ref().and_then(|sweep| {
        sweep.steps.iter().find_map(|step| fault(&step.report)).or(sweep.stopped.clone())
    });
    of_sweep.or_else(|| fault(report)).or_else(|| nothing_succeeded(report))
}

fn fault(report: &Report) -> Option<String> {
    let lost = report.clients.iter().find_map(|client| {
        Some(format!("client {} was lost: {}", client.name, client.lost.as_ref()?))
    });
    let wrong =
        report.error_examples.get("wrong_data").map(|example| format!("wrong data: {example}"));
    let cleanup = report.counters.get("cleanup_failures").map(|_| {
        "the cleanup failed; the report says why, and `objload cleanup` can try again".into()
    });
    lost.or(wrong).or(cleanup)
}

fn nothing_succeeded(report: &Report) -> Option<String> {
    // A rank may have been dealt nothing to do.
    let dealt_nothing = report.nodes.is_empty() && report.ending == Ending::Finished;
    let commonest = report.total.errors.iter().max_by_key(|(_, times)| **times);
    let example = commonest.and_then(|(kind, _)| report.error_examples.get(kind));
    (!report.succeeded() && !dealt_nothing).then(|| {
        format!(
            "no request succeeded: {}",
            example.map_or("no reply came within the window", String::as_str)
        )
    })
}
