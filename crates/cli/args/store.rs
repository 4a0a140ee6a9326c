use std::path::PathBuf;

use clap::Args;
use objload_core::Url;
use objload_stores::{Access, Addressing, AisOptions, Checksum, Location, Mix};

use super::{NetworkArgs, values};
use crate::exit::Exit;

#[derive(Args)]
#[command(next_help_heading = "Stores")]
pub struct AccessArgs {
    /// The store's URL [default: AWS_ENDPOINT_URL, the profile's, or Amazon's; AIS_ENDPOINT or localhost:8080]
    #[arg(long, value_name = "URL", value_parser = values::UnquotedUrl)]
    endpoint: Option<Url>,
    /// The region to sign for [default: AWS_REGION, the profile's, or the one that the store names]
    #[arg(long)]
    region: Option<String>,
    /// The AWS profile to take credentials from
    #[arg(long)]
    profile: Option<String>,
    /// path or virtual [default: virtual at Amazon, path elsewhere]
    #[arg(long, value_name = "STYLE")]
    addressing: Option<Addressing>,
    /// Ask the instance metadata service for credentials, if there are no others
    #[arg(long)]
    instance_metadata: bool,
    /// AIStore: the backend of a remote bucket, such as aws, gcp or azure
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// AIStore: a file with the token [default: AIS_AUTHN_TOKEN, or where its own tools look]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// AIStore: list only those objects of a remote bucket that are in the cluster
    #[arg(long)]
    cached: bool,
    /// AIStore: have each read look for a newer version in the remote bucket
    #[arg(long)]
    latest: bool,
}

impl AccessArgs {
    pub fn access(&self) -> Access {
        let mut access = Access::default();
        (access.endpoint, access.region, access.profile) =
            (self.endpoint.clone(), self.region.clone(), self.profile.clone());
        (access.addressing, access.instance_metadata) = (self.addressing, self.instance_metadata);
        (access.ais.provider, access.ais.token_file) =
            (self.provider.clone(), self.token_file.clone());
        (access.ais.cached, access.ais.latest) = (self.cached, self.latest);
        access
    }
}

#[derive(Args)]
#[command(next_help_heading = "Stores")]
pub struct MixArgs {
    /// The share of writes. They go under a fresh prefix; at 100, over the keys that --urls names
    #[arg(long, value_name = "PERCENT")]
    put: Option<f64>,
    /// The share of HEADs
    #[arg(long, value_name = "PERCENT")]
    head: Option<f64>,
    /// The share of deletes, of objects that this run wrote
    #[arg(long, value_name = "PERCENT", requires = "put")]
    delete: Option<f64>,
    /// The size of the objects to write [default: 1MiB]
    #[arg(long, value_name = "MIN[..MAX]", value_parser = values::sizes, requires = "put")]
    size: Option<(u64, u64)>,
    /// Stop before writing more than this, over all clients
    #[arg(long, value_name = "SIZE", value_parser = values::size, requires = "put")]
    pub total_size: Option<u64>,
    /// Write larger objects in parts [default: 64MiB]
    #[arg(long, value_name = "SIZE", value_parser = values::size, requires = "put")]
    multipart_threshold: Option<u64>,
    /// The size of a part [default: 16MiB]
    #[arg(long, value_name = "SIZE", value_parser = values::size, requires = "put")]
    part_size: Option<u64>,
    /// Parts of one object under way at once [default: 4]
    #[arg(long, value_name = "N", requires = "put")]
    part_concurrency: Option<usize>,
    /// Check every byte read against what objload writes for that key
    #[arg(long)]
    verify: bool,
    /// Afterwards, remove what this run wrote
    #[arg(long, requires = "put")]
    cleanup: bool,
    /// AIStore: create the bucket if it does not exist
    #[arg(long, requires = "put")]
    create_bucket: bool,
    /// AIStore: set these properties on the bucket first, such as '{"mirror":{"enabled":true}}'
    #[arg(long, value_name = "JSON", value_parser = values::object)]
    bucket_props: Option<serde_json::Value>,
    /// AIStore: send none, xxhash, xxhash2, md5, crc32c, sha256 or sha512 with each write [default: the bucket's]
    #[arg(long, value_name = "KIND", requires = "put")]
    checksum: Option<Checksum>,
    /// AIStore: check each read against the checksum that comes with it
    #[arg(long)]
    verify_checksum: bool,
}

impl MixArgs {
    pub fn extend(&self, ais: &mut AisOptions) {
        (ais.create, ais.properties) = (self.create_bucket, self.bucket_props.clone());
        (ais.checksum, ais.verify_checksum) = (self.checksum, self.verify_checksum);
    }

    pub fn mix(&self) -> Result<Mix, Exit> {
        if self.put == Some(0.0) && self.total_size.is_some() {
            return Err(Exit::usage(
                "--total-size counts writes, so with --put 0 it would never be reached",
            ));
        }
        let mut mix = Mix::default();
        [mix.put, mix.head, mix.delete] =
            [self.put, self.head, self.delete].map(Option::unwrap_or_default);
        mix.size = self.size.unwrap_or(mix.size);
        mix.multipart_threshold = self.multipart_threshold.unwrap_or(mix.multipart_threshold);
        mix.part_size = self.part_size.unwrap_or(mix.part_size);
        mix.part_concurrency = self.part_concurrency.unwrap_or(mix.part_concurrency);
        (mix.total_size, mix.verify, mix.cleanup) = (self.total_size, self.verify, self.cleanup);
        Ok(mix)
    }
}

#[derive(Args)]
pub struct CleanupArgs {
    /// The run's prefix, as it was printed: s3://bucket/prefix/objload-RUN/
    pub run: Location,
    #[command(flatten)]
    pub access: AccessArgs,
    #[command(flatten)]
    pub network: NetworkArgs,
}
