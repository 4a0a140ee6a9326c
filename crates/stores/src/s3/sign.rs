//! Signature Version 4. The key is derived once a second, not once a request.

use std::{
    borrow::Cow,
    sync::Arc,
    time::{Duration, SystemTime},
};

use arc_swap::{ArcSwap, ArcSwapOption};
use aws_lc_rs::{digest, hmac};
use objload_core::{Dialect, Head, Hop};
use percent_encoding::{AsciiSet, percent_decode_str, percent_encode};

use super::{credentials::Credentials, xml};
use crate::access::{RESERVED, RESERVED_IN_PATH};

const UNSIGNED: &str = "UNSIGNED-PAYLOAD";

pub(crate) struct Signer {
    region: String,
    /// `None` is anonymous.
    pub credentials: ArcSwapOption<Credentials>,
    stamp: ArcSwap<Option<Stamp>>,
}

/// What all requests of one second share.
struct Stamp {
    second: u64,
    date: String,
    scope: String,
    key: hmac::Key,
    credentials: Arc<Credentials>,
}

impl Signer {
    pub(crate) fn new(region: &str, credentials: Option<Credentials>) -> Self {
        Self {
            region: region.into(),
            credentials: ArcSwapOption::from_pointee(credentials),
            stamp: ArcSwap::default(),
        }
    }
}

impl Dialect for Signer {
    fn authorize(&self, hop: &Hop, header: &mut dyn FnMut(&str, &str)) {
        let second = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        if self.stamp.load().as_ref().as_ref().is_none_or(|stamp| stamp.second != second) {
            let Some(credentials) = self.credentials.load_full() else { return };
            self.stamp.store(Some(Stamp::new(credentials, &self.region, second)).into());
        }
        let stamp = self.stamp.load();
        let Some(stamp) = &**stamp else { return };
        let mut signed = vec![("x-amz-content-sha256", UNSIGNED), ("x-amz-date", &stamp.date)];
        signed.extend(
            stamp.credentials.token.as_deref().map(|token| ("x-amz-security-token", token)),
        );
        signed.iter().for_each(|(name, value)| header(name, value));
        let amazons = hop.headers().filter(|it| {
            it.name().get(..6).is_some_and(|start| start.eq_ignore_ascii_case("x-amz-"))
        });
        let given: Vec<_> = amazons
            .map(|it| {
                (
                    it.name().to_ascii_lowercase(),
                    it.value().split_whitespace().collect::<Vec<_>>().join(" "),
                )
            })
            .collect();
        signed.extend(
            given
                .iter()
                .map(|(name, value)| (name.as_str(), value.as_str()))
                .chain([("host", hop.host)]),
        );
        signed.sort_by_key(|(name, _)| *name);
        header(
            "Authorization",
            &stamp.authorization(hop.method, hop.url.path(), hop.url.query(), &signed, UNSIGNED),
        );
    }

    fn explain(&self, body: &[u8]) -> Option<(Option<String>, String)> {
        xml::explain(body)
    }

    fn hint(&self, head: &Head) -> Option<String> {
        let region = head.header("x-amz-bucket-region").filter(|region| *region != self.region)?;
        Some(format!("{}{region}", xml::REGION_IS))
    }
}

impl Stamp {
    fn new(credentials: Arc<Credentials>, region: &str, second: u64) -> Self {
        let time =
            humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_secs(second));
        let date = time.to_string().replace(['-', ':'], "");
        let scope = [&date[..8], region, "s3", "aws4_request"];
        let key = |bytes: &[u8]| hmac::Key::new(hmac::HMAC_SHA256, bytes);
        let first = key(format!("AWS4{}", credentials.secret).as_bytes());
        let key =
            scope.iter().fold(first, |last, part| key(hmac::sign(&last, part.as_bytes()).as_ref()));
        Self { second, scope: scope.join("/"), date, key, credentials }
    }

    /// `headers` are in lower case, and sorted.
    fn authorization(
        &self,
        method: &str,
        path: &str,
        query: &str,
        headers: &[(&str, &str)],
        payload: &str,
    ) -> String {
        let pairs = query
            .split('&')
            .filter(|pair| !pair.is_empty())
            .map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        let mut pairs: Vec<_> =
            pairs.map(|(name, value)| [name, value].map(|it| canonical(it, RESERVED))).collect();
        pairs.sort();
        let query = pairs.iter().map(|pair| pair.join("=")).collect::<Vec<_>>().join("&");
        let names = headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");

        let mut request = String::with_capacity(512);
        request.extend([method, "\n", &canonical(path, RESERVED_IN_PATH), "\n", &query, "\n"]);
        headers.iter().for_each(|(name, value)| request.extend([name, ":", value, "\n"]));
        request.extend(["\n", &names, "\n", payload]);
        let hash = hex::encode(digest::digest(&digest::SHA256, request.as_bytes()));
        let to_sign = ["AWS4-HMAC-SHA256", &self.date, &self.scope, &hash].join("\n");
        let signature = hex::encode(hmac::sign(&self.key, to_sign.as_bytes()));
        [
            "AWS4-HMAC-SHA256 Credential=",
            &self.credentials.id,
            "/",
            &self.scope,
            ", SignedHeaders=",
            &names,
            ", Signature=",
            &signature,
        ]
        .concat()
    }
}

/// A redirect may encode differently than S3 signs.
fn canonical<'a>(text: &'a str, reserved: &'static AsciiSet) -> Cow<'a, str> {
    match percent_decode_str(text).into() {
        Cow::Borrowed(bytes) => percent_encode(bytes, reserved).into(),
        Cow::Owned(bytes) => percent_encode(&bytes, reserved).to_string().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From "Signature Calculations for the Authorization Header" in Amazon's S3 API reference.
    #[test]
    fn amazons_published_examples() {
        let (id, secret) =
            ("AKIAIOSFODNN7EXAMPLE".into(), "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY".into());
        let stamp = Stamp::new(
            Credentials { id, secret, token: None, expires: None }.into(),
            "us-east-1",
            1_369_353_600,
        );
        let empty = hex::encode(digest::digest(&digest::SHA256, b""));
        let mut headers = vec![
            ("host", "examplebucket.s3.amazonaws.com"),
            ("x-amz-content-sha256", &empty),
            ("x-amz-date", "20130524T000000Z"),
        ];
        let list = stamp.authorization("GET", "/", "prefix=J&max-keys=2", &headers, &empty);
        assert!(
            list.ends_with(
                "Signature=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"
            ),
            "{list}"
        );
        headers.insert(1, ("range", "bytes=0-9"));
        assert_eq!(
            stamp.authorization("GET", "/test.txt", "", &headers, &empty),
            "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request, \
            SignedHeaders=host;range;x-amz-content-sha256;x-amz-date, \
            Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"
        );
    }
}
