use serde::{Deserialize, Serialize};

use crate::Error;

const MIB: u64 = 1 << 20;
pub(crate) const MAX_PARTS: u64 = 10_000;

/// Which operations make up a load. What the shares leave of 100% is reads.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mix {
    /// The percentage of writes.
    pub put: f64,
    /// The percentage of HEADs.
    pub head: f64,
    /// The percentage of deletes. They take only objects that this run wrote.
    pub delete: f64,
    /// The smallest and the largest object to write.
    pub size: (u64, u64),
    /// Stop before writing more than this, over all shares.
    pub total_size: Option<u64>,
    /// Larger objects are written in parts.
    pub multipart_threshold: u64,
    /// The size of a part. It grows if there would be more than 10,000.
    pub part_size: u64,
    /// Parts of one object under way at once.
    pub part_concurrency: usize,
    /// Check that what is read is what objload writes for that key and offset.
    pub verify: bool,
    /// Afterwards, remove what this run wrote.
    pub cleanup: bool,
}

impl Default for Mix {
    fn default() -> Self {
        Self {
            put: 0.0,
            head: 0.0,
            delete: 0.0,
            size: (MIB, MIB),
            total_size: None,
            multipart_threshold: 64 * MIB,
            part_size: 16 * MIB,
            part_concurrency: 4,
            verify: false,
            cleanup: false,
        }
    }
}

impl Mix {
    pub(crate) fn writes(&self) -> bool {
        self.put > 0.0
    }

    pub(crate) fn reads(&self) -> bool {
        self.put + self.delete < 100.0
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let shares = [self.put, self.head, self.delete];
        let fault = if !shares.iter().all(|share| *share >= 0.0)
            || shares.iter().sum::<f64>() > 100.0
        {
            "--put, --head and --delete are percentages that add up to 100 at most"
        } else if self.delete > self.put {
            "--delete takes only objects that this run wrote, so --put must be at least as large"
        } else if self.size.0 > self.size.1 || self.size.1 > 5 << 40 {
            "--size is MIN or MIN..MAX, the smaller first, up to 5 TiB"
        } else if self.total_size.is_some_and(|total| !(1..=total).contains(&self.size.1)) {
            "--total-size must have room for one object of the largest --size, and that must be above 0"
        } else if !(5 * MIB..=5 << 30).contains(&self.part_size)
            || !(1..=1000).contains(&self.part_concurrency)
        {
            "a part is from 5 MiB to 5 GiB, with 1 to 1,000 under way at once"
        } else if self.verify && shares.iter().sum::<f64>() >= 100.0 {
            "--verify checks reads, and this mix has none; any later run can verify what this one writes"
        } else {
            return Ok(());
        };
        Err(Error::invalid(fault))
    }
}
