//! The ways in which aisloader's load differs from objload's own.

use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use crate::Error;

const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// Has a [`Dataset`](crate::Dataset) name and limit its writes as aisloader does. They go over
/// whatever has those names, and only [`Dataset::wipe`](crate::Dataset::wipe) removes them.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Loader {
    /// What each name begins with.
    pub prefix: String,
    /// Spread the names over this many folders; 0 is none.
    pub shards: u64,
    /// Count the names up, with this id in them. Without one they are 32 random letters.
    pub id: Option<LoaderId>,
    /// Stop after this many writes.
    pub max_puts: Option<u64>,
    /// Stop when this many bytes have been written, or more.
    pub max_bytes: Option<u64>,
    /// Write tar archives.
    pub tar: bool,
    /// Do not list the bucket.
    pub skip_list: bool,
    /// Remember the names that are written, since the dataset will be wiped.
    pub will_wipe: bool,
    /// Read the gateway's configuration, and no object.
    pub get_config: bool,
    /// Time the phases of each request, for [`Live::trace`](objload_core::Live::trace).
    pub trace: bool,
}

/// What tells one loader's names from another's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoaderId {
    value: u64,
    /// How many low bits of a name it takes.
    bits: u32,
}

impl LoaderId {
    /// From aisloader's `-loaderid`, `-loadernum` and `-loaderidhashlen`; 0 is not given.
    pub fn new(id: &str, loaders: u64, hash_bits: u32) -> Result<Self, Error> {
        let fault = match (id.parse(), loaders, hash_bits) {
            _ if id.is_empty() => "-loaderid may not be empty",
            (_, 1.., 1..) => "give -loadernum or -loaderidhashlen, not both",
            (_, _, 64..) => "-loaderidhashlen is from 1 to 63",
            (_, _, 1..) => {
                let bits = hash_bits.next_multiple_of(4);
                let value =
                    XxHash64::oneshot(1_103_515_245, id.as_bytes()) & u64::MAX >> (64 - bits);
                return Ok(Self { value, bits });
            }
            (Err(_), ..) => "-loaderid must be a number, unless -loaderidhashlen is given",
            (Ok(value), 0, _) => return Ok(Self { value, bits: 0 }),
            (Ok(value), ..) if value < loaders => {
                let bits = ((loaders - 1).max(1).ilog2() + 1).next_multiple_of(4);
                return Ok(Self { value, bits });
            }
            _ => "-loaderid must be less than -loadernum",
        };
        Err(Error::invalid(fault))
    }

    /// The number that it comes to.
    pub fn value(self) -> u64 {
        self.value
    }
}

impl Loader {
    /// The name of write `number`, from 0.
    pub(crate) fn name(&self, number: u64, rng: &mut impl Rng) -> String {
        let shard = (number + 1).checked_rem(self.shards).map(|shard| format!("{shard:05x}/"));
        let leaf = match self.id {
            Some(id) => format!("{:x}", u128::from(number) << id.bits | u128::from(id.value)),
            None => {
                (0..32).map(|_| char::from(LETTERS[rng.random_range(0..LETTERS.len())])).collect()
            }
        };
        format!("{}{}{leaf}", self.prefix, shard.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_aisloaders() {
        let names = |id, loaders, hash_bits, shards| {
            let id = Some(LoaderId::new(id, loaders, hash_bits).unwrap());
            let loader = Loader { id, shards, ..Loader::default() };
            [0, 1, 1999].map(|number| loader.name(number, &mut rand::rng()))
        };
        assert_eq!(names("11", 20, 0, 0), ["b", "10b", "7cf0b"]);
        assert_eq!(names("loaderstring", 0, 8, 0), ["db", "1db", "7cfdb"]);
        assert_eq!(names("0", 1, 0, 16), ["00001/0", "00002/10", "00000/7cf0"]);
        assert!(LoaderId::new("16", 16, 0).is_err());
    }
}
