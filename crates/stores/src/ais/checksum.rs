//! AIStore's checksums: made for a write, and checked on a read.

use std::{hash::Hasher as _, str::FromStr};

use aws_lc_rs::digest;
use md5::Digest;
use objload_core::{Failure, FailureKind, Head, Header, Sink, Take, Upload};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use crate::Error;

const TYPE: &str = "Ais-Checksum-Type";
const VALUE: &str = "Ais-Checksum-Value";
/// Hashing lets the thread's other requests go on after this much.
const SLICE: usize = 512 * 1024;

/// A kind of checksum.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Checksum {
    /// None at all.
    None,
    /// XXH64.
    Xxhash,
    /// XXH64, under the name that newer clusters give it.
    Xxhash2,
    /// MD5.
    Md5,
    /// CRC-32C.
    Crc32c,
    /// SHA-256.
    Sha256,
    /// SHA-512.
    Sha512,
}

impl FromStr for Checksum {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        serde_json::from_value(text.into()).map_err(|_| {
            Error::invalid("expected none, xxhash, xxhash2, md5, crc32c, sha256 or sha512")
        })
    }
}

impl Checksum {
    fn hasher(self) -> Option<Hasher> {
        Some(match self {
            Self::None => return None,
            Self::Xxhash | Self::Xxhash2 => Hasher::Xxhash(XxHash64::with_seed(0)),
            Self::Md5 => Hasher::Md5(md5::Md5::new()),
            Self::Crc32c => Hasher::Crc32c(0),
            Self::Sha256 => Hasher::Sha(digest::Context::new(&digest::SHA256)),
            Self::Sha512 => Hasher::Sha(digest::Context::new(&digest::SHA512)),
        })
    }

    /// The headers that state this checksum of `body`.
    pub(crate) async fn headers(self, body: &dyn Upload) -> Vec<Header> {
        let Some(mut hasher) = self.hasher() else { return Vec::new() };
        let mut offset = 0;
        while offset < body.length() {
            let bytes = body.piece(offset).bytes;
            hasher.update(&bytes[..bytes.len().min(SLICE)]);
            offset += bytes.len().min(SLICE) as u64;
            if bytes.len() > SLICE {
                tokio::task::yield_now().await;
            }
        }
        let name = format!("{self:?}").to_ascii_lowercase();
        [Header::new(TYPE, &name), Header::new(VALUE, &hasher.hex())]
            .into_iter()
            .flatten()
            .collect()
    }
}

enum Hasher {
    Xxhash(XxHash64),
    Md5(md5::Md5),
    Crc32c(u32),
    Sha(digest::Context),
}

impl Hasher {
    fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Xxhash(state) => state.write(bytes),
            Self::Md5(state) => state.update(bytes),
            Self::Crc32c(state) => *state = crc32c::crc32c_append(*state, bytes),
            Self::Sha(state) => state.update(bytes),
        }
    }

    fn hex(self) -> String {
        match self {
            Self::Xxhash(state) => hex::encode(state.finish().to_be_bytes()),
            Self::Md5(state) => hex::encode(state.finalize()),
            Self::Crc32c(state) => hex::encode(state.to_be_bytes()),
            Self::Sha(state) => hex::encode(state.finish()),
        }
    }
}

/// Holds a body against the checksum in its head.
#[derive(Default)]
pub(crate) struct ChecksumCheck {
    running: Option<(Hasher, String)>,
    /// The object came without a checksum of a known kind.
    pub unchecked: bool,
}

impl Sink for ChecksumCheck {
    fn head(&mut self, head: &Head) -> Result<Take, Failure> {
        let hasher = head.header(TYPE).and_then(|kind| kind.parse::<Checksum>().ok()?.hasher());
        let stated = head.header(VALUE).filter(|value| head.is_success() && !value.is_empty());
        self.running = hasher.zip(stated.map(String::from));
        self.unchecked = head.is_success() && self.running.is_none();
        Ok(if self.running.is_some() { Take::Deliver } else { Take::Discard })
    }

    fn body(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.running.iter_mut().for_each(|(hasher, _)| hasher.update(bytes));
        Ok(())
    }

    fn end(&mut self) -> Result<(), Failure> {
        match self.running.take().map(|(hasher, stated)| (hasher.hex(), stated)) {
            Some((got, stated)) if !got.eq_ignore_ascii_case(&stated) => Err(Failure::new(
                FailureKind::WrongData,
                format!("its checksum is {got}, and the store says {stated:.128}"),
            )),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_kind_gives_its_published_value() {
        for (kind, input, start) in [
            ("xxhash", "", "ef46db3751d8e999"),
            ("xxhash2", "abc", "44bc2cf5ad770999"),
            ("md5", "abc", "900150983cd24fb0"),
            ("crc32c", "123456789", "e3069283"),
            ("sha256", "abc", "ba7816bf8f01cfea"),
            ("sha512", "abc", "ddaf35a193617aba"),
        ] {
            let headers = kind.parse::<Checksum>().unwrap().headers(&input).await;
            assert_eq!(headers[0].value(), kind);
            assert!(headers[1].value().starts_with(start), "{kind}: {}", headers[1].value());
        }
    }
}
