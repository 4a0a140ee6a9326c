//! The ciphers, each from the library that uses this processor's widest instructions.
//!
//! AWS-LC has AES-GCM for 128-bit and 512-bit registers. Some processors, such as AMD's Zen 3 and
//! Intel's efficiency cores, stop at 256 bits, and only ring has code for those.

use ::ring::aead as ring;
use aws_lc_rs::aead as aws_lc;

pub(super) const TAG: usize = 16;
pub(super) const NONCE: usize = 12;

#[derive(Debug, Clone, Copy)]
pub(super) enum Algorithm {
    Aes128Gcm,
    Aes256Gcm,
    ChaCha20Poly1305,
}

pub(super) enum Cipher {
    AwsLc(aws_lc::LessSafeKey),
    Ring(Box<ring::LessSafeKey>),
}

impl Cipher {
    pub(super) fn new(algorithm: Algorithm, key: &[u8]) -> Option<Self> {
        if widest_aes_is_256_bits() {
            Self::of_ring(algorithm, key)
        } else {
            Self::of_aws_lc(algorithm, key)
        }
    }

    fn of_aws_lc(algorithm: Algorithm, key: &[u8]) -> Option<Self> {
        let algorithm = match algorithm {
            Algorithm::Aes128Gcm => &aws_lc::AES_128_GCM,
            Algorithm::Aes256Gcm => &aws_lc::AES_256_GCM,
            Algorithm::ChaCha20Poly1305 => &aws_lc::CHACHA20_POLY1305,
        };
        let key = aws_lc::UnboundKey::new(algorithm, key).ok()?;
        Some(Self::AwsLc(aws_lc::LessSafeKey::new(key)))
    }

    fn of_ring(algorithm: Algorithm, key: &[u8]) -> Option<Self> {
        let algorithm = match algorithm {
            Algorithm::Aes128Gcm => &ring::AES_128_GCM,
            Algorithm::Aes256Gcm => &ring::AES_256_GCM,
            Algorithm::ChaCha20Poly1305 => &ring::CHACHA20_POLY1305,
        };
        let key = ring::UnboundKey::new(algorithm, key).ok()?;
        Some(Self::Ring(ring::LessSafeKey::new(key).into()))
    }

    /// Decrypts `text` where it lies, and returns it if it is authentic.
    pub(super) fn open<'a>(
        &self,
        nonce: [u8; NONCE],
        aad: &[u8],
        text: &'a mut [u8],
        tag: [u8; TAG],
    ) -> Option<&'a mut [u8]> {
        match self {
            Self::AwsLc(key) => {
                let nonce = aws_lc::Nonce::assume_unique_for_key(nonce);
                key.open_in_place_separate_tag(nonce, aws_lc::Aad::from(aad), &tag, text).ok()
            }
            Self::Ring(key) => {
                let nonce = ring::Nonce::assume_unique_for_key(nonce);
                let aad = ring::Aad::from(aad);
                key.open_in_place_separate_tag(nonce, aad, tag.into(), text, 0..).ok()
            }
        }
    }

    /// Encrypts `content` and then `suffix` into `output`, which is as long as both and a tag.
    pub(super) fn seal(
        &self,
        nonce: [u8; NONCE],
        aad: &[u8],
        content: &[u8],
        suffix: &[u8],
        output: &mut [u8],
    ) -> Option<()> {
        match self {
            Self::AwsLc(key) => {
                let nonce = aws_lc::Nonce::assume_unique_for_key(nonce);
                let aad = aws_lc::Aad::from(aad);
                let (text, end) = output.split_at_mut(content.len());
                key.seal_out_of_place_scatter(nonce, aad, content, text, suffix, end).ok()
            }
            Self::Ring(key) => {
                let nonce = ring::Nonce::assume_unique_for_key(nonce);
                let (text, end) = output.split_at_mut(content.len() + suffix.len());
                text[..content.len()].copy_from_slice(content);
                text[content.len()..].copy_from_slice(suffix);
                let tag = key.seal_in_place_separate_tag(nonce, ring::Aad::from(aad), text).ok()?;
                end.copy_from_slice(tag.as_ref());
                Some(())
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
fn widest_aes_is_256_bits() -> bool {
    is_x86_feature_detected!("vaes") && !is_x86_feature_detected!("avx512f")
}

#[cfg(not(target_arch = "x86_64"))]
fn widest_aes_is_256_bits() -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::{Algorithm::*, *};

    /// The other tests reach only the library that this processor is given.
    #[test]
    fn each_library_opens_what_the_other_sealed() {
        for (algorithm, key_length) in [(Aes128Gcm, 16), (Aes256Gcm, 32), (ChaCha20Poly1305, 32)] {
            let key = vec![1; key_length];
            let aws_lc = Cipher::of_aws_lc(algorithm, &key).unwrap();
            let ring = Cipher::of_ring(algorithm, &key).unwrap();
            for (sealer, opener) in [(&aws_lc, &ring), (&ring, &aws_lc)] {
                for (content, suffix) in
                    [(&[7; 16_384][..], &[23][..]), (&[7; 33], &[]), (&[], &[23])]
                {
                    let mut sealed = vec![0; content.len() + suffix.len() + TAG];
                    sealer.seal([2; NONCE], b"header", content, suffix, &mut sealed).unwrap();
                    let (text, &mut tag) = sealed.split_last_chunk_mut().unwrap();
                    assert!(opener.open([2; NONCE], b"other", &mut text.to_vec(), tag).is_none());
                    let opened = opener.open([2; NONCE], b"header", text, tag).unwrap();
                    assert!(*opened == [content, suffix].concat(), "{algorithm:?}");
                }
            }
        }
    }
}
