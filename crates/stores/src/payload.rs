//! The content of an object follows from its key and the offset. This is a saved format: later
//! versions must verify what this one wrote.
//!
//! The first 16 bytes are the key's hash and a signature. The rest is one pool of random bytes,
//! read round and round, each lap from a start that follows from the key and the lap's number.

use std::{fs::File, os::fd::AsFd, sync::LazyLock};

use objload_core::{Piece, Upload};
use twox_hash::XxHash64;

const POOL_SIZE: u64 = 32 << 20;
const SIGNATURE: &[u8; 8] = b"objload1";

static POOL: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut pool = vec![0; POOL_SIZE as usize];
    for (word, number) in pool.as_chunks_mut().0.iter_mut().zip(0u64..) {
        *word = XxHash64::oneshot(0, &number.to_le_bytes()).to_le_bytes();
    }
    pool
});

/// The pool again, as a file that the kernel can send from without a copy.
static POOL_FILE: LazyLock<Option<File>> = LazyLock::new(|| {
    #[cfg(target_os = "linux")]
    if let Ok(file) = rustix::fs::memfd_create("objload-payload", rustix::fs::MemfdFlags::CLOEXEC) {
        let mut file = File::from(file);
        return std::io::Write::write_all(&mut file, &POOL).ok().map(|()| file);
    }
    None
});

/// Builds the pool, so that this is not done in the window.
pub(crate) fn prepare(for_sending: bool) {
    LazyLock::force(&POOL);
    if for_sending {
        LazyLock::force(&POOL_FILE);
    }
}

pub(crate) struct Content {
    seed: u64,
    stamp: [u8; 16],
}

impl Content {
    pub(crate) fn of(key: &str) -> Self {
        let (seed, mut stamp) = (XxHash64::oneshot(0, key.as_bytes()), [0; 16]);
        stamp[..8].copy_from_slice(&seed.to_le_bytes());
        stamp[8..].copy_from_slice(SIGNATURE);
        Self { seed, stamp }
    }

    /// Whether `bytes` begin as the content of some key does.
    pub(crate) fn is_a_start(bytes: &[u8]) -> bool {
        bytes.get(8..16) == Some(SIGNATURE)
    }

    /// From 1 to `most` bytes at `offset`, and their place in the pool if they are from there.
    pub(crate) fn at(&self, offset: u64, most: u64) -> (&[u8], Option<u64>) {
        if offset < 16 {
            return (&self.stamp[offset as usize..(offset + most).min(16) as usize], None);
        }
        let place = (self.lap_start(offset) + offset % POOL_SIZE) % POOL_SIZE;
        let count = most.min(POOL_SIZE - place).min(POOL_SIZE - offset % POOL_SIZE);
        (&POOL[place as usize..(place + count) as usize], Some(place))
    }

    /// The same, to be sent.
    pub(crate) fn piece(&self, offset: u64, most: u64) -> Piece<'_> {
        let (bytes, place) = self.at(offset, most);
        Piece { bytes, file: POOL_FILE.as_ref().map(AsFd::as_fd).zip(place) }
    }

    /// Where `sample` would belong, in the lap that holds `near`, if it is objload's content at all.
    pub(crate) fn locate(&self, sample: &[u8], near: u64) -> Option<u64> {
        let place = memchr::memmem::find(&POOL, sample)? as u64;
        Some(near - near % POOL_SIZE + (place + POOL_SIZE - self.lap_start(near)) % POOL_SIZE)
    }

    fn lap_start(&self, offset: u64) -> u64 {
        XxHash64::oneshot(self.seed, &(offset / POOL_SIZE).to_le_bytes()) % POOL_SIZE
    }
}

/// An object, or a part of one, to upload.
pub(crate) struct Payload<'a> {
    pub content: &'a Content,
    pub offset: u64,
    pub length: u64,
}

impl Upload for Payload<'_> {
    fn length(&self) -> u64 {
        self.length
    }

    fn piece(&self, offset: u64) -> Piece<'_> {
        self.content.piece(self.offset + offset, self.length - offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_never_changes() {
        let content = Content::of("key");
        let samples = [0, 16, 1 << 40].map(|offset| hex::encode(content.at(offset, 8).0));
        assert_eq!(samples, ["3443e12d56627744", "08ade4838feadf72", "3ba266a95eb9742f"]);
        assert_eq!(
            crate::names::key("a/objload-0123456789abcdef/", 7, 100),
            "a/objload-0123456789abcdef/000000007-100-63c5a98c"
        );
    }
}
