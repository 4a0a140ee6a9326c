//! Reads requests and makes replies.

use std::io;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{StatusCode, body::Incoming, header::HeaderName};
use percent_encoding::percent_decode_str;

pub(crate) type Request = hyper::Request<Incoming>;
pub(crate) type Reply = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;

pub(crate) fn text(status: StatusCode, body: impl Into<Bytes>) -> Reply {
    let mut reply =
        Reply::new(Full::new(body.into()).map_err(|never| match never {}).boxed_unsync());
    *reply.status_mut() = status;
    reply
}

pub(crate) fn with_header(mut reply: Reply, name: HeaderName, value: String) -> Reply {
    if let Ok(value) = value.try_into() {
        reply.headers_mut().insert(name, value);
    }
    reply
}

/// A value from the query; empty if it is not there.
pub(crate) fn parameter(request: &Request, name: &str) -> String {
    let mut pairs = request.uri().query().unwrap_or_default().split('&');
    decode(pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default())
}

pub(crate) fn has_parameter(request: &Request, name: &str) -> bool {
    let mut pairs = request.uri().query().unwrap_or_default().split('&');
    pairs.any(|pair| pair.split('=').next() == Some(name))
}

pub(crate) fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
