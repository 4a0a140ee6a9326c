//! The kinds of checksum, and how each is computed.

use std::{hash::Hasher as _, str::FromStr};

use aws_lc_rs::digest;
use md5::Digest;
use objload_core::Upload;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use crate::Error;

/// Hashing lets the thread's other requests go on after this much.
const SLICE: usize = 512 * 1024;
/// The room for a body that makes its bytes as they are needed.
const BUFFER_SIZE: u64 = 16 * 1024;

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
    pub(crate) fn hasher(self) -> Option<Hasher> {
        Some(match self {
            Self::None => return None,
            Self::Xxhash | Self::Xxhash2 => Hasher::Xxhash(XxHash64::with_seed(0)),
            Self::Md5 => Hasher::Md5(md5::Md5::new()),
            Self::Crc32c => Hasher::Crc32c(0),
            Self::Sha256 => Hasher::Sha(digest::Context::new(&digest::SHA256)),
            Self::Sha512 => Hasher::Sha(digest::Context::new(&digest::SHA512)),
        })
    }

    /// Computes this checksum of `body`. [`Checksum::None`] gives `None`.
    pub async fn digest(self, body: &dyn Upload) -> Option<Vec<u8>> {
        let mut hasher = self.hasher()?;
        let mut buffer = vec![0; body.length().min(BUFFER_SIZE) as usize];
        let mut offset = 0;
        let mut since_yield = 0;
        while offset < body.length() {
            if since_yield >= SLICE {
                tokio::task::yield_now().await;
                since_yield = 0;
            }
            let bytes = body.piece_with(offset, &mut buffer).bytes;
            let bytes = &bytes[..bytes.len().min(SLICE)];
            hasher.update(bytes);
            offset += bytes.len() as u64;
            since_yield += bytes.len();
        }
        Some(hasher.finish())
    }
}

pub(crate) enum Hasher {
    Xxhash(XxHash64),
    Md5(md5::Md5),
    Crc32c(u32),
    Sha(digest::Context),
}

impl Hasher {
    pub(crate) fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Xxhash(state) => state.write(bytes),
            Self::Md5(state) => state.update(bytes),
            Self::Crc32c(state) => *state = crc32c::crc32c_append(*state, bytes),
            Self::Sha(state) => state.update(bytes),
        }
    }

    pub(crate) fn finish(self) -> Vec<u8> {
        match self {
            Self::Xxhash(state) => state.finish().to_be_bytes().to_vec(),
            Self::Md5(state) => state.finalize().to_vec(),
            Self::Crc32c(state) => state.to_be_bytes().to_vec(),
            Self::Sha(state) => state.finish().as_ref().to_vec(),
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
            let digest =
                hex::encode(kind.parse::<Checksum>().unwrap().digest(&input).await.unwrap());
            assert!(digest.starts_with(start), "{kind}: {digest}");
        }
    }
}
