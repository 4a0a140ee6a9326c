//! From the targets on the command line, and in list files, to the objects of a job.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use objload_core::{ListError, Url, read_bounded, read_list};
use objload_patterns::Source;
use objload_stores::{Access, Dataset, Location, Mix};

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

/// The whole of a text file.
pub fn read_text(path: &Path) -> Result<String, Exit> {
    let not_text = |_| Exit::usage("it is not a text file in UTF-8; save it as one");
    let bytes = read_bounded(path, 256).map_err(Exit::usage);
    bytes
        .and_then(|bytes| String::from_utf8(bytes).map_err(not_text))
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

pub enum Target {
    Url(Url),
    Object(Location),
}

impl Target {
    pub fn parse(text: &str) -> Result<Self, String> {
        match Location::is_meant_by(text) {
            true => text.parse().map(Self::Object).map_err(|error| error.to_string()),
            false if [" #", " http://", " https://"].iter().any(|more| text.contains(more)) => {
                Err("give each URL, and each comment, a line of its own; a space that is meant can be written %20".into())
            }
            false => text.parse().map(Self::Url).map_err(|error| error.to_string()),
        }
    }
}

/// On the command line a bucket's target is a prefix, and in a list it is a key.
pub fn source(args: &TargetArgs, access: Access, mix: Mix) -> Result<Source, Exit> {
    let given = parse_each(&args.targets, Target::parse)?;
    let listed =
        args.urls.as_ref().map(|path| read_file(path, |input| read_list(input, Target::parse)));
    let (mut urls, mut prefixes, mut keys) = (Vec::new(), Vec::new(), Vec::new());
    for (targets, objects) in
        [(given, &mut prefixes), (listed.transpose()?.unwrap_or_default(), &mut keys)]
    {
        for target in targets {
            match target {
                Target::Url(url) => urls.push(url),
                Target::Object(location) => objects.push(location),
            }
        }
    }
    let mut dataset = match (&urls[..], &prefixes[..], &keys[..]) {
        ([], [], []) => {
            return Err(Exit::usage(
                "name a target or give --urls FILE; `objload demo` needs neither",
            ));
        }
        (_, [], []) if !access.is_default() || mix != Mix::default() => {
            return Err(Exit::usage(
                "the options for stores need a target such as s3://bucket/prefix",
            ));
        }
        (_, [], []) => return Ok(Source::Urls(urls.into())),
        ([], _, []) => Dataset::under(&prefixes, access)?,
        ([], [], _) => Dataset::named(&keys, access)?,
        _ => {
            return Err(Exit::usage(
                "a run takes URLs, or prefixes of a bucket, or a list of its keys; not a mixture",
            ));
        }
    };
    dataset.mix = mix;
    Ok(Source::Bucket(dataset.into()))
}
