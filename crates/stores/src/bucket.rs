use std::{collections::HashSet, sync::Arc, time::Duration};

use objload_core::{
    Client, Collect, Control, Dialect, FailureKind, Network, Progress, Request, Upload, Url,
    with_client,
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Access, Error, Keys, Location,
    access::Root,
    s3::{self, credentials, sign::Signer, xml},
};

/// For management requests. They are not measured, so a passing fault is worth another try.
const ATTEMPTS: u32 = 4;

/// An open bucket: its address, and credentials that are kept fresh while it lives.
pub struct Bucket {
    pub(crate) root: Root,
    pub(crate) access: Access,
    signer: Arc<Signer>,
    _refresher: AbortOnDropHandle<()>,
}

/// Part of a listing: keys with their sizes, and the token for the next part.
pub(crate) struct Page {
    pub entries: Vec<(String, u64)>,
    pub next: Option<String>,
}

impl Bucket {
    /// Finds the endpoint and the credentials, and checks that the store accepts them. A refusal
    /// to list is left for later, since a key may be allowed only to read or to write.
    pub async fn open(
        location: &Location,
        access: &Access,
        network: &Network,
        control: &Control,
    ) -> Result<Arc<Self>, Error> {
        let mut access = access.clone();
        let completed =
            control.cancel.run_until_cancelled(credentials::complete(&mut access, network));
        completed.await.ok_or(objload_core::Error::Cancelled)??;
        loop {
            let bucket = Self::reopen(location, &access, network)?;
            let (asked, prefix) = (bucket.clone(), location.key.clone());
            let check = async move |client: &mut Client| {
                s3::list::page(&asked, client, &prefix, None, 1).await.map(drop)
            };
            let Err(error) = with_client(network, control, check).await? else { return Ok(bucket) };
            let Error::Refused { failure, .. } = &error else { return Err(error) };
            match xml::named_region(failure) {
                Some(region) if access.region.is_none() => access.region = Some(region.into()),
                None if failure.code.as_deref() == Some("AccessDenied") => return Ok(bucket),
                _ => return Err(error),
            }
        }
    }

    /// With an `access` that [`Bucket::open`] has completed, perhaps on another host.
    pub(crate) fn reopen(
        location: &Location,
        access: &Access,
        network: &Network,
    ) -> Result<Arc<Self>, Error> {
        let signer = Arc::new(Signer::new(access.region(), access.credentials.clone()));
        let refresher =
            tokio::spawn(credentials::keep_fresh(signer.clone(), access.clone(), network.clone()));
        let root = access.root(&location.bucket)?;
        Ok(Arc::new(Self {
            root,
            access: access.clone(),
            signer,
            _refresher: AbortOnDropHandle::new(refresher),
        }))
    }

    /// The URL of an object.
    pub fn url(&self, key: &str) -> Url {
        self.root.url(key, &[])
    }

    /// What signs this bucket's requests, and reads its errors.
    pub fn dialect(&self) -> &(dyn Dialect + Send + Sync) {
        &*self.signer
    }

    pub(crate) fn request<'a>(
        &'a self,
        operation: &'a str,
        method: &'a str,
        url: &'a Url,
    ) -> Request<'a> {
        let mut request = Request::new(operation, method, url);
        request.dialect = Some(self.dialect());
        request
    }

    pub(crate) async fn manage(
        &self,
        client: &mut Client,
        method: &str,
        url: &Url,
        body: Option<&dyn Upload>,
    ) -> Result<Collect, Error> {
        let (mut request, mut reply, mut attempt) =
            (self.request("manage", method, url), Collect::default(), 1);
        request.body = body;
        while let Some(failure) = client.call(&request, &mut reply).await.failure {
            use FailureKind::*;
            let passing = matches!(
                failure.kind,
                Status(429 | 500 | 502..=504) | ConnectionClosed | ConnectionReset | TruncatedBody
            );
            if !passing || attempt == ATTEMPTS {
                return Err(xml::refused(
                    failure,
                    self.access.region(),
                    self.access.credentials.is_none(),
                ));
            }
            tokio::time::sleep(Duration::from_millis(100 << attempt)).await;
            attempt += 1;
        }
        Ok(reply)
    }

    /// Every object under `prefixes`, but for directory markers.
    pub(crate) async fn list(
        self: &Arc<Self>,
        prefixes: Vec<String>,
        network: &Network,
        control: &Control,
    ) -> Result<Keys, Error> {
        let (bucket, told) = (self.clone(), control.clone());
        let list = async move |client: &mut Client| {
            let mut keys = Keys::default();
            for prefix in &prefixes {
                let (mut token, mut tokens) = (None, HashSet::new());
                loop {
                    let Page { entries, next } =
                        s3::list::page(&bucket, client, prefix, token.as_deref(), usize::MAX)
                            .await?;
                    let objects =
                        entries.iter().filter(|(key, size)| !key.ends_with('/') || *size > 0);
                    objects.for_each(|(key, size)| keys.push(key, Some(*size)));
                    told.tell(Progress::Step {
                        what: "listing".into(),
                        done: keys.len() as u64,
                        total: None,
                    });
                    token = match next {
                        None => break,
                        Some(next) if tokens.insert(next.clone()) => Some(next),
                        Some(_) => {
                            return Err(Error::BadReply(
                                "the listing goes in circles: a continuation token came twice"
                                    .into(),
                            ));
                        }
                    };
                }
            }
            Ok(keys)
        };
        with_client(network, control, list).await?
    }
}
