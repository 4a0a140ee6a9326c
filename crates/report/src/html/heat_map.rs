//! Client by node: a pale row is a bad client or link, and a pale column a bad server.

use maud::{Markup, html};
use objload_core::Report;

use crate::{
    tables::cell_rate,
    units::{per_second, plain, speed},
};

const WIDTH: f64 = 940.0;
const LEFT: f64 = 130.0;
/// The room that a line of text needs.
const LINE: f64 = 15.0;

/// `name` in at most `most` characters. The middle is left out, because the end holds the rank or
/// the port that tells two names apart.
fn shortened(name: &str, most: usize) -> String {
    let characters: Vec<_> = plain(name).chars().collect();
    if characters.len() <= most {
        return String::from_iter(characters);
    }
    let start = &characters[..(most - 1) / 2];
    let end = &characters[characters.len() - most / 2..];
    start.iter().chain(&['…']).chain(end).collect()
}

pub(super) fn heat_map(report: &Report) -> Markup {
    let rows = report.clients.len() as f64;
    let columns = report.nodes.len().max(1) as f64;
    let width = ((WIDTH - LEFT - 60.0) / columns).min(160.0);
    let height = (600.0 / rows).min(28.0);
    // The names of narrow columns are slanted.
    let roomy = width >= 130.0;
    let top = if roomy { 22.0 } else { 100.0 };
    let most = report
        .clients
        .iter()
        .flat_map(|client| client.nodes.iter().map(|cell| cell_rate(report, client, cell)))
        .fold(1.0, f64::max);
    let of_bytes = report.total.bytes_per_s > 0.0;
    let show = |rate| if of_bytes { speed(rate) } else { format!("{}/s", per_second(rate)) };
    let x = |column: usize| format!("{:.1}", LEFT + column as f64 * width);
    let cells_per_label = |size: f64| (LINE / size).ceil() as usize;
    html! {
        svg.heat role="img" aria-label="Throughput by client and node" viewBox={ "0 0 " (WIDTH) " " (top + rows * height) } {
            @for (column, node) in report.nodes.iter().enumerate().step_by(cells_per_label(width * 0.7)) {
                text.middle[roomy] transform={ "translate(" (LEFT + (column as f64 + 0.5) * width) " " (top - 7.0) ")" @if !roomy { " rotate(-50)" } } {
                    (shortened(&node.address, 21))
                }
            }
            @for (row, client) in report.clients.iter().enumerate() {
                g transform={ "translate(0 " (top + row as f64 * height) ")" } {
                    @if row % cells_per_label(height) == 0 { text.end x=(LEFT - 8.0) y=(height / 2.0 + 4.0) { (shortened(&client.name, 18)) } }
                    @for cell in &client.nodes {
                        @if let Ok(column) = report.nodes.binary_search_by(|node| node.address.cmp(&cell.address)) {
                            @let rate = cell_rate(report, client, cell);
                            rect x=(x(column)) width=(format!("{:.1}", width - width.min(20.0) / 10.0)) height=(format!("{:.1}", height * 0.92))
                                opacity=(format!("{:.2}", 0.06 + 0.64 * rate / most)) {
                                title { (plain(&client.name)) " from " (plain(&cell.address)) ": " (show(rate)) }
                            }
                            @if width >= 70.0 && height >= LINE {
                                text.middle.ink x=(x(column)) dx=(width / 2.0) y=(height / 2.0 + 3.0) { (show(rate)) }
                            }
                        }
                    }
                }
            }
        }
        p.soft { "The strongest colour is " (show(most)) ". A pale row is a slow client, and a pale column a node that served less." }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_keeps_its_rank() {
        assert_eq!(shortened("trainer-17.cluster.example.com/12", 18), "trainer-…le.com/12");
        assert_eq!(shortened("trainer/12", 18), "trainer/12");
    }
}
