//! Which worker owns each key.

mod file;
mod probe;

use std::{collections::HashMap, fmt};

use objload_core::{Control, Network, Placement, Url, with_client};

pub use file::OwnerFile;

use crate::{Error, Job};

pub(crate) const PROXY_MODE: &str = "no key was redirected: either one worker owns them all, or the cluster is in \
    proxy mode, where the entry worker relays the others' data and the owners cannot be seen";

/// The owner of each key of a job. It displays as `worker|key` lines.
#[derive(Debug, Clone)]
pub struct OwnerMap {
    /// In the order of their names, numbers by value.
    workers: Vec<Worker>,
    keys: Vec<Key>,
    /// The port of a worker that is named without one.
    usual_port: u16,
    notes: Vec<String>,
}

#[derive(Debug, Clone)]
struct Worker {
    root: Url,
    /// Its other names.
    aliases: Vec<Url>,
}

#[derive(Debug, Clone)]
struct Key {
    name: String,
    owner: Option<u32>,
    size: Option<u64>,
}

/// What was learnt of one key: the root URL of its owner, and its size.
type Sighting = (Url, Option<u64>);

impl OwnerMap {
    /// Makes one worker of the names that lead to one address.
    async fn new(
        job: &Job,
        sightings: Vec<Option<Sighting>>,
        notes: Vec<String>,
        control: &Control,
    ) -> Result<Self, Error> {
        let entry = job.source.url(0).with_target("/");
        let mut roots: Vec<Url> = sightings
            .iter()
            .flatten()
            .map(|(root, _)| root)
            .collect::<std::collections::HashSet<_>>()
            .into_iter()
            .cloned()
            .collect();
        // The cluster's own name for a worker is preferred to the one that it was entered by.
        roots.sort_by_key(|root| (*root == entry, natural(root)));
        let identities = identify(roots.clone(), &job.plan.network, control).await?;
        let mut by_identity = HashMap::<Vec<String>, Worker>::new();
        for (root, identity) in roots.into_iter().zip(identities) {
            let known =
                by_identity.entry(identity).and_modify(|worker| worker.aliases.push(root.clone()));
            known.or_insert(Worker { root, aliases: Vec::new() });
        }
        let mut workers: Vec<_> = by_identity.into_values().collect();
        workers.sort_by_key(|worker| natural(&worker.root));

        let numbered = workers
            .iter()
            .zip(0..)
            .flat_map(|(worker, number)| worker.names().map(move |name| (name, number)));
        let numbers: HashMap<&Url, u32> = numbered.collect();
        let key = |(name, sighting): (String, Option<Sighting>)| Key {
            name,
            owner: sighting.as_ref().and_then(|(root, _)| numbers.get(root).copied()),
            size: sighting.and_then(|(_, size)| size),
        };
        let keys = job.source.names().into_iter().zip(sightings).map(key).collect();
        Ok(Self { workers, keys, usual_port: entry.port(), notes })
    }

    /// What a reader must know: keys without an owner, and signs of proxy mode.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The map with each worker's share of the keys and the bytes.
    pub fn to_json(&self) -> serde_json::Value {
        let mut sums = vec![(0u64, Some(0u64)); self.workers.len()];
        for (owner, key) in self.owned() {
            let (keys, bytes) = &mut sums[owner];
            (*keys, *bytes) =
                (*keys + 1, bytes.zip(key.size).map(|(sum, size)| sum.saturating_add(size)));
        }
        let all_keys = self.owned().count() as f64;
        let all_bytes = sums
            .iter()
            .map(|(_, bytes)| bytes.map(|sum| sum as f64))
            .sum::<Option<f64>>()
            .filter(|&sum| sum > 0.0);
        let worker = |(worker, (keys, bytes)): (&Worker, &(u64, Option<u64>))| {
            serde_json::json!({
                "address": address(&worker.root),
                "aliases": worker.aliases.iter().map(address).collect::<Vec<_>>(),
                "keys": keys,
                "key_share": *keys as f64 / all_keys,
                "bytes": bytes,
                "byte_share": bytes.zip(all_bytes).map(|(bytes, all)| bytes as f64 / all),
            })
        };
        let key = |key: &Key| {
            let worker = key.owner.map(|owner| address(&self.workers[owner as usize].root));
            serde_json::json!({ "key": key.name, "worker": worker, "bytes": key.size })
        };
        serde_json::json!({
            "schema": 1,
            "workers": self.workers.iter().zip(&sums).map(worker).collect::<Vec<_>>(),
            "notes": self.notes,
            "keys": self.keys.iter().map(key).collect::<Vec<_>>(),
        })
    }

    fn owned(&self) -> impl Iterator<Item = (usize, &Key)> {
        self.keys.iter().filter_map(|key| Some((key.owner? as usize, key)))
    }

    pub(crate) fn placement(&self) -> Placement {
        Placement {
            workers: self.workers.iter().map(|worker| worker.root.clone()).collect(),
            of_key: self.keys.iter().map(|key| key.owner.unwrap_or(u32::MAX)).collect(),
        }
    }

    /// The number of the worker that `HOST[:PORT]` means.
    pub(crate) async fn find(
        &self,
        name: &str,
        network: &Network,
        control: &Control,
    ) -> Result<u32, Error> {
        let named = |url: &Url| {
            url.host().eq_ignore_ascii_case(name) || address(url).eq_ignore_ascii_case(name)
        };
        let mut found: Vec<_> = (0..)
            .zip(&self.workers)
            .filter(|(_, worker)| worker.names().any(named))
            .map(|(n, _)| n)
            .collect();
        if found.is_empty() {
            let mut roots: Vec<_> = self.workers.iter().map(|worker| worker.root.clone()).collect();
            roots.extend(roots.first().map(|root| root.with_authority(name)).transpose()?);
            let mut identities = identify(roots, network, control).await?;
            let wanted = identities.pop();
            found.extend(
                (0..)
                    .zip(identities)
                    .filter(|(_, identity)| Some(identity) == wanted.as_ref())
                    .map(|(n, _)| n),
            );
        }
        let known =
            self.workers.iter().map(|worker| address(&worker.root)).collect::<Vec<_>>().join(", ");
        match found[..] {
            [worker] => Ok(worker),
            [] => Err(Error::invalid(format!(
                "no key belongs to a worker {name}; the workers are {known}"
            ))),
            _ => Err(Error::invalid(format!(
                "several workers run on {name}; add the port of one of {known}"
            ))),
        }
    }
}

impl Worker {
    fn names(&self) -> impl Iterator<Item = &Url> {
        [&self.root].into_iter().chain(&self.aliases)
    }
}

impl fmt::Display for OwnerMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ports_differ = self.workers.iter().any(|worker| worker.root.port() != self.usual_port);
        let name = |Worker { root, .. }: &Worker| {
            if ports_differ { address(root) } else { root.host().into() }
        };
        let names: Vec<String> = self.workers.iter().map(name).collect();
        self.owned().try_for_each(|(owner, key)| writeln!(f, "{}|{}", names[owner], key.name))
    }
}

fn address(root: &Url) -> String {
    format!("{}:{}", root.host(), root.port())
}

/// A sort key that puts `worker-2` before `worker-10`.
fn natural(root: &Url) -> Vec<(usize, Vec<u8>)> {
    let run =
        |run: &[u8]| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run.to_vec());
    address(root)
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
        .map(run)
        .collect()
}

/// For each URL, something that is equal when they lead to the same addresses.
async fn identify(
    roots: Vec<Url>,
    network: &Network,
    control: &Control,
) -> Result<Vec<Vec<String>>, Error> {
    let identities = with_client(network, control, async move |client| {
        let mut identities = Vec::new();
        for root in &roots {
            identities.push(client.nodes(root).await.unwrap_or_else(|_| vec![address(root)]));
        }
        identities
    });
    Ok(identities.await?)
}
