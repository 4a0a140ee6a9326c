//! Reads the figures of a report in JSON.

use serde_json::Value;

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

#[track_caller]
pub fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    assert!(
        (number(value) / expected - 1.0).abs() <= tolerance,
        "{value} is not within {tolerance} of {expected}"
    );
}

pub fn rows(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// The sum of the four classes of bytes.
pub fn all_bytes(report: &Value) -> u64 {
    report["bytes"].as_object().unwrap().values().map(|class| class.as_u64().unwrap()).sum()
}
