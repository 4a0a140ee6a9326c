//! Session files, as httperf's `--wsesslog` reads them.

use std::{iter::Peekable, str::Chars, time::Duration};

use objload_core::ListError;

const METHODS: [&str; 9] =
    ["GET", "HEAD", "POST", "PUT", "DELETE", "PATCH", "OPTIONS", "TRACE", "CONNECT"];

/// One request of a session.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// The method.
    pub method: String,
    /// The path and query.
    pub target: String,
    /// The body; none if it is empty.
    pub body: Vec<u8>,
}

/// Calls that belong together, such as a page and its pictures.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Burst {
    /// The calls.
    pub calls: Vec<Call>,
    /// The pause before the next burst.
    pub think: Duration,
}

/// Reads one path a line, with optional `method=`, `contents=` and `think=`. An indented line
/// joins the burst above it, a blank line ends a session, and `#` begins a comment.
pub fn read_sessions(text: &str, think: Duration) -> Result<Vec<Vec<Burst>>, ListError> {
    let mut sessions: Vec<Vec<Burst>> = vec![Vec::new()];
    let mut lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    while let Some((number, line)) = lines.next() {
        let bad = |cause: String| ListError::Line { line: number, cause };
        let mut line = line.to_owned();
        if line.trim_start().starts_with('#') {
            continue;
        }
        while line.chars().rev().take_while(|&c| c == '\\').count() % 2 == 1 {
            line.extend([
                "\n",
                lines.next().ok_or_else(|| bad("the file ends after a backslash".into()))?.1,
            ]);
        }
        match sessions.last_mut().filter(|_| !line.trim().is_empty()) {
            Some(session) => add(session, &line, think).map_err(bad)?,
            None => sessions.push(Vec::new()),
        }
    }
    sessions.retain(|session| !session.is_empty());
    if sessions.is_empty() { Err(ListError::Empty) } else { Ok(sessions) }
}

fn add(session: &mut Vec<Burst>, line: &str, mut think: Duration) -> Result<(), String> {
    let (target, options) =
        line.trim_start().split_once(char::is_whitespace).unwrap_or((line.trim_start(), ""));
    if !(target.starts_with(['/', '*']) || target.starts_with("http"))
        || target.contains(char::is_control)
    {
        return Err("a line must begin with a path, such as /index.html".into());
    }
    let mut calls = Vec::new();
    if let Some(burst) = session.pop_if(|_| line.starts_with([' ', '\t'])) {
        (calls, think) = (burst.calls, burst.think);
    }
    let (mut call, mut options) = (
        Call { method: "GET".into(), target: target.into(), body: Vec::new() },
        options.chars().peekable(),
    );
    while let Some(option) = word(&mut options)? {
        match option.split_once('=') {
            Some(("method", method)) if METHODS.contains(&method) => call.method = method.into(),
            Some(("method", _)) => {
                return Err(format!("the method must be one of {}", METHODS.join(", ")));
            }
            Some(("contents", contents)) => call.body = contents.into(),
            Some(("think", seconds)) => {
                let seconds = seconds.parse().ok().filter(|seconds| (0.0..1e7).contains(seconds));
                think =
                    Duration::from_secs_f64(seconds.ok_or("think= takes seconds, such as 0.5")?);
            }
            _ => return Err("expected method=, contents= or think= after the path".into()),
        }
    }
    calls.push(call);
    session.push(Burst { calls, think });
    Ok(())
}

/// The next word. Unlike a shell's, a backslash works between any quotes, and knows n, r and t.
fn word(text: &mut Peekable<Chars>) -> Result<Option<String>, String> {
    while text.next_if(|c| c.is_whitespace()).is_some() {}
    let (mut word, mut quote) = (String::new(), None);
    while let Some(c) = text.next_if(|c| quote.is_some() || !c.is_whitespace()) {
        match c {
            '\\' => word.extend(text.next().map(|c| {
                [('n', '\n'), ('r', '\r'), ('t', '\t')]
                    .iter()
                    .find(|it| it.0 == c)
                    .map_or(c, |it| it.1)
            })),
            _ if quote == Some(c) => quote = None,
            '"' | '\'' if quote.is_none() => quote = Some(c),
            _ => word.push(c),
        }
    }
    if quote.is_some() {
        Err("a quote is not closed".into())
    } else {
        Ok(Some(word).filter(|word| !word.is_empty()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_people_save_it_reads_as_the_clean_one() {
        let clean = read_sessions(
            "/a think=2\n /b method=POST contents='x \"y\"\\n'\n/c\n\n/d\n",
            Duration::ZERO,
        )
        .unwrap();
        let saved = "\u{feff}# one\r\n/a\tthink=2 \r\n\t/b\tmethod=POST contents='x \"y\"\\\r\n'\r\n/c\r\n \r\n\r\n/d";
        assert_eq!(read_sessions(saved, Duration::ZERO).unwrap(), clean);
        assert_eq!((clean.len(), clean[0].len(), clean[0][0].think.as_secs()), (2, 2, 2));
        assert_eq!(clean[0][0].calls[1].body, b"x \"y\"\n");
    }

    #[test]
    fn a_bad_line_is_refused_by_its_number() {
        for bad in
            ["/b think=soon", "/b method=FETCH", "/b contents='open", "/b what", "think=1", "/b \\"]
        {
            let error = read_sessions(&format!("/a\n\n{bad}"), Duration::ZERO).unwrap_err();
            assert!(error.to_string().starts_with("line 3: "), "{bad}: {error}");
        }
    }
}
