use std::str::FromStr;

use objload_core::Url;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::{
    AisOptions, Error, Location,
    ais::{self, Token},
    s3::credentials::Credentials,
};

/// What is encoded in a query's values, for sending and for signing alike.
pub(crate) const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
pub(crate) const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'/');
pub(crate) const DEFAULT_REGION: &str = "us-east-1";

/// How to reach a store. What is left out comes from AWS's or AIStore's variables and files.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Access {
    /// The store's URL; by default Amazon's, or AIStore's on this host.
    pub endpoint: Option<Url>,
    /// The region to sign for.
    pub region: Option<String>,
    /// The profile. Naming one sets the keys in the environment aside.
    pub profile: Option<String>,
    /// Where the bucket's name goes; by default in the host at Amazon, and in the path elsewhere.
    pub addressing: Option<Addressing>,
    /// Whether the instance metadata service may be asked for credentials.
    pub instance_metadata: bool,
    /// What only AIStore has.
    pub ais: AisOptions,
    pub(crate) credentials: Option<Credentials>,
    pub(crate) token: Token,
}

/// Where a bucket's name goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Addressing {
    /// `https://host/bucket/key`
    Path,
    /// `https://bucket.host/key`
    Virtual,
}

impl FromStr for Addressing {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "path" => Ok(Self::Path),
            "virtual" => Ok(Self::Virtual),
            _ => Err(Error::invalid("expected path or virtual")),
        }
    }
}

impl Access {
    /// Whether nothing is set.
    pub fn is_default(&self) -> bool {
        self.endpoint.is_none() && !self.is_for_s3() && self.ais == AisOptions::default()
    }

    fn is_for_s3(&self) -> bool {
        self.region.is_some()
            || self.profile.is_some()
            || self.addressing.is_some()
            || self.instance_metadata
    }

    /// Refuses options that are for the other kind of store.
    pub(crate) fn check(&self, location: &Location) -> Result<(), Error> {
        match location.is_ais() {
            true if self.is_for_s3() => Err(Error::invalid(
                "--region, --profile, --addressing and --instance-metadata are for s3:// targets",
            )),
            false if self.ais != AisOptions::default() => {
                Err(Error::invalid("the options for AIStore need an ais:// target"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn region(&self) -> &str {
        self.region.as_deref().unwrap_or(DEFAULT_REGION)
    }

    pub(crate) fn endpoint(&self) -> Result<Url, Error> {
        if !self.region().chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err(Error::invalid(
                "a region is letters, digits and dashes, such as us-east-1",
            ));
        }
        let amazon = || format!("https://s3.{}.amazonaws.com", self.region()).parse();
        Ok(self.endpoint.clone().map_or_else(amazon, Ok)?)
    }

    pub(crate) fn root(&self, location: &Location) -> Result<Root, Error> {
        if location.is_ais() {
            return ais::root(self, location);
        }
        let (endpoint, bucket) = (self.endpoint()?, &location.bucket);
        let folder = endpoint.path().trim_end_matches('/');
        // A name with dots fails Amazon's wildcard certificate.
        let usual = if self.endpoint.is_none() && !bucket.contains('.') {
            Addressing::Virtual
        } else {
            Addressing::Path
        };
        Ok(Root(match self.addressing.unwrap_or(usual) {
            Addressing::Path => endpoint.with_target(&format!("{folder}/{bucket}")),
            Addressing::Virtual
                if endpoint.host().trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok() =>
            {
                return Err(Error::invalid(
                    "virtual-host addressing needs an endpoint with a name, not an address",
                ));
            }
            Addressing::Virtual => endpoint
                .with_authority(&format!("{bucket}.{}", endpoint.authority()))?
                .with_target(folder),
        }))
    }
}

/// The URL of a bucket's objects, with the query that each of them needs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Root(pub Url);

impl Root {
    /// The URL of `key`, or of the bucket if that is empty.
    pub(crate) fn url(&self, key: &str, query: &[(&str, &str)]) -> Url {
        let mut target = self.0.path().trim_end_matches('/').to_owned();
        if !key.is_empty() {
            target.push('/');
            target.extend(utf8_percent_encode(key, RESERVED_IN_PATH));
        }
        let fixed = self.0.query();
        if !fixed.is_empty() {
            target.extend(["?", fixed]);
        }
        for (index, (name, value)) in query.iter().enumerate() {
            target.extend([if index == 0 && fixed.is_empty() { "?" } else { "&" }, name, "="]);
            target.extend(utf8_percent_encode(value, RESERVED));
        }
        self.0.with_target(&target)
    }
}
