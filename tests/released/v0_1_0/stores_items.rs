//! Every documented item of `objload-stores` 0.1.0, with the type that it had.

use std::{
    fmt::Debug, fmt::Display, panic::RefUnwindSafe, panic::UnwindSafe, path::PathBuf, str::FromStr,
    sync::Arc,
};

use objload_core::{
    Control, Dialect, Failure, Network, Placement, Plan, Selection, Share, Url, report::Report,
};
use objload_stores::{
    Access, Addressing, AisOptions, Bucket, Checksum, Cleaned, Dataset, Error, Etl, Keys, Location,
    Mix,
};
use serde::{Serialize, de::DeserializeOwned};

use super::{sendable, typed};

fn access_fields(it: &mut Access) {
    let _: &mut Option<Url> = &mut it.endpoint;
    let _: &mut Option<String> = &mut it.region;
    let _: &mut Option<String> = &mut it.profile;
    let _: &mut Option<Addressing> = &mut it.addressing;
    let _: &mut bool = &mut it.instance_metadata;
    let _: &mut AisOptions = &mut it.ais;
}

implements!(Access: Clone + Debug + Default + DeserializeOwned + RefUnwindSafe + Send + Serialize
    + Sync + Unpin + UnwindSafe);

fn access_is_default(it: &Access) -> bool {
    it.is_default()
}

fn addressing_variants(it: Addressing) -> Addressing {
    use objload_stores::Addressing::*;
    match it {
        Path => Path,
        Virtual => Virtual,
        other => other,
    }
}

implements!(Addressing: Clone + Copy + Debug + DeserializeOwned + Eq + FromStr<Err = Error>
    + PartialEq + RefUnwindSafe + Send + Serialize + Sync + Unpin + UnwindSafe);

fn ais_options_fields(it: &mut AisOptions) {
    let _: &mut Option<String> = &mut it.provider;
    let _: &mut Option<PathBuf> = &mut it.token_file;
    let _: &mut bool = &mut it.create;
    let _: &mut Option<serde_json::Value> = &mut it.properties;
    let _: &mut Option<Checksum> = &mut it.checksum;
    let _: &mut bool = &mut it.verify_checksum;
    let _: &mut bool = &mut it.cached;
    let _: &mut bool = &mut it.latest;
    let _: &mut Option<String> = &mut it.etl;
}

implements!(AisOptions: Clone + Debug + Default + DeserializeOwned + PartialEq + RefUnwindSafe
    + Send + Serialize + Sync + Unpin + UnwindSafe);

implements!(Bucket: Send + Sync + Unpin);

async fn bucket_open(
    location: &Location,
    access: &Access,
    network: &Network,
    control: &Control,
) -> Result<Arc<Bucket>, Error> {
    sendable(Bucket::open(location, access, network, control)).await
}

fn bucket_url(it: &Bucket, key: &str) -> Url {
    it.url(key)
}

fn bucket_dialect(it: &Bucket) -> &(dyn Dialect + Send + Sync) {
    it.dialect()
}

async fn bucket_clean_up(
    it: &Arc<Bucket>,
    run: &Location,
    network: &Network,
    control: &Control,
) -> Result<Cleaned, Error> {
    sendable(it.clean_up(run, network, control)).await
}

fn checksum_variants(it: Checksum) -> Checksum {
    use objload_stores::Checksum::*;
    match it {
        None => None,
        Xxhash => Xxhash,
        Xxhash2 => Xxhash2,
        Md5 => Md5,
        Crc32c => Crc32c,
        Sha256 => Sha256,
        Sha512 => Sha512,
        other => other,
    }
}

implements!(Checksum: Clone + Copy + Debug + DeserializeOwned + Eq + FromStr<Err = Error>
    + PartialEq + RefUnwindSafe + Send + Serialize + Sync + Unpin + UnwindSafe);

fn cleaned_fields(it: &mut Cleaned) {
    let _: &mut u64 = &mut it.objects;
    let _: &mut u64 = &mut it.uploads;
    let _: &mut u64 = &mut it.foreign;
}

implements!(Cleaned: Clone + Copy + Debug + Default + Eq + PartialEq + RefUnwindSafe + Send + Sync
    + Unpin + UnwindSafe);

fn dataset_fields(it: &mut Dataset) {
    let _: &mut Mix = &mut it.mix;
}

implements!(Dataset: Clone + Debug + DeserializeOwned + RefUnwindSafe + Send + Serialize + Sync
    + Unpin + UnwindSafe);

fn dataset_under(prefixes: &[Location], access: Access) -> Result<Dataset, Error> {
    Dataset::under(prefixes, access)
}

fn dataset_named(keys: &[Location], access: Access) -> Result<Dataset, Error> {
    Dataset::named(keys, access)
}

async fn dataset_prepare(
    it: &mut Dataset,
    network: &Network,
    control: &Control,
) -> Result<(), Error> {
    sendable(it.prepare(network, control)).await
}

fn dataset_keys(it: &Dataset) -> &Keys {
    it.keys()
}

fn dataset_url(it: &Dataset, index: usize) -> Url {
    it.url(index)
}

fn dataset_encode(key: &str) -> String {
    Dataset::encode(key)
}

fn dataset_bucket(it: &Dataset, network: &Network) -> Result<Arc<Bucket>, Error> {
    it.bucket(network)
}

fn dataset_subset(it: &Dataset, indices: impl Iterator<Item = usize>) -> Dataset {
    it.subset(indices)
}

fn dataset_anew(it: &Dataset) -> Dataset {
    it.anew()
}

fn dataset_through(it: &Dataset, entry: &str) -> Result<Dataset, Error> {
    it.through(entry)
}

fn dataset_describe(it: &Dataset, selection: &Selection) -> Result<serde_json::Value, Error> {
    it.describe(selection)
}

async fn dataset_load(
    it: &Dataset,
    plan: &Plan,
    selection: &Selection,
    placement: Placement,
    key_share: Share,
    control: &Control,
) -> Result<Report, Error> {
    sendable(it.load(plan, selection, placement, key_share, control)).await
}

fn error_variants(it: Error) -> Error {
    use objload_stores::Error::*;
    match it {
        Core(value) => Core(typed::<objload_core::Error>(value)),
        Credentials(value) => Credentials(typed::<String>(value)),
        Refused { advice, failure } => {
            Refused { advice: typed::<String>(advice), failure: typed::<Failure>(failure) }
        }
        BadReply(value) => BadReply(typed::<String>(value)),
        NoBucket(value) => NoBucket(typed::<String>(value)),
        Empty(value) => Empty(typed::<String>(value)),
        other => other,
    }
}

implements!(Error: Debug + Display + From<objload_core::Error> + Send + Sync + Unpin
    + std::error::Error);

implements!(Etl: Clone + Debug + RefUnwindSafe + Send + Sync + Unpin + UnwindSafe);

fn etl_from_spec(spec: &str) -> Result<Etl, Error> {
    Etl::from_spec(spec)
}

fn etl_built_in(name: &str) -> Result<Etl, Error> {
    Etl::built_in(name)
}

fn etl_name(it: &Etl) -> &str {
    it.name()
}

async fn etl_start(
    it: &Etl,
    bucket: Arc<Bucket>,
    network: &Network,
    control: &Control,
) -> Result<(), Error> {
    sendable(it.start(bucket, network, control)).await
}

async fn etl_stop(
    it: &Etl,
    bucket: Arc<Bucket>,
    network: &Network,
    control: &Control,
) -> Result<(), Error> {
    sendable(it.stop(bucket, network, control)).await
}

implements!(Keys: Clone + Debug + Default + DeserializeOwned
    + for<'a> FromIterator<(&'a str, Option<u64>)> + RefUnwindSafe + Send + Serialize + Sync + Unpin + UnwindSafe);

fn keys_len(it: &Keys) -> usize {
    it.len()
}

fn keys_is_empty(it: &Keys) -> bool {
    it.is_empty()
}

fn keys_get(it: &Keys, index: usize) -> (&str, Option<u64>) {
    it.get(index)
}

fn keys_iter(it: &Keys) -> impl Iterator<Item = (&str, Option<u64>)> {
    it.iter()
}

fn keys_push(it: &mut Keys, key: &str, size: Option<u64>) {
    it.push(key, size)
}

fn location_fields(it: &mut Location) {
    let _: &mut String = &mut it.bucket;
    let _: &mut String = &mut it.key;
}

implements!(Location: Clone + Debug + DeserializeOwned + Display + Eq + FromStr<Err = Error>
    + PartialEq + RefUnwindSafe + Send + Serialize + Sync + Unpin + UnwindSafe);

fn location_is_meant_by(text: &str) -> bool {
    Location::is_meant_by(text)
}

fn location_is_ais(it: &Location) -> bool {
    it.is_ais()
}

fn mix_fields(it: &mut Mix) {
    let _: &mut f64 = &mut it.put;
    let _: &mut f64 = &mut it.head;
    let _: &mut f64 = &mut it.delete;
    let _: &mut (u64, u64) = &mut it.size;
    let _: &mut Option<u64> = &mut it.total_size;
    let _: &mut u64 = &mut it.multipart_threshold;
    let _: &mut u64 = &mut it.part_size;
    let _: &mut usize = &mut it.part_concurrency;
    let _: &mut bool = &mut it.verify;
    let _: &mut bool = &mut it.cleanup;
}

implements!(Mix: Clone + Debug + Default + DeserializeOwned + PartialEq + RefUnwindSafe + Send
    + Serialize + Sync + Unpin + UnwindSafe);
