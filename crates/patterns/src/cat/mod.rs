//! One object over parallel ranges, in order.

mod assembly;
mod fetch;

use std::{
    fs::{self, File},
    io::{self, Read, Seek},
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::Arc,
};

use aws_lc_rs::digest;
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt, stream};
use objload_core::{Control, Network, Plan, Progress, Url, report::Ending, run};
use objload_stores::Bucket;
use tokio::io::AsyncRead;
use tokio_util::{io::StreamReader, task::AbortOnDropHandle};

use crate::Error;
use fetch::Fetch;

/// A download. It gives exactly the bytes of one version of the object, or an error.
#[derive(Clone)]
#[non_exhaustive]
pub struct Cat {
    /// How to reach the server.
    pub network: Network,
    /// Ranges under way at once.
    pub concurrency: usize,
    /// How many bytes may be held ahead of the reader.
    pub read_ahead: u64,
    /// How often a part is tried again that gets no further.
    pub retries: u32,
    /// The SHA-256 that the object must have.
    pub sha256: Option<[u8; 32]>,
    url: Url,
    bucket: Option<Arc<Bucket>>,
}

impl Cat {
    /// The object at `url`.
    pub fn new(url: Url) -> Self {
        Self {
            network: Network::default(),
            concurrency: 16,
            read_ahead: 128 << 20,
            retries: 5,
            sha256: None,
            url,
            bucket: None,
        }
    }

    /// The object `key` in `bucket`.
    pub fn in_bucket(bucket: Arc<Bucket>, key: &str) -> Self {
        Self { bucket: Some(bucket.clone()), ..Self::new(bucket.url(key)) }
    }

    /// The object's bytes. They are all right only if the stream ends without an error.
    /// Dropping it stops the download.
    pub fn stream(
        &self,
        control: &Control,
    ) -> impl Stream<Item = Result<Bytes, Error>> + Send + Unpin + use<> {
        let fetch = Arc::new(Fetch::new(self, None, control));
        let download = AbortOnDropHandle::new(tokio::spawn(download(fetch.clone())));
        let hash = self.sha256.map(|_| digest::Context::new(&digest::SHA256));
        Box::pin(stream::try_unfold(
            (fetch, download, hash),
            async |(fetch, download, mut hash)| {
                let Some(bytes) = fetch.next_in_order().await else {
                    download.await.map_err(|error| Error::Download(error.to_string()))??;
                    return hash.map_or(Ok(()), |hash| fetch.cat.check(hash)).map(|()| None);
                };
                hash.iter_mut().for_each(|hash| hash.update(&bytes));
                Ok(Some((bytes, (fetch, download, hash))))
            },
        ))
    }

    /// [`Cat::stream`] as a reader.
    pub fn reader(&self, control: &Control) -> impl AsyncRead + Send + Unpin + use<> {
        StreamReader::new(self.stream(control).map_err(io::Error::other))
    }

    /// Writes the parts in place to a temporary file, which takes the name `path` once it is whole.
    pub async fn save(&self, path: &Path, control: &Control) -> Result<(), Error> {
        let failed = |error: io::Error| Error::Download(format!("{}: {error}", path.display()));
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let old = fs::metadata(&target).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(Error::invalid(format!(
                "{} is not a regular file; name one, or use standard output",
                path.display()
            )));
        }
        let mode = fs::Permissions::from_mode(if old.is_some() { 0o600 } else { 0o666 });
        let folder = target.parent().unwrap_or(Path::new(""));
        let temporary = tempfile::Builder::new()
            .prefix(".objload-")
            .permissions(mode)
            .tempfile_in(folder)
            .map_err(failed)?;
        let file = temporary.as_file().try_clone().map_err(failed)?;
        old.map(|old| file.set_permissions(old.permissions())).transpose().map_err(failed)?;
        download(Fetch::new(self, Some(file), control).into()).await?;

        let (mut file, hashing) = (temporary.reopen().map_err(failed)?, self.sha256.is_some());
        let settle =
            move || file.sync_all().and_then(|()| hashing.then(|| hash_of(&mut file)).transpose());
        let settled = control.cancel.run_until_cancelled(tokio::task::spawn_blocking(settle)).await;
        if let Some(hash) = settled
            .ok_or(objload_core::Error::Cancelled)?
            .map_err(io::Error::other)
            .flatten()
            .map_err(failed)?
        {
            self.check(hash)?;
        }
        temporary.persist(&target).map(drop).map_err(|error| failed(error.error))
    }

    fn check(&self, hash: digest::Context) -> Result<(), Error> {
        match hash.finish() {
            got if self.sha256.is_some_and(|wanted| wanted == got.as_ref()) => Ok(()),
            got => Err(Error::Download(format!(
                "the SHA-256 is {}, not the one given",
                hex::encode(got)
            ))),
        }
    }
}

fn hash_of(file: &mut File) -> io::Result<digest::Context> {
    let (mut hash, mut buffer) = (digest::Context::new(&digest::SHA256), vec![0; 1 << 20]);
    file.rewind()?;
    while let count @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..count]);
    }
    Ok(hash)
}

async fn download(fetch: Arc<Fetch>) -> Result<(), Error> {
    let mut plan = Plan::to_completion(&fetch.cat.network, fetch.cat.concurrency);
    plan.give_up = false;
    let control = fetch.control.aside();
    let report = tokio::select! {
        report = run(&plan, fetch.clone(), &control) => report.map(Some),
        () = fetch.failed() => Ok(None),
    };
    fetch.finish()?;
    let report = report?
        .filter(|report| report.ending == Ending::Finished)
        .ok_or(objload_core::Error::Cancelled)?;
    let [retries, doubled] =
        ["retries", "stragglers"].map(|name| report.counters.get(name).copied().unwrap_or(0));
    if retries + doubled > 0 {
        let text =
            format!("{retries} broken parts were resumed, and {doubled} slow ones asked for again");
        fetch.control.tell(Progress::Notice(text));
    }
    Ok(())
}
