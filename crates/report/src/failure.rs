//! Whether a run as a whole failed.

use objload_core::{Report, report::Ending};

use crate::units::count;

/// Why the run as a whole failed, if it did: no request succeeded, a reply held wrong data, a client
/// was lost, too many requests failed, a job could not be done, the cleanup failed or the workload panicked. A load in which
/// only some requests failed has not failed;
/// bound those with a [`Requirement`](crate::Requirement) on `errors`.
pub fn failure(report: &Report) -> Option<String> {
    let of_sweep = report.sweep.as_ref().and_then(|sweep| {
        sweep.steps.iter().find_map(|step| fault(&step.report)).or(sweep.stopped.clone())
    });
    of_sweep.or_else(|| fault(report)).or_else(|| nothing_succeeded(report))
}

fn fault(report: &Report) -> Option<String> {
    let facts = &report.facts;
    if let Some(message) = &facts.panic {
        return Some(format!("the load panicked: {message}"));
    }
    for client in &report.clients {
        if let Some(cause) = &client.lost {
            return Some(format!("client {} was lost: {cause}", client.name));
        }
    }
    if let Some(example) = &facts.wrong_data {
        return Some(format!("wrong data: {example}"));
    }
    if let Some(cause) = too_many_errors(report) {
        return Some(cause);
    }
    if let Some(cause) = report.job.as_ref().and_then(|job| job.status().failure.clone()) {
        return Some(cause);
    }
    let cause = facts.cleanup_failure.as_ref()?;
    Some(format!("the cleanup failed; {cause}, and `Bucket::clean_up` can try again"))
}

fn too_many_errors(report: &Report) -> Option<String> {
    let limit = report.facts.settings.max_errors?;
    let (failed, finished) = (report.total.requests.failed, report.total.requests.finished());
    if report.ending != Ending::TooManyErrors && !limit.is_exceeded(failed, finished) {
        return None;
    }
    let example = commonest_error(report).map(|it| format!(", such as {it}")).unwrap_or_default();
    Some(format!(
        "more requests failed than the limit of {limit}: {} of {}{example}",
        count(failed),
        count(finished)
    ))
}

fn commonest_error(report: &Report) -> Option<&String> {
    let (kind, _) = report.total.errors.iter().max_by_key(|(_, times)| **times)?;
    report.error_examples.get(kind)
}

fn nothing_succeeded(report: &Report) -> Option<String> {
    if report.succeeded() {
        return None;
    }
    if report.nodes.is_empty() && report.ending == Ending::Finished {
        // One rank of several may have had no work in its share, but a whole run must have some.
        let mut ranks = report.clients.iter().filter_map(|client| client.rank);
        if ranks.any(|rank| rank.count() > report.clients.len() as u64) {
            return None;
        }
        return Some("no request was sent: the run's limits left room for none".into());
    }
    let example = commonest_error(report);
    if example.is_none()
        && let Some(span) = report.spans.iter().find(|span| span.failed > 0)
    {
        return Some(format!("no span succeeded: {} of {:?} failed", span.failed, span.name));
    }
    let cause = example.map_or("no reply came within the window", String::as_str);
    Some(format!("no request succeeded: {cause}"))
}
