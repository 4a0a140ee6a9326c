//! HTTP/1.1 without I/O: what to send, how replies are framed, and where redirects lead.

mod framing;
mod head;
mod header;
mod range;
mod redirect;
mod request;

pub use framing::{Event, Framer};
pub use head::Head;
pub use header::Header;
pub use range::{ByteRange, ContentRange};
pub use redirect::Trust;
pub use request::{Dialect, Hop, Piece, Request, Upload};

pub(crate) use redirect::{Clearance, MAX_REDIRECT_BODY};

/// Digits only: `str::parse` would also take a sign.
fn decimal(text: &[u8]) -> Option<u64> {
    let digit = |sum: u64, byte: &u8| {
        sum.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?.into())
    };
    text.iter().try_fold(0, digit).filter(|_| !text.is_empty())
}
