use std::{collections::HashSet, sync::Arc, time::Duration};

use objload_core::{
    Client, Collect, Control, Dialect, FailureKind, Header, Network, Progress, Request, Upload,
    Url, with_client,
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Access, Error, Keys, Location,
    access::Root,
    ais,
    s3::{self, credentials, sign::Signer, xml},
};

/// For management requests. They are not measured, so a passing fault is worth another try.
const ATTEMPTS: u32 = 4;

/// An open bucket: its address, and credentials that are kept fresh while it lives.
pub struct Bucket {
    pub(crate) root: Root,
    pub(crate) access: Access,
    pub(crate) location: Location,
    dialect: Arc<dyn Dialect + Send + Sync>,
    _refresher: Option<AbortOnDropHandle<()>>,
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
        access.check(location)?;
        let mut access = access.clone();
        if location.is_ais() {
            ais::complete(&mut access)?;
            let bucket = Self::reopen(location, &access, network)?;
            let provide = async move |client: &mut Client| bucket.provide(client).await;
            access.ais.checksum.get_or_insert(with_client(network, control, provide).await??);
            return Self::reopen(location, &access, network);
        }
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
        let (root, access, location) = (access.root(location)?, access.clone(), location.clone());
        if location.is_ais() {
            let dialect = Arc::new(access.token.clone());
            return Ok(Arc::new(Self { root, access, location, dialect, _refresher: None }));
        }
        let signer = Arc::new(Signer::new(access.region(), access.credentials.clone()));
        let refresher = credentials::keep_fresh(signer.clone(), access.clone(), network.clone());
        let _refresher = Some(AbortOnDropHandle::new(tokio::spawn(refresher)));
        Ok(Arc::new(Self { root, access, location, dialect: signer, _refresher }))
    }

    /// The URL to read an object at.
    pub fn url(&self, key: &str) -> Url {
        self.root.url(key, &self.access.ais.read_query())
    }

    /// What signs this bucket's requests, and reads its errors.
    pub fn dialect(&self) -> &(dyn Dialect + Send + Sync) {
        &*self.dialect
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
        let json = [Header::new("Content-Type", "application/json")?];
        request.body = body;
        if self.location.is_ais() && body.is_some() {
            request.headers = &json;
        }
        while let Some(failure) = client.call(&request, &mut reply).await.failure {
            use FailureKind::*;
            let passing = matches!(
                failure.kind,
                Status(429 | 500 | 502..=504) | ConnectionClosed | ConnectionReset | TruncatedBody
            );
            if !passing || attempt == ATTEMPTS {
                let access = &self.access;
                return Err(match self.location.is_ais() {
                    true => ais::refused(failure, access.token.is_absent()),
                    false => xml::refused(failure, access.region(), access.credentials.is_none()),
                });
            }
            tokio::time::sleep(Duration::from_millis(100 << attempt)).await;
            attempt += 1;
        }
        Ok(reply)
    }

    async fn page(
        &self,
        client: &mut Client,
        prefix: &str,
        token: Option<&str>,
    ) -> Result<Page, Error> {
        match self.location.is_ais() {
            true => self.ais_page(client, prefix, token).await,
            false => s3::list::page(self, client, prefix, token, usize::MAX).await,
        }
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
                        bucket.page(client, prefix, token.as_deref()).await?;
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
