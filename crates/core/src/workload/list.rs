use std::{
    fmt::Display,
    io::{BufRead, Read},
};

const MAX_LINE: u64 = 32 * 1024;

/// What is wrong with a list, and where.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ListError {
    /// One line cannot be used.
    #[error("line {line}: {cause}")]
    Line {
        /// From 1.
        line: usize,
        /// What is wrong with it.
        cause: String,
    },
    /// There is nothing but blank lines and comments.
    #[error("the list is empty")]
    Empty,
}

/// Reads one item a line. A byte-order mark, blank lines, `#` comments and outer spaces are skipped.
pub fn read_list<T, E: Display>(
    mut input: impl BufRead,
    mut parse: impl FnMut(&str) -> Result<T, E>,
) -> Result<Vec<T>, ListError> {
    let (mut items, mut text) = (Vec::new(), String::new());
    for line in 1.. {
        let bad = |cause: &dyn Display| ListError::Line { line, cause: cause.to_string() };
        text.clear();
        match input.by_ref().take(MAX_LINE).read_line(&mut text).map_err(|error| bad(&error))?
            as u64
        {
            0 => break,
            MAX_LINE => return Err(bad(&"a line may be 32 KiB long at most")),
            _ => {}
        }
        let item = text.trim_start_matches('\u{feff}').trim();
        if item.is_empty() || item.starts_with('#') {
            continue;
        }
        if item.contains(char::is_control) {
            return Err(bad(
                &"it holds a tab or control character; write one item a line, in UTF-8",
            ));
        }
        items.push(parse(item).map_err(|cause| bad(&cause))?);
    }
    if items.is_empty() { Err(ListError::Empty) } else { Ok(items) }
}
