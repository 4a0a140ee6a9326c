//! Which worker owns each key.

mod addresses;
mod file;
mod map;
mod probe;

pub use file::OwnerFile;
pub use map::OwnerMap;
