//! From the targets on the command line, and in list files, to the objects of a job.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use objload_core::{ListError, Url, read_list};
use objload_patterns::Source;

use crate::{args::TargetArgs, exit::Exit};

/// Gives the file at `path`, or standard input for `-`, to `read`.
pub fn read_file<T>(
    path: &Path,
    read: impl FnOnce(Box<dyn BufRead>) -> Result<T, ListError>,
) -> Result<T, Exit> {
    if path == "-" {
        return read(Box::new(io::stdin().lock()))
            .map_err(|error| Exit::usage(error).about("standard input"));
    }
    let file = File::open(path).map_err(Exit::usage);
    file.and_then(|file| read(Box::new(BufReader::new(file))).map_err(Exit::usage))
        .map_err(|exit| exit.about(path.display()))
}

/// A target is named by its place: its text could hold a secret.
pub fn parse_each<T, E: std::fmt::Display>(
    words: &[String],
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Vec<T>, Exit> {
    let name = |place: usize, word: &str| match word.contains(['@', '?']) {
        true => format!("target {}", place + 1),
        false => format!("{word:.200}"),
    };
    words
        .iter()
        .enumerate()
        .map(|(place, word)| {
            parse(word).map_err(|error| Exit::usage(error).about(name(place, word)))
        })
        .collect()
}

pub fn source(args: &TargetArgs) -> Result<Source, Exit> {
    let mut urls = parse_each(&args.targets, str::parse::<Url>)?;
    if let Some(path) = &args.urls {
        urls.extend(read_file(path, |input| read_list(input, str::parse::<Url>))?);
    }
    if urls.is_empty() {
        return Err(Exit::usage("name a target or give --urls FILE; `objload demo` needs neither"));
    }
    Ok(Source::Urls(urls.into()))
}
