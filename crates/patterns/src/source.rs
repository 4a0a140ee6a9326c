use std::sync::Arc;

use objload_core::Url;
use objload_stores::Dataset;
use serde::{Deserialize, Serialize};

use crate::Error;

/// The objects of a job.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Source {
    /// A list of URLs.
    Urls(Arc<[Url]>),
    /// Objects in a bucket.
    Bucket(Box<Dataset>),
}

impl Source {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Urls(urls) => urls.len(),
            Self::Bucket(dataset) => dataset.keys().len(),
        }
    }

    pub(crate) fn url(&self, index: usize) -> Url {
        match self {
            Self::Urls(urls) => urls[index].clone(),
            Self::Bucket(dataset) => dataset.url(index),
        }
    }

    /// Each object's name in an owner map: its path, less the bucket if all have the same.
    pub(crate) fn names(&self) -> Vec<String> {
        match self {
            Self::Bucket(dataset) => {
                dataset.keys().iter().map(|(key, _)| Dataset::encode(key)).collect()
            }
            Self::Urls(urls) => {
                let paths = || urls.iter().map(|url| &url.path()[1..]);
                let bucket = paths().next().and_then(|path| Some(&path[..=path.find('/')?]));
                let bucket = bucket.filter(|bucket| {
                    paths().all(|path| path.starts_with(bucket) && path != *bucket)
                });
                paths().map(|path| path[bucket.map_or(0, str::len)..].replace('|', "%7C")).collect()
            }
        }
    }

    pub(crate) fn subset(&self, indices: impl Iterator<Item = usize>) -> Self {
        match self {
            Self::Bucket(dataset) => Self::Bucket(dataset.subset(indices).into()),
            Self::Urls(urls) => Self::Urls(indices.map(|index| urls[index].clone()).collect()),
        }
    }

    /// The same objects, asked of `HOST[:PORT]`.
    pub(crate) fn through(&self, entry: &str) -> Result<Self, Error> {
        Ok(match self {
            Self::Urls(urls) => Self::Urls(
                urls.iter().map(|url| url.with_authority(entry)).collect::<Result<_, _>>()?,
            ),
            Self::Bucket(dataset) => Self::Bucket(dataset.through(entry)?.into()),
        })
    }
}
