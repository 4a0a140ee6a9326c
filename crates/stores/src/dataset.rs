use std::sync::{Arc, Mutex};

use objload_core::{Control, Network, Progress, Selection, Url};
use serde::{Deserialize, Serialize};

use crate::{
    Access, Addressing, Bucket, Error, Keys, Loader, Location, Mix, access::Root, ais, names,
};

/// The objects of one bucket that a load is about, and what is done with them. Once prepared it
/// holds the credentials, so that it can be sent to the members of a fleet.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Dataset {
    /// The operations.
    pub mix: Mix,
    /// Load as aisloader does.
    #[doc(hidden)]
    pub loader: Option<Loader>,
    /// What the loader began to write, if a wipe will need the names.
    #[serde(skip)]
    pub(crate) loader_wrote: Arc<Mutex<Keys>>,
    pub(crate) location: Location,
    pub(crate) access: Access,
    /// What is listed. There are none if the user named the keys.
    prefixes: Vec<String>,
    pub(crate) keys: Arc<Keys>,
    run_prefix: String,
    root: Root,
    prepared: bool,
}

impl Dataset {
    /// Everything under these prefixes. Writes go to a fresh prefix under the first.
    pub fn under(prefixes: &[Location], access: Access) -> Result<Self, Error> {
        let mut dataset = Self::empty(prefixes, access)?;
        dataset.prefixes = prefixes.iter().map(|it| it.key.clone()).collect();
        dataset.prefixes.sort();
        dataset.prefixes.dedup_by(|longer, shorter| longer.starts_with(&*shorter));
        dataset.run_prefix = names::fresh_run_prefix(&dataset.location.key);
        Ok(dataset)
    }

    /// Exactly these keys, without a listing. A mix of nothing but writes goes to them,
    /// over whatever is there; the writes of any other go to a fresh prefix.
    pub fn named(keys: &[Location], access: Access) -> Result<Self, Error> {
        if let Some(bare) = keys.iter().find(|it| it.key.is_empty()) {
            return Err(Error::invalid(format!(
                "{bare} names no object; give a prefix as a target, not in a list"
            )));
        }
        let dataset = Self::empty(keys, access)?;
        Ok(Self {
            keys: Arc::new(keys.iter().map(|it| (it.key.as_str(), None)).collect()),
            ..dataset
        })
    }

    fn empty(locations: &[Location], access: Access) -> Result<Self, Error> {
        let location =
            locations.first().ok_or_else(|| Error::invalid("no bucket is named"))?.clone();
        if let Some(other) = locations.iter().find(|it| it.with_key("") != location.with_key("")) {
            return Err(Error::invalid(format!(
                "{location} and {other} are in different buckets; a run takes one"
            )));
        }
        access.check(&location)?;
        let root = access.root(&location)?;
        Ok(Self {
            mix: Mix::default(),
            loader: None,
            loader_wrote: Arc::default(),
            location,
            access,
            prefixes: Vec::new(),
            keys: Arc::default(),
            run_prefix: names::fresh_run_prefix(""),
            root,
            prepared: false,
        })
    }

    /// Opens the bucket and lists it if there will be reads. A second call does nothing.
    pub async fn prepare(&mut self, network: &Network, control: &Control) -> Result<(), Error> {
        if self.prepared {
            return Ok(());
        }
        if self.loader.as_ref().is_some_and(|loader| loader.get_config) {
            self.prepared = true;
            return ais::complete(&mut self.access);
        }
        let bucket = Bucket::open(&self.location, &self.access, network, control).await?;
        let lists = self.loader.as_ref().map_or(self.mix.reads(), |loader| !loader.skip_list);
        if lists && !self.prefixes.is_empty() {
            self.keys = bucket.list(self.prefixes.clone(), network, control).await?.into();
        }
        if self.keys.is_empty() && !self.mix.writes() && self.loader.is_none() {
            return Err(Error::Empty(self.location.to_string()));
        }
        (self.access, self.root, self.prepared) =
            (bucket.access.clone(), bucket.root.clone(), true);
        if let Some(written) = self.written_to() {
            control.tell(Progress::Notice(format!(
                "writing to {written}; `objload cleanup` with that target removes it at any time"
            )));
        }
        Ok(())
    }

    /// The keys: named, or listed by [`Dataset::prepare`].
    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    /// The URL of the key at `index`.
    pub fn url(&self, index: usize) -> Url {
        self.root.url(self.keys.get(index).0, &self.access.ais.read_query())
    }

    /// A key as it stands in a URL.
    pub fn encode(key: &str) -> String {
        percent_encoding::utf8_percent_encode(key, crate::access::RESERVED_IN_PATH).to_string()
    }

    /// The bucket, once prepared.
    pub fn bucket(&self, network: &Network) -> Result<Arc<Bucket>, Error> {
        if !self.prepared {
            return Err(Error::invalid("the dataset has not been prepared"));
        }
        Bucket::reopen(&self.location, &self.access, network)
    }

    /// Only the keys at `indices`.
    pub fn subset(&self, indices: impl Iterator<Item = usize>) -> Self {
        Self { keys: Arc::new(indices.map(|index| self.keys.get(index)).collect()), ..self.clone() }
    }

    /// The same, with writes under a fresh prefix within this one's: they then replace no object.
    pub fn anew(&self) -> Self {
        Self { run_prefix: names::fresh_run_prefix(&self.run_prefix), ..self.clone() }
    }

    /// The same objects, asked of `HOST[:PORT]`.
    pub fn through(&self, entry: &str) -> Result<Self, Error> {
        let mut dataset = self.clone();
        dataset.access.endpoint = Some(self.access.endpoint()?.with_authority(entry)?);
        dataset.access.addressing = Some(Addressing::Path);
        dataset.root = dataset.access.root(&self.location)?;
        Ok(dataset)
    }

    /// The load as JSON, without secrets. It refuses one that cannot be run.
    pub fn describe(&self, selection: &Selection) -> Result<serde_json::Value, Error> {
        self.mix.check()?;
        selection.check()?;
        let (named, ais, usual) = (self.prefixes.is_empty(), &self.access.ais, Mix::default());
        let parts = |mix: &Mix| (mix.multipart_threshold, mix.part_size, mix.part_concurrency);
        let fault = if !["GET", "HEAD"].contains(&selection.method.as_str()) {
            "on a bucket the method is GET or HEAD; see --put and --delete"
        } else if selection.method == "HEAD" && self.mix.verify {
            "--verify needs GET"
        } else if !self.mix.reads() && (selection.range.is_some() || selection.method != "GET") {
            "--range and --method are about reads, and this mix has none"
        } else if ais.verify_checksum
            && (selection.range.is_some()
                || ais.etl.is_some()
                || selection.method != "GET"
                || !self.mix.reads())
        {
            "a checksum is of a whole object as it is stored, so it is checked only on such reads"
        } else if ais.verify_checksum && self.mix.verify {
            "--verify checks every byte already; leave out --verify-checksum"
        } else if self.location.is_ais() && parts(&self.mix) != parts(&usual) {
            "objects go to AIStore in one piece; leave out the options for parts"
        } else if named && selection.random_offset {
            "random ranges need the sizes from a listing; give a prefix as the target"
        } else if self.run_prefix().is_some() && selection.epochs.is_some() && !self.mix.reads() {
            "an epoch is a pass over existing keys, and this mix reads none; use -n or --total-size"
        } else {
            let targets: Vec<_> = match named {
                true => self
                    .keys
                    .iter()
                    .take(3)
                    .map(|(key, _)| self.location.with_key(key).to_string())
                    .collect(),
                false => self
                    .prefixes
                    .iter()
                    .map(|prefix| self.location.with_key(prefix).to_string())
                    .collect(),
            };
            return Ok(serde_json::json!({
                "targets": targets,
                "keys": (named || self.prepared).then(|| self.keys.len()),
                "endpoint": self.access.endpoint.as_ref().map(Url::to_string),
                "region": self.access.region,
                "selection": selection,
                "mix": self.mix,
                "ais": self.location.is_ais().then_some(ais),
                "loader": self.loader,
                "written_to": self.written_to().map(|it| it.to_string()),
            }));
        };
        Err(Error::invalid(fault))
    }

    fn written_to(&self) -> Option<Location> {
        self.run_prefix().filter(|_| self.mix.writes()).map(|prefix| self.location.with_key(prefix))
    }

    /// Where writes go, unless it is to the named keys or a loader's.
    pub(crate) fn run_prefix(&self) -> Option<&str> {
        let fresh = !self.prefixes.is_empty() || self.mix.put < 100.0;
        (fresh && self.loader.is_none()).then_some(&self.run_prefix)
    }
}
