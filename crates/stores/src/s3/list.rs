//! ListObjectsV2 and ListMultipartUploads.

use objload_core::Client;
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::xml;
use crate::{Bucket, Error, bucket::Page};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listing {
    is_truncated: bool,
    next_continuation_token: Option<String>,
    encoding_type: Option<String>,
    #[serde(default)]
    contents: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    key: String,
    size: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Uploads {
    #[serde(default)]
    upload: Vec<OpenUpload>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct OpenUpload {
    pub key: String,
    pub upload_id: String,
}

fn not_a_listing(error: impl std::fmt::Display) -> Error {
    Error::BadReply(format!(
        "the reply is not an S3 listing ({error}); check that --endpoint is the store's S3 port"
    ))
}

pub(crate) async fn page(
    bucket: &Bucket,
    client: &mut Client,
    prefix: &str,
    token: Option<&str>,
    most: usize,
) -> Result<Page, Error> {
    let most = most.min(1000).to_string();
    let mut query =
        vec![("list-type", "2"), ("encoding-type", "url"), ("max-keys", &most), ("prefix", prefix)];
    query.extend(token.map(|token| ("continuation-token", token)));
    let reply = bucket.manage(client, "GET", &bucket.root.url("", &query), None).await?;
    let listing: Listing = xml::parse(&reply.body).map_err(not_a_listing)?;
    let encoded = listing.encoding_type.as_deref() == Some("url");
    let entry = |Entry { key, size }| match encoded {
        true => Ok((
            percent_decode_str(&key.replace('+', " "))
                .decode_utf8()
                .map_err(not_a_listing)?
                .into_owned(),
            size,
        )),
        false => Ok((key, size)),
    };
    let next =
        listing.next_continuation_token.filter(|token| listing.is_truncated && !token.is_empty());
    if listing.is_truncated && next.is_none() {
        return Err(not_a_listing("it is truncated but has no continuation token"));
    }
    Ok(Page {
        entries: listing.contents.into_iter().map(entry).collect::<Result<_, Error>>()?,
        next,
    })
}

/// The first thousand open uploads under `prefix`.
pub(crate) async fn open_uploads(
    bucket: &Bucket,
    client: &mut Client,
    prefix: &str,
) -> Result<Vec<OpenUpload>, Error> {
    let reply = bucket
        .manage(client, "GET", &bucket.root.url("", &[("uploads", ""), ("prefix", prefix)]), None)
        .await?;
    Ok(xml::parse::<Uploads>(&reply.body).map_err(not_a_listing)?.upload)
}
