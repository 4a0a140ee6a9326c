//! The binary, run as a user would. Tests that need another program are ignored by default.

mod ais;
mod aisloader;
mod answers;
mod cat;
mod cli;
mod counting;
mod faults;
mod findings;
mod fleet;
mod framing;
mod fuzz;
mod httperf;
mod metrics;
mod namespaces;
mod owners;
mod pace;
mod page;
mod real_nginx;
mod real_stores;
mod redirects;
mod release;
mod s3;
mod support;
