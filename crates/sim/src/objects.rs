//! The cluster's objects. Those that it starts with take no memory.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::LazyLock,
};

use bytes::Bytes;

/// The bucket that holds the cluster's own objects.
pub const BUCKET: &str = "data";

/// Generated content repeats after this many bytes.
/// It is a prime, so that a range shifted by any round number holds other bytes.
const PERIOD: u64 = 1_000_003;

static PATTERN: LazyLock<Bytes> = LazyLock::new(|| {
    (0..PERIOD).step_by(8).flat_map(|word| hash(word).to_le_bytes()).take(PERIOD as usize).collect()
});

pub(crate) fn hash(value: impl std::hash::Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

pub(crate) fn key(index: u64) -> String {
    format!("shard-{index:07}")
}

pub(crate) fn index(key: &str) -> Option<u64> {
    key.strip_prefix("shard-").filter(|digits| digits.len() == 7)?.parse().ok()
}

#[derive(Clone)]
pub(crate) enum Object {
    Generated { seed: u64, size: u64 },
    Stored(Bytes),
}

impl Object {
    pub(crate) fn generated(key: &str, size: u64) -> Self {
        Self::Generated { seed: hash(key) % PERIOD, size }
    }

    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::Generated { size, .. } => *size,
            Self::Stored(bytes) => bytes.len() as u64,
        }
    }

    /// Up to `limit` bytes from `offset` on.
    pub(crate) fn slice(&self, offset: u64, limit: u64) -> Bytes {
        let (bytes, from) = match self {
            Self::Generated { seed, .. } => (&*PATTERN, (seed + offset) % PERIOD),
            Self::Stored(bytes) => (bytes, offset),
        };
        bytes.slice(from as usize..(from + limit).min(bytes.len() as u64) as usize)
    }
}

/// The content of the cluster's own object `key`, if it has `size` bytes.
pub fn content(key: &str, size: u64) -> impl Iterator<Item = Bytes> + use<> {
    let object = Object::generated(key, size);
    let mut offset = 0;
    std::iter::from_fn(move || {
        let piece = object.slice(offset, size - offset);
        offset += piece.len() as u64;
        Some(piece).filter(|piece| !piece.is_empty())
    })
}

/// What has been written, by bucket and key.
#[derive(Default)]
pub(crate) struct Stored {
    pub objects: BTreeMap<(String, String), Bytes>,
    /// The parts of each open upload by their numbers, under its key and its id.
    pub uploads: BTreeMap<(String, String), BTreeMap<u32, Bytes>>,
    pub uploads_opened: u64,
    /// The size of all objects and parts.
    pub bytes: usize,
}

impl Stored {
    /// Adds or replaces a part, or returns `None` if the upload is not open.
    pub(crate) fn add_part(
        &mut self,
        upload: &(String, String),
        number: u32,
        part: Bytes,
    ) -> Option<()> {
        let parts = self.uploads.get_mut(upload)?;
        self.bytes += part.len();
        self.bytes -= parts.insert(number, part).map_or(0, |old| old.len());
        Some(())
    }

    /// Removes an open upload, and returns its parts in order.
    pub(crate) fn close_upload(&mut self, upload: &(String, String)) -> Option<Vec<Bytes>> {
        let parts = Vec::from_iter(self.uploads.remove(upload)?.into_values());
        self.bytes -= parts.iter().map(Bytes::len).sum::<usize>();
        Some(parts)
    }

    /// Replaces an object, or deletes it if there is no `content`.
    pub(crate) fn set(&mut self, name: (String, String), content: Option<Bytes>) {
        self.bytes -= self.objects.remove(&name).map_or(0, |old| old.len());
        if let Some(content) = content {
            self.bytes += content.len();
            self.objects.insert(name, content);
        }
    }
}
