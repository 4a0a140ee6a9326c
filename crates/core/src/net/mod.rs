//! Sockets: addresses, connections, TLS and the pool.

pub(crate) mod alarm;
pub(crate) mod host;
#[allow(unsafe_code)]
pub(crate) mod kernel;
pub(crate) mod mark;
pub(crate) mod pool;
pub(crate) mod resolve;
pub(crate) mod stream;
pub(crate) mod tls;
