//! Numbers in headers.

/// Reads a number that has only digits. `str::parse` would also take a sign.
pub(super) fn decimal(text: &[u8]) -> Option<u64> {
    let digit = |sum: u64, byte: &u8| {
        sum.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?.into())
    };
    text.iter().try_fold(0, digit).filter(|_| !text.is_empty())
}
