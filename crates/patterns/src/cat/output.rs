//! The ways to receive a download: as a stream, a reader or a file.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::Arc,
};

use aws_lc_rs::digest;
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt, stream};
use objload_core::Control;
use tempfile::NamedTempFile;
use tokio::{io::AsyncRead, runtime::Handle, task::spawn_blocking};
use tokio_util::{io::StreamReader, task::AbortOnDropHandle};

use super::{download::Download, fetch::fetch_all, settings::Cat};
use crate::error::Error;

impl Cat {
    /// The object's bytes. They are all right only if the stream ends without an error. Dropping it
    /// stops the download.
    ///
    /// Inside a tokio runtime the download starts at once, and otherwise when the stream is first
    /// polled. If that is outside a runtime too, the stream gives an error.
    pub fn stream(
        &self,
        control: &Control,
    ) -> impl Stream<Item = Result<Bytes, Error>> + Send + Unpin + use<> {
        let download = Arc::new(Download::new(self, None, control));
        let reader = InOrder {
            task: spawn(&download).ok(),
            download,
            hash: self.sha256.map(|_| digest::Context::new(&digest::SHA256)),
        };
        Box::pin(stream::try_unfold(reader, InOrder::next))
    }

    /// [`Cat::stream`] as a reader.
    pub fn reader(&self, control: &Control) -> impl AsyncRead + Send + Unpin + use<> {
        StreamReader::new(self.stream(control).map_err(io::Error::other))
    }

    /// Writes the parts in place to a temporary file, which takes the name `path` once it is whole.
    ///
    /// # Errors
    ///
    /// [`Error::Download`] if the right bytes cannot be had or written, and [`Error::Core`] if
    /// `path` is not a regular file or the download is cancelled. A file at `path` is then unchanged.
    pub async fn save(&self, path: &Path, control: &Control) -> Result<(), Error> {
        let failed = |error: io::Error| Error::Download(format!("{}: {error}", path.display()));
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let existing = fs::metadata(&target).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Err(Error::invalid(format!(
                "{} is not a regular file; name one, or take the download as a stream",
                path.display()
            )));
        }
        let temporary = temporary_file_beside(&target, existing).map_err(failed)?;
        let file = temporary.as_file().try_clone().map_err(failed)?;
        fetch_all(Download::new(self, Some(file), control).into()).await?;

        let file = temporary.reopen().map_err(failed)?;
        let wants_hash = self.sha256.is_some();
        let synced = spawn_blocking(move || sync_and_hash(file, wants_hash));
        let synced = control.cancel.run_until_cancelled(synced).await;
        let synced = synced.ok_or(objload_core::Error::Cancelled)?;
        if let Some(hash) = synced.map_err(io::Error::other).flatten().map_err(failed)? {
            self.check_hash(hash)?;
        }
        temporary.persist(&target).map(drop).map_err(|error| failed(error.error))
    }

    fn check_hash(&self, hash: digest::Context) -> Result<(), Error> {
        let actual = hash.finish();
        if self.sha256.is_some_and(|wanted| wanted == actual.as_ref()) {
            return Ok(());
        }
        Err(Error::Download(format!("the SHA-256 is {}, not the one given", hex::encode(actual))))
    }
}

type DownloadTask = AbortOnDropHandle<Result<(), Error>>;

fn spawn(download: &Arc<Download>) -> Result<DownloadTask, Error> {
    let runtime = Handle::try_current()
        .map_err(|_| Error::invalid("a download must be read inside a tokio runtime"))?;
    Ok(AbortOnDropHandle::new(runtime.spawn(fetch_all(download.clone()))))
}

/// The state of [`Cat::stream`].
struct InOrder {
    download: Arc<Download>,
    task: Option<DownloadTask>,
    hash: Option<digest::Context>,
}

impl InOrder {
    async fn next(mut self) -> Result<Option<(Bytes, Self)>, Error> {
        let task = match self.task.take() {
            Some(task) => task,
            None => spawn(&self.download)?,
        };
        let Some(bytes) = self.download.next_bytes().await else {
            task.await.map_err(|error| Error::Download(error.to_string()))??;
            if let Some(hash) = self.hash {
                self.download.cat.check_hash(hash)?;
            }
            return Ok(None);
        };
        if let Some(hash) = &mut self.hash {
            hash.update(&bytes);
        }
        self.task = Some(task);
        Ok(Some((bytes, self)))
    }
}

/// It gets the permissions of the file that it will replace, and is private until it has them.
fn temporary_file_beside(
    target: &Path,
    existing: Option<fs::Metadata>,
) -> io::Result<NamedTempFile> {
    let mode = fs::Permissions::from_mode(if existing.is_some() { 0o600 } else { 0o666 });
    let folder = target.parent().unwrap_or(Path::new(""));
    let file =
        tempfile::Builder::new().prefix(".objload-").permissions(mode).tempfile_in(folder)?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    Ok(file)
}

fn sync_and_hash(mut file: File, wants_hash: bool) -> io::Result<Option<digest::Context>> {
    file.sync_all()?;
    if !wants_hash {
        return Ok(None);
    }
    let mut hash = digest::Context::new(&digest::SHA256);
    let mut buffer = vec![0; 1 << 20];
    while let count @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..count]);
    }
    Ok(Some(hash))
}
