//! S3's documents, and what to do about its errors.

use objload_core::{Failure, FailureKind};
use serde::{Deserialize, de::DeserializeOwned};

use crate::Error;

/// How a region that the store named stands in a failure's text.
pub(crate) const REGION_IS: &str = "the bucket's region is ";

pub(crate) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, quick_xml::DeError> {
    quick_xml::de::from_reader(body.trim_ascii_start())
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ErrorReply {
    code: String,
    #[serde(default)]
    message: String,
    region: Option<String>,
}

/// The code and the message of an error document. The rest, which may quote a token, is left out.
pub(crate) fn explain(body: &[u8]) -> Option<(Option<String>, String)> {
    let ErrorReply { code, message, region } = parse(body).ok()?;
    let region = region.filter(|region| !region.is_empty() && code.starts_with("Authorization"));
    let text = format!(
        "{code}: {message:.300}{}",
        region.map_or_else(String::new, |it| format!(" ({REGION_IS}{it})"))
    );
    // A capital keeps the store's codes apart from our own kinds of error.
    let is_code = code.len() <= 64
        && code.starts_with(char::is_uppercase)
        && code.chars().all(|c| c.is_ascii_alphanumeric());
    Some((is_code.then_some(code), text))
}

/// The region that a failure names as the bucket's.
pub(crate) fn named_region(failure: &Failure) -> Option<&str> {
    let (_, rest) = failure.detail.split_once(REGION_IS)?;
    rest.split(')').next().filter(|region| !region.is_empty())
}

pub(crate) fn refused(failure: Failure, region: &str, anonymous: bool) -> Error {
    let advice = match (failure.code.as_deref().unwrap_or_default(), failure.kind) {
        _ if let Some(named) = named_region(&failure).filter(|named| *named != region) => {
            &format!("the bucket is not in {region}; use --region {named}")
        }
        ("AuthorizationHeaderMalformed" | "PermanentRedirect", _) => {
            "the region or the endpoint is wrong; check --region and --endpoint"
        }
        ("InvalidAccessKeyId", _) => {
            "the store does not know this access key; check AWS_ACCESS_KEY_ID or --profile"
        }
        ("SignatureDoesNotMatch", _) => {
            "the secret key is wrong; check AWS_SECRET_ACCESS_KEY or --profile"
        }
        ("ExpiredToken" | "InvalidToken" | "InvalidTokenId", _) => {
            "the session token is wrong or has expired; get a new one"
        }
        ("RequestTimeTooSkewed", _) => {
            "this host's clock is too far from the store's; set the right time on both"
        }
        ("NoSuchBucket", _) => {
            "there is no such bucket; check its name and --endpoint, or create it"
        }
        (_, FailureKind::Status(401 | 403)) if anonymous => {
            "no credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or use --profile or --instance-metadata"
        }
        (_, FailureKind::Status(401 | 403)) => {
            "access is denied; check the key's permissions for this bucket"
        }
        (_, FailureKind::Status(_)) => "the store refused; check that --endpoint is its S3 port",
        _ => "cannot reach the store; check --endpoint",
    };
    Error::Refused { advice: advice.into(), failure }
}
