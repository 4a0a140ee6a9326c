//! A chart of times, with a bar for each.

use maud::{Markup, html};

use crate::units::{plain, seconds};

const WIDTH: f64 = 940.0;
const LABEL_WIDTH: f64 = 220.0;
const LONGEST_BAR: f64 = 640.0;
const ROW_HEIGHT: f64 = 20.0;
/// With more bars than this, only the longest are drawn.
const MAX_BARS: usize = 64;

/// A bar for each label and its time in seconds, under the heading `name`.
pub(super) fn bars(name: &str, times: &[(String, f64)]) -> Markup {
    let mut shown: Vec<_> = times.iter().collect();
    let mut heading = name.to_owned();
    if shown.len() > MAX_BARS {
        shown.sort_by(|a, b| b.1.total_cmp(&a.1));
        shown.truncate(MAX_BARS);
        heading += &format!(" (the {MAX_BARS} longest of {})", times.len());
    }
    let longest = shown.iter().map(|(_, time)| *time).fold(f64::MIN_POSITIVE, f64::max);
    let height = (shown.len() + 1) as f64 * ROW_HEIGHT + 8.0;
    html! {
        @if !shown.is_empty() {
            svg role="img" aria-label=(name) viewBox={ "0 0 " (WIDTH) " " (height) } {
                text x="0" y="14" { (heading) }
                @for (row, (label, time)) in shown.iter().enumerate() {
                    @let top = (row + 1) as f64 * ROW_HEIGHT + 2.0;
                    @let length = (time.max(0.0) / longest * LONGEST_BAR).round();
                    text.end x=(LABEL_WIDTH - 8.0) y=(top + 12.0) { (format!("{:.32}", plain(label))) }
                    rect x=(LABEL_WIDTH) y=(top) width=(length) height=(ROW_HEIGHT - 5.0) {}
                    text.ink x=(LABEL_WIDTH + length + 6.0) y=(top + 12.0) { (seconds(*time)) }
                }
            }
        }
    }
}
