use std::sync::{Arc, Mutex};

use rand::{Rng, RngExt};

use super::lock;

/// Past this many, a new object takes the place of an old one, so that memory stays flat.
const REMEMBERED: usize = 100_000;

pub(super) struct Object {
    pub key: String,
    pub size: u64,
}

/// Objects whose write the store confirmed, and that may therefore be read or deleted.
#[derive(Default)]
pub(super) struct Written(Mutex<Vec<Arc<Object>>>);

impl Written {
    pub(super) fn add(&self, object: Object, number: u64) {
        let mut objects = lock(&self.0);
        match objects.len() {
            REMEMBERED => objects[number as usize % REMEMBERED] = object.into(),
            _ => objects.push(object.into()),
        }
    }

    /// One at random; or `None`, as often as one of `others` objects would be picked instead.
    pub(super) fn pick(&self, others: usize, rng: &mut impl Rng) -> Option<Arc<Object>> {
        let objects = lock(&self.0);
        objects.get(rng.random_range(0..(objects.len() + others).max(1))).cloned()
    }

    /// Removes one that nobody is reading: a 404 of our own making would be blamed on the store.
    pub(super) fn take(&self, rng: &mut impl Rng) -> Option<Arc<Object>> {
        let mut objects = lock(&self.0);
        let first = rng.random_range(0..objects.len().max(1));
        let index = (first..objects.len())
            .chain(0..first)
            .find(|&index| Arc::strong_count(&objects[index]) == 1)?;
        Some(objects.swap_remove(index))
    }
}
