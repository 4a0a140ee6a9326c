use std::{collections::HashMap, io::BufRead};

use objload_core::{Control, ListError, Url, read_list};
use percent_encoding::percent_decode_str;

use super::OwnerMap;
use crate::{Error, Job, Source};

/// Saved `worker|key` lines. A worker is `HOST[:PORT]`, or nothing if the key had no owner.
#[derive(Debug, Clone)]
pub struct OwnerFile {
    lines: Vec<(String, String)>,
}

impl OwnerFile {
    /// Reads the lines that an [`OwnerMap`] displays as.
    pub fn read(input: impl BufRead) -> Result<Self, ListError> {
        let line = |line: &str| match line
            .split_once('|')
            .map(|(worker, key)| (worker.trim(), key.trim()))
        {
            Some((worker, key))
                if !key.is_empty() && !key.contains('|') && !worker.contains([' ', '/', '"']) =>
            {
                Ok((worker.into(), key.into()))
            }
            _ => Err("expected worker|key, as `objload owners` prints without --json"),
        };
        read_list(input, line).map(|lines| Self { lines })
    }

    /// If `source` is one URL that ends in `/`, the keys of this file under it.
    pub fn expand(&self, source: Source) -> Source {
        match &source {
            Source::Urls(urls) if urls.len() == 1 && urls[0].target().ends_with('/') => {
                let url = |(_, key): &(String, String)| {
                    urls[0].with_target(&format!("{}{key}", urls[0].path()))
                };
                Source::Urls(self.lines.iter().map(url).collect())
            }
            _ => source,
        }
    }

    /// The owners of the keys of `job`. A line is a key's if it names the end of its path, the
    /// longest such end winning; so a file of bare file names will do.
    pub async fn apply(&self, job: &Job, control: &Control) -> Result<OwnerMap, Error> {
        let decode = |text: &str| percent_decode_str(text).collect::<Vec<u8>>();
        let mut owners = HashMap::new();
        for (worker, key) in self.lines.iter().filter(|(worker, _)| !worker.is_empty()) {
            if let Some(other) = owners.insert(decode(key), worker).filter(|other| *other != worker)
            {
                return Err(Error::invalid(format!(
                    "the owner file gives {key} to both {other} and {worker}; keep one line"
                )));
            }
        }
        let sight = |url: Url| {
            let path = decode(url.path());
            let owner = (0..path.len())
                .filter(|&at| path[at] == b'/')
                .find_map(|at| owners.get(&path[at + 1..]));
            owner
                .map(|owner| url.with_authority(owner).map(|root| (root.with_target("/"), None)))
                .transpose()
        };
        let keys = job.source.len();
        let sightings =
            (0..keys).map(|key| sight(job.source.url(key))).collect::<Result<Vec<_>, _>>()?;
        let notes = match sightings.iter().filter(|sighting| sighting.is_none()).count() {
            unknown if unknown == keys => {
                return Err(Error::invalid(
                    "the owner file names none of the targets; give the bucket's URL with a final /, or make the file anew",
                ));
            }
            0 => Vec::new(),
            unknown => vec![format!(
                "{unknown} of {keys} keys have no owner in the owner file, and are left out"
            )],
        };
        OwnerMap::new(job, sightings, notes, control).await
    }
}
