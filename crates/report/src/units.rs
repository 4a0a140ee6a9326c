//! Figures and foreign text, as they are printed.

use std::borrow::Cow;

/// `value` with at least three significant digits.
pub fn figure(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).clamp(0.0, 7.0) } else { 0.0 };
    format!("{value:.*}", decimals as usize)
}

/// [`figure`], or `n/a`.
pub fn optional(value: Option<f64>) -> String {
    value.map_or_else(|| "n/a".into(), figure)
}

/// A whole number, with its thousands set apart.
pub fn count(value: u64) -> String {
    match value {
        ..1000 => value.to_string(),
        _ => format!("{},{:03}", count(value / 1000), value % 1000),
    }
}

/// Events a second.
pub fn per_second(value: f64) -> String {
    if value < 1000.0 { figure(value) } else { count(value.round() as u64) }
}

/// An amount in decimal units.
pub fn bytes(value: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.into_iter().find(|(size, _)| value as f64 >= *size) {
        Some((size, unit)) => format!("{} {unit}", figure(value as f64 / size)),
        None => format!("{value} B"),
    }
}

/// A rate in decimal GB/s and Gbps.
pub fn throughput(bytes_per_s: f64) -> String {
    format!("{} GB/s ({} Gbps)", gigabytes(bytes_per_s), figure(bytes_per_s * 8.0 / 1e9))
}

/// A rate in the decimal unit that suits it.
pub(crate) fn speed(bytes_per_s: f64) -> String {
    format!("{}/s", bytes(bytes_per_s.round() as u64))
}

/// A rate in GB/s, without the unit.
pub fn gigabytes(bytes_per_s: f64) -> String {
    if bytes_per_s >= 1e9 { format!("{:.2}", bytes_per_s / 1e9) } else { figure(bytes_per_s / 1e9) }
}

/// `part` of `whole`, in percent.
pub fn percent(part: f64, whole: f64) -> String {
    match 100.0 * part / whole {
        share if !share.is_finite() => "n/a".into(),
        share if share > 0.0 && share < 0.1 => format!("{}%", figure(share)),
        share => format!("{share:.1}%"),
    }
}

/// `text` with everything escaped that a terminal might obey.
pub fn plain(text: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    text.chars()
        .map(|c| if steers(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_figures_keep_their_digits() {
        assert_eq!([0.0, 0.01234, 1.234, 1234.5].map(figure), ["0", "0.0123", "1.23", "1234"]);
        assert_eq!(throughput(11.16e9), "11.16 GB/s (89.3 Gbps)");
        assert_eq!(
            (count(1_002_003), percent(1.0, 1e4), percent(0.0, 0.0)),
            ("1,002,003".into(), "0.0100%".into(), "n/a".into())
        );
    }

    #[test]
    fn escapes_stay_text() {
        assert_eq!(plain("é\x1b[2J\n"), "é\\u{1b}[2J\\n");
    }
}
