//! Finds what a run left under its prefix by listing, and removes it.

use std::collections::BTreeSet;

use objload_core::{Client, Share};

use super::{
    account::{Cleanup, SETTLE},
    removal::Target,
};
use crate::{Error, Marker, OpenUpload, Store, Version, listing::Pager, names};

const MAX_PASSES: usize = 10;
/// A larger run is removed a portion at a time, so that it needs no more memory.
const PORTION: usize = 1_000_000;
const MAX_PORTIONS: usize = 10_000;

/// How much of a run a listing would show.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Listable {
    Everything,
    /// The objects, but not their versions.
    Objects,
    Nothing,
}

/// The keys of one share of one run.
#[derive(Clone)]
struct Scope {
    prefix: String,
    share: Share,
}

impl Scope {
    fn holds(&self, key: &str) -> bool {
        let in_share =
            |name: names::KeyName| name.number % self.share.count() == self.share.index();
        key.starts_with(&self.prefix) && names::parse(key).is_some_and(in_share)
    }
}

/// What one listing showed.
#[derive(Default)]
struct Found {
    targets: Vec<Target>,
    foreign: u64,
    /// The listing was broken off after a portion.
    partial: bool,
}

impl Cleanup {
    /// Tries the listings that a cleanup of `prefix` would need.
    pub(crate) async fn listable(&self, prefix: &str) -> Result<Listable, Error> {
        let prefix = prefix.to_owned();
        self.ask(async move |store, client| {
            match store.list_versions(client, &prefix, None).await {
                Ok(Some(_)) => Listable::Everything,
                _ if store.list(client, &prefix, None).await.is_ok() => Listable::Objects,
                _ => Listable::Nothing,
            }
        })
        .await
    }

    /// Removes what `share` of a run wrote under `prefix`, and `with_uploads` its open uploads.
    pub(crate) async fn remove_run(
        &mut self,
        prefix: &str,
        share: Share,
        with_uploads: bool,
    ) -> Result<(), Error> {
        let scope = Scope { prefix: prefix.into(), share };
        for pass in 0..MAX_PASSES {
            let mut removed = 0;
            if with_uploads && self.bucket.store().multipart().is_some() {
                let uploads = self.find_uploads(scope.clone()).await?;
                removed += self.remove(uploads).await?;
            }
            for _ in 0..MAX_PORTIONS {
                let found = self.find_objects(scope.clone()).await?;
                self.cleaned.foreign = found.foreign;
                let went = self.remove(found.targets).await?;
                removed += went;
                if !found.partial {
                    break;
                }
                if went == 0 {
                    let rest = "the rest of the run was not listed, since so much of it is left";
                    self.unchecked.insert(rest.into());
                    break;
                }
            }
            if pass > 0 && removed == 0 {
                return Ok(());
            }
            tokio::time::sleep(SETTLE).await;
        }
        Err(Error::BadReply(format!(
            "objects keep appearing under {prefix}; is the run still going?"
        )))
    }

    async fn find_uploads(&mut self, scope: Scope) -> Result<Vec<Target>, Error> {
        let list = async move |store: &dyn Store, client: &mut Client| {
            let wanted = |key: &str| scope.holds(key);
            match open_uploads(store, client, &scope.prefix, wanted).await {
                Ok(uploads) if !uploads.is_empty() => Ok(uploads),
                // MinIO matches only a whole key, or no prefix at all.
                _ => open_uploads(store, client, "", wanted).await,
            }
        };
        match self.ask(list).await? {
            Ok(uploads) => Ok(uploads.into_iter().map(Target::Upload).collect()),
            Err(error) => {
                if !std::mem::replace(&mut self.cleaned.uploads_unchecked, true) {
                    let cause = error.cause();
                    self.unchecked.insert(format!("could not check for open uploads: {cause}"));
                }
                Ok(Vec::new())
            }
        }
    }

    async fn find_objects(&mut self, scope: Scope) -> Result<Found, Error> {
        if !self.cleaned.versions_unchecked {
            let scope = scope.clone();
            match self.ask(async move |store, client| versions(store, client, &scope).await).await?
            {
                Ok(Some(found)) => {
                    // Whatever was hidden is in this listing, and is counted by its own fate.
                    self.hidden = 0;
                    return Ok(found);
                }
                Ok(None) => {}
                Err(error) => {
                    self.cleaned.versions_unchecked = true;
                    self.unchecked.insert(format!(
                        "could not check for older versions and delete markers: {}",
                        error.cause()
                    ));
                }
            }
        }
        self.ask(async move |store, client| objects(store, client, &scope).await).await?
    }
}

/// `None` if the store has no listing of versions.
async fn versions(
    store: &dyn Store,
    client: &mut Client,
    scope: &Scope,
) -> Result<Option<Found>, Error> {
    let mut found = Found::default();
    let mut pager = Pager::<Marker>::default();
    loop {
        let Some(page) = store.list_versions(client, &scope.prefix, pager.token()).await? else {
            return Ok(None);
        };
        let more = pager.advance(page.entries.len(), page.next)?;
        for Version { key, version_id, is_latest, is_delete_marker } in page.entries {
            let unversioned = ["", "null"].contains(&version_id.as_str());
            let current = !is_delete_marker && (is_latest || version_id.is_empty());
            if !scope.holds(&key) {
                found.foreign += u64::from(current && names::parse(&key).is_none());
            } else if current {
                // Naming a version takes a right of its own, which a plain bucket does not call for.
                let version = Some(version_id).filter(|_| !unversioned);
                found.targets.push(Target::Object { key, version });
            } else {
                found.targets.push(Target::Version { key, version: version_id });
            }
        }
        found.partial = more && pager.entries() >= PORTION && !found.targets.is_empty();
        if !more || found.partial {
            return Ok(Some(found));
        }
    }
}

async fn objects(store: &dyn Store, client: &mut Client, scope: &Scope) -> Result<Found, Error> {
    let mut found = Found::default();
    let mut pager = Pager::<String>::default();
    loop {
        let page = store.list(client, &scope.prefix, pager.token().map(String::as_str)).await?;
        let more = pager.advance(page.entries.len(), page.next)?;
        for (key, size) in page.entries {
            if scope.holds(&key) {
                found.targets.push(Target::Object { key, version: None });
            } else if names::parse(&key).is_none() && (!key.ends_with('/') || size > 0) {
                found.foreign += 1;
            }
        }
        found.partial = more && pager.entries() >= PORTION && !found.targets.is_empty();
        if !more || found.partial {
            return Ok(found);
        }
    }
}

/// The open uploads under `prefix` whose keys are `wanted`.
pub(crate) async fn open_uploads(
    store: &dyn Store,
    client: &mut Client,
    prefix: &str,
    wanted: impl Fn(&str) -> bool,
) -> Result<BTreeSet<OpenUpload>, Error> {
    let mut found = BTreeSet::new();
    let Some(multipart) = store.multipart() else { return Ok(found) };
    let mut pager = Pager::<Marker>::default();
    loop {
        let page = multipart.list_uploads(client, prefix, pager.token()).await?;
        let more = pager.advance(page.entries.len(), page.next)?;
        found.extend(page.entries.into_iter().filter(|upload| wanted(&upload.key)));
        if !more {
            return Ok(found);
        }
    }
}
