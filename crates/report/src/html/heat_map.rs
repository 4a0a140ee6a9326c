//! Client by node: a pale row is a bad client or link, and a pale column a bad server.

use maud::{Markup, html};
use objload_core::Report;

use crate::units::{plain, speed};

const WIDTH: f64 = 940.0;
const LEFT: f64 = 130.0;
/// The room that a line of text needs.
const LINE: f64 = 15.0;

pub(super) fn heat_map(report: &Report) -> Markup {
    let (rows, columns) = (report.clients.len() as f64, report.nodes.len().max(1) as f64);
    let (width, height) = (((WIDTH - LEFT - 60.0) / columns).min(160.0), (600.0 / rows).min(28.0));
    let roomy = width >= 130.0;
    let top = if roomy { 22.0 } else { 100.0 };
    let most = report
        .clients
        .iter()
        .flat_map(|client| &client.nodes)
        .map(|cell| cell.bytes_per_s)
        .fold(1.0, f64::max);
    let x = |column: usize| format!("{:.1}", LEFT + column as f64 * width);
    let every = |size: f64| (LINE / size).ceil() as usize;
    html! {
        svg.heat role="img" aria-label="Throughput by client and node" viewBox={ "0 0 " (WIDTH) " " (top + rows * height) } {
            @for (column, node) in report.nodes.iter().enumerate().step_by(every(width * 0.7)) {
                text.middle[roomy] transform={ "translate(" (LEFT + (column as f64 + 0.5) * width) " " (top - 7.0) ")" @if !roomy { " rotate(-50)" } } {
                    (format!("{:.21}", plain(&node.address)))
                }
            }
            @for (row, client) in report.clients.iter().enumerate() {
                g transform={ "translate(0 " (top + row as f64 * height) ")" } {
                    @if row % every(height) == 0 { text.end x=(LEFT - 8.0) y=(height / 2.0 + 4.0) { (format!("{:.18}", plain(&client.name))) } }
                    @for cell in &client.nodes {
                        @if let Ok(column) = report.nodes.binary_search_by(|node| node.address.cmp(&cell.address)) {
                            rect x=(x(column)) width=(format!("{:.1}", width - width.min(20.0) / 10.0)) height=(format!("{:.1}", height * 0.92))
                                opacity=(format!("{:.2}", 0.06 + 0.64 * cell.bytes_per_s / most)) {
                                title { (plain(&client.name)) " from " (plain(&cell.address)) ": " (speed(cell.bytes_per_s)) }
                            }
                            @if width >= 70.0 && height >= LINE {
                                text.middle.ink x=(x(column)) dx=(width / 2.0) y=(height / 2.0 + 3.0) { (speed(cell.bytes_per_s)) }
                            }
                        }
                    }
                }
            }
        }
        p.soft { "The strongest colour is " (speed(most)) ". A pale row is a slow client, and a pale column a node that served less." }
    }
}
