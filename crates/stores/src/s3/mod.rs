//! S3, and the stores that copy its API.

mod address;
mod config;
mod credentials;
mod delete;
mod host;
mod list;
mod multipart;
mod open;
mod refusal;
mod settings;
mod sign;
mod sources;
mod store;
mod sts;
mod xml;

pub(crate) use address::root;
pub(crate) use credentials::Credentials;
pub(crate) use open::{check_options, configure, probe};
pub(crate) use store::S3;
