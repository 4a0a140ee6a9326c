//! AIStore's side of the wire.

mod checksum;
mod etl;
pub(crate) mod manage;
mod token;

use std::path::PathBuf;

use objload_core::{Failure, FailureKind, Url};
use percent_encoding::utf8_percent_encode;
use serde::{Deserialize, Serialize};

pub use checksum::Checksum;
pub(crate) use checksum::ChecksumCheck;
pub use etl::Etl;
pub(crate) use token::Token;

use crate::{
    Access, Error, Location,
    access::{RESERVED, Root},
};

pub(crate) const DEFAULT_ENDPOINT: &str = "http://localhost:8080";

/// What only an `ais://` bucket has.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AisOptions {
    /// The backend of a remote bucket, such as `aws`; by default the bucket is the cluster's own.
    pub provider: Option<String>,
    /// A file that holds `{"token": "..."}`; by default where AIStore's own tools look.
    pub token_file: Option<PathBuf>,
    /// Create the bucket if it does not exist.
    pub create: bool,
    /// Properties to set on the bucket before the load, as AIStore's API takes them.
    pub properties: Option<serde_json::Value>,
    /// The checksum that is sent with each write; by default the bucket's kind.
    pub checksum: Option<Checksum>,
    /// Check each read against the checksum that comes with it.
    pub verify_checksum: bool,
    /// List only those objects of a remote bucket that are in the cluster.
    pub cached: bool,
    /// Have each read look for a newer version in the remote bucket.
    pub latest: bool,
    /// The name of a running transformation that each read goes through.
    pub etl: Option<String>,
}

impl AisOptions {
    pub(crate) fn provider(&self) -> &str {
        self.provider.as_deref().unwrap_or("ais")
    }

    pub(crate) fn read_query(&self) -> Vec<(&str, &str)> {
        let latest = self.latest.then_some(("latest-ver", "true"));
        latest.into_iter().chain(self.etl.as_deref().map(|name| ("etl_name", name))).collect()
    }
}

/// Fills in what `access` leaves out.
pub(crate) fn complete(access: &mut Access) -> Result<(), Error> {
    if let (None, Some(text)) = (&access.endpoint, variable("AIS_ENDPOINT")) {
        let url = if text.contains("://") { text } else { format!("http://{text}") };
        let bad = |error| Error::invalid(format!("AIS_ENDPOINT: {error}"));
        access.endpoint = Some(url.parse().map_err(bad)?);
    }
    access.endpoint.get_or_insert(DEFAULT_ENDPOINT.parse()?);
    access.token = Token::find(access.ais.token_file.as_deref())?;
    Ok(())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Where the objects of `location` are.
pub(crate) fn root(access: &Access, location: &Location) -> Result<Root, Error> {
    let encode = |text| utf8_percent_encode(text, RESERVED);
    let mut query = format!("provider={}", encode(access.ais.provider()));
    if let Some(namespace) = location.ais_namespace.as_deref().filter(|it| !it.is_empty()) {
        query += &format!("&namespace={}", encode(namespace));
    }
    Ok(Root(api(access, &format!("objects/{}?{query}", location.bucket))?))
}

/// The URL of `/v1/PATH`.
pub(crate) fn api(access: &Access, path: &str) -> Result<Url, Error> {
    let endpoint = access.endpoint.clone().map_or_else(|| DEFAULT_ENDPOINT.parse(), Ok)?;
    Ok(endpoint.with_target(&format!("{}/v1/{path}", endpoint.path().trim_end_matches('/'))))
}

pub(crate) fn refused(failure: Failure, anonymous: bool) -> Error {
    let advice = match failure.kind {
        FailureKind::Status(401 | 403) if anonymous => {
            "no token was found; use --token-file or set AIS_AUTHN_TOKEN"
        }
        FailureKind::Status(401 | 403) => "the token is wrong, expired, or not for this bucket",
        FailureKind::Status(404) => "not found; check the bucket's name, provider and gateway",
        FailureKind::Status(503) => "the cluster is not ready; try again when it has started",
        FailureKind::Status(_) => "the cluster refused",
        _ => "cannot reach the gateway; check its address",
    };
    Error::Refused { advice: advice.into(), failure }
}
