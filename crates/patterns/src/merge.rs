use std::collections::BTreeSet;

use objload_core::Report;

/// Merges saved reports one at a time, so that memory does not grow with their number, and notes
/// where they do not belong together. `None` if there are none.
pub fn merge<E: From<objload_core::Error>>(
    reports: impl IntoIterator<Item = Result<Report, E>>,
) -> Result<Option<Report>, E> {
    let mut reports = reports.into_iter();
    let Some(mut merged) = reports.next().transpose()? else { return Ok(None) };
    let mut differing = BTreeSet::new();
    for report in reports {
        let report = report?;
        let fields =
            ["pattern", "concurrency", "duration_s", "requests", "pace", "drain"].into_iter();
        differing.extend(fields.filter(|field| report.plan[field] != merged.plan[field]));
        merged.merge(report)?;
    }
    if !differing.is_empty() {
        merged.notes.push(format!(
            "the merged runs differ in their {}",
            Vec::from_iter(differing).join(", ")
        ));
    }
    // Several tasks may have run on one host.
    let mut names = BTreeSet::new();
    let repeated = BTreeSet::from_iter(
        merged
            .clients
            .iter()
            .map(|client| client.name.clone())
            .filter(|name| !names.insert(name.clone())),
    );
    for client in merged.clients.iter_mut().filter(|client| repeated.contains(&client.name)) {
        client.name.extend(
            client.rank.filter(|rank| rank.count() > 1).map(|rank| format!("/{}", rank.index())),
        );
    }
    const MISSING: &str = "some ranks are missing";
    merged.notes.retain(|note| !note.starts_with(MISSING));
    let ranks = || merged.clients.iter().filter_map(|client| client.rank);
    let (present, all) = (
        ranks().map(|rank| rank.index()).collect::<BTreeSet<_>>(),
        ranks().map(|rank| rank.count()).max(),
    );
    if let Some(first) = (0..all.unwrap_or(0)).find(|index| !present.contains(index)) {
        merged.notes.push(format!(
            "{MISSING}: only {} of {} are here, and not rank {first}",
            present.len(),
            all.unwrap_or(0)
        ));
    }
    Ok(Some(merged))
}
