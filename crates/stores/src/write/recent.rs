use std::sync::Arc;

use rand::{Rng, RngExt};

use crate::per_thread::PerThread;

/// Past this many, a new object takes the place of an old one, so that memory stays flat.
const REMEMBERED: usize = 100_000;
/// However many threads there are, each must be able to fill the largest batch of deletes.
const MIN_FOR_A_THREAD: usize = 2000;

/// An object that a run wrote.
#[derive(Debug)]
pub struct WrittenObject {
    /// Its key.
    pub key: String,
    /// Its size.
    pub size: u64,
}

/// Objects whose write the store confirmed, and that may therefore be read or deleted.
/// The last 100,000 or so are kept. A thread sees only those that it added, so threads share no lock.
#[derive(Debug, Default)]
pub struct RecentWrites(PerThread<Vec<Arc<WrittenObject>>>);

impl RecentWrites {
    /// Remembers an object. The turn's `number` chooses the one to forget if there are too many.
    pub fn add(&self, object: WrittenObject, number: u64) {
        let mut objects = self.0.local();
        let count = objects.len();
        if count < (REMEMBERED / self.0.threads()).max(MIN_FOR_A_THREAD) {
            objects.push(object.into());
        } else {
            objects[number as usize % count] = object.into();
        }
    }

    /// Picks at random among these objects and so many `others`, and returns `None` for one of the
    /// others. Hold the result while it is read, so that [`take`](Self::take) leaves it alone.
    pub fn pick(&self, others: usize, rng: &mut impl Rng) -> Option<Arc<WrittenObject>> {
        let objects = self.0.local();
        // This thread's objects stand for those of all threads.
        let threads = self.0.threads();
        let place = rng.random_range(0..(objects.len() * threads + others).max(1));
        objects.get(place / threads).cloned()
    }

    /// Removes `count` objects that nobody is reading, or none if there are not so many. A 404 of
    /// our own making would be blamed on the store.
    pub fn take(&self, count: usize, rng: &mut impl Rng) -> Option<Vec<Arc<WrittenObject>>> {
        let mut objects = self.0.local();
        if objects.len() < count {
            return None;
        }
        let mut taken = Vec::with_capacity(count);
        while taken.len() < count {
            let first = rng.random_range(0..objects.len());
            let mut places = (first..objects.len()).chain(0..first);
            let Some(idle) = places.find(|&place| Arc::strong_count(&objects[place]) == 1) else {
                objects.append(&mut taken);
                return None;
            };
            taken.push(objects.swap_remove(idle));
        }
        Some(taken)
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::Barrier, thread};

    use objload_core::seeded;

    use super::*;

    fn add(recent: &RecentWrites, count: u64) {
        for number in 0..count {
            recent.add(WrittenObject { key: number.to_string(), size: 0 }, number);
        }
    }

    #[test]
    fn a_batch_is_whole_and_spares_what_is_being_read() {
        let recent = RecentWrites::default();
        let rng = &mut seeded(1, 1);
        add(&recent, 10);
        let being_read = recent.pick(0, rng).unwrap();
        assert!(recent.take(11, rng).is_none() && recent.take(10, rng).is_none());
        let taken = recent.take(9, rng).unwrap();
        assert!(taken.len() == 9 && taken.iter().all(|object| object.key != being_read.key));
    }

    #[test]
    fn new_objects_get_their_share_of_reads_however_many_threads_wrote_them() {
        let recent = RecentWrites::default();
        let all_have_written = Barrier::new(16);
        thread::scope(|scope| {
            for _ in 0..16 {
                scope.spawn(|| {
                    add(&recent, 100);
                    all_have_written.wait();
                    let rng = &mut seeded(1, 1);
                    let picked = (0..2000).filter_map(|_| recent.pick(1600, rng)).count();
                    assert!((900..1100).contains(&picked), "{picked}");
                });
            }
        });
    }
}
