//! Durations, sizes, ranges and times, as users write them.

use std::{
    ffi::OsStr,
    time::{Duration, SystemTime},
};

use clap::{
    Arg, Command,
    builder::{StringValueParser, TypedValueParser},
    error::ErrorKind,
};
use objload_core::{ByteRange, Gaps, Step, Url};

/// A duration as Go writes it.
pub fn duration(text: &str) -> Result<Duration, String> {
    // humantime also knows months and years, and would read 1M as a month.
    let parsed = humantime::parse_duration(text).ok().filter(|_| !text.contains(['M', 'y', 'w']));
    parsed.ok_or_else(|| {
        "expected a duration with its unit, such as 30s, 1.5s, 500ms or 1m30s".into()
    })
}

/// `64k`, `8M` and `8MiB` are binary, and `8MB` is decimal.
pub fn size(text: &str) -> Result<u64, String> {
    let config = parse_size::Config::new();
    let config = if text.ends_with(['b', 'B']) { config } else { config.with_binary() };
    config.parse_size(text).map_err(|_| "expected a size such as 4096, 64k, 8MiB or 8MB".into())
}

/// Bytes a second, with or without `/s`.
pub fn speed(text: &str) -> Result<f64, String> {
    size(text.trim_end_matches("/s")).map(|size| size as f64)
}

/// A range, and whether its offset is random.
pub fn range(text: &str) -> Result<(ByteRange, bool), String> {
    let (offset, length) = text.split_once(':').ok_or("expected OFFSET:LENGTH, such as 0:1M")?;
    let random = offset == "random";
    Ok((
        ByteRange { offset: if random { 0 } else { size(offset)? }, length: size(length)? },
        random,
    ))
}

/// `MIN[..MAX]`.
pub fn sizes(text: &str) -> Result<(u64, u64), String> {
    let (min, max) = text.split_once("..").unwrap_or((text, text));
    Ok((size(min)?, size(max)?))
}

/// `RATE[:TIME]`.
pub fn step(text: &str) -> Result<Step, String> {
    let (rate, time) = text.split_once(':').map_or((text, None), |(rate, time)| (rate, Some(time)));
    let rate = rate.parse().map_err(|_| "expected requests a second, such as 500 or 500:30s")?;
    Ok(Step { rate, for_s: time.map(duration).transpose()?.map(|time| time.as_secs_f64()) })
}

/// A JSON object. As in aisloader, its outer braces may be left out.
pub fn object(text: &str) -> Result<serde_json::Value, String> {
    let text = text.trim().trim_end_matches(',');
    let braced = if text.starts_with('{') { text.to_owned() } else { format!("{{{text}}}") };
    serde_json::from_str(&braced).map_err(|error| format!("expected a JSON object: {error}"))
}

pub fn gaps(text: &str) -> Result<Gaps, &'static str> {
    match text {
        "fixed" => Ok(Gaps::Fixed),
        "poisson" => Ok(Gaps::Poisson),
        "uniform" => Ok(Gaps::Uniform(1.0)),
        _ => Err("expected fixed, poisson or uniform"),
    }
}

/// Seconds since 1970, or RFC 3339 in UTC.
pub fn time(text: &str) -> Result<SystemTime, String> {
    let unix = || {
        SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(text.parse().ok()?).ok()?)
    };
    let parsed = unix().or_else(|| humantime::parse_rfc3339_weak(text).ok());
    parsed.ok_or_else(|| {
        "expected seconds since 1970, or a UTC time such as 2030-01-31T12:00:00Z".into()
    })
}

/// Reads a URL. clap's own error would quote it, password and all.
#[derive(Clone)]
pub struct UnquotedUrl;

impl TypedValueParser for UnquotedUrl {
    type Value = Url;

    fn parse_ref(
        &self,
        command: &Command,
        flag: Option<&Arg>,
        text: &OsStr,
    ) -> Result<Url, clap::Error> {
        StringValueParser::new().parse_ref(command, flag, text)?.parse().map_err(|error| {
            let flag = flag.and_then(Arg::get_long).unwrap_or_default();
            clap::Error::raw(ErrorKind::ValueValidation, format!("--{flag}: {error}\n"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sizes_with_a_plain_b_are_decimal() {
        assert_eq!(
            ["300", "64k", "8M", "8MiB", "8MB"].map(|text| size(text).unwrap()),
            [300, 65_536, 8 << 20, 8 << 20, 8_000_000]
        );
        assert!(size("99999999999G").is_err() && size("-1").is_err());
    }

    #[test]
    fn durations_are_gos() {
        assert_eq!(
            ["1m30s", "1.5s", "0"].map(|text| duration(text).unwrap().as_millis()),
            [90_000, 1500, 0]
        );
        assert!(duration("30").is_err() && duration("1M").is_err());
    }
}
