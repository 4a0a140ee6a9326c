//! Where the bytes that a stream reads go.

pub(crate) trait Receiver {
    /// Takes the next bytes.
    fn take(&mut self, bytes: &[u8]);

    /// What is left of a body whose middle may be counted without being decrypted, or else 0.
    fn skimmable(&self) -> u64 {
        0
    }

    /// Counts bytes that were not decrypted. They are always fewer than those that are skimmable.
    fn skim(&mut self, _count: u64) {}
}

impl Receiver for Vec<u8> {
    fn take(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}
