//! The URLs of AIStore's API.

use objload_core::Url;
use percent_encoding::utf8_percent_encode;

use crate::{
    Access, Error, Location,
    root::{RESERVED, Root},
};

pub(super) const DEFAULT_ENDPOINT: &str = "http://localhost:8080";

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

/// Like [`root`], with the options that apply only to reads.
pub(crate) fn read_root(access: &Access, location: &Location) -> Result<Root, Error> {
    let mut query = Vec::new();
    if access.ais.latest {
        query.push(("latest-ver", "true"));
    }
    if let Some(name) = &access.ais.etl {
        query.push(("etl_name", name));
    }
    Ok(Root(root(access, location)?.url("", &query)))
}
