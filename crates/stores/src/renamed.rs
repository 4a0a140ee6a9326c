//! The earlier names of items that have been renamed.

use objload_core::StoreProtocol;

use crate::{Bucket, Dataset, Location};

impl Dataset {
    /// The earlier name of [`Dataset::for_another_run`].
    #[deprecated(note = "renamed to `for_another_run`")]
    pub fn anew(&self) -> Self {
        self.for_another_run()
    }
}

impl Location {
    /// The earlier name of [`Location::has_store_scheme`].
    #[deprecated(note = "renamed to `has_store_scheme`")]
    pub fn is_meant_by(text: &str) -> bool {
        Self::has_store_scheme(text)
    }
}

impl Bucket {
    /// The earlier name of [`Bucket::protocol`].
    #[deprecated(note = "renamed to `protocol`")]
    pub fn dialect(&self) -> &(dyn StoreProtocol + Send + Sync) {
        self.protocol()
    }
}
