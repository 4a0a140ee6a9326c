use std::{net::IpAddr, path::PathBuf, time::Duration};

use clap::Args;
use objload_core::{Header, Network, Pin, Trust, read_list};

use super::values;
use crate::{exit::Exit, targets::read_file};

#[derive(Args)]
#[command(next_help_heading = "Network")]
pub struct NetworkArgs {
    /// Send this header. @FILE reads them from a file, which keeps secrets out of the process list
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// Fail a request that makes no progress for this long; 0 is never
    #[arg(long, value_name = "TIME", value_parser = values::duration, default_value = "30s")]
    timeout: Duration,
    /// Trust the certificates in this PEM file too
    #[arg(long, value_name = "FILE", conflicts_with = "insecure")]
    ca_cert: Vec<PathBuf>,
    /// The client's certificate, in PEM
    #[arg(long, value_name = "FILE")]
    cert: Option<PathBuf>,
    /// Its key [default: in the certificate's file]
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// Accept any server certificate
    #[arg(long)]
    insecure: bool,
    /// Connect from these addresses, in turn
    #[arg(long, value_name = "ADDR[,ADDR]", value_delimiter = ',')]
    bind: Vec<IpAddr>,
    /// Use these addresses for a name, evenly
    #[arg(long, value_name = "HOST:PORT:ADDR[,ADDR]")]
    resolve: Vec<Pin>,
    /// The longest chain of redirects to follow
    #[arg(long, value_name = "N", default_value_t = 10)]
    max_redirects: u32,
    /// Who gets credentials after a redirect: cluster, none, any, or hosts such as w1,*.example.com
    #[arg(long, value_name = "WHO", default_value = "cluster")]
    trust_redirects: Trust,
}

fn header_file(path: &str) -> Result<Vec<Header>, Exit> {
    let mut room = 0..256;
    let header = |line: &str| match room.next() {
        Some(_) => line.parse::<Header>().map_err(|error| error.to_string()),
        None => Err("a file may have 256 headers at most".into()),
    };
    read_file(path.as_ref(), |input| read_list(input, header))
}

impl NetworkArgs {
    pub fn network(&self) -> Result<Network, Exit> {
        let mut network = Network::default();
        // Parsed here, since clap would print a bad header with its value.
        for header in &self.headers {
            match header.strip_prefix('@') {
                Some(path) => network.headers.extend(header_file(path)?),
                None => network
                    .headers
                    .push(header.parse().map_err(|error| Exit::usage(error).about("-H"))?),
            }
        }
        if network.headers.iter().any(|header| header.is("range")) {
            return Err(Exit::usage(
                "ask for a range with --range OFFSET:LENGTH, so that the replies are checked",
            ));
        }
        network.timeout = Some(self.timeout).filter(|timeout| !timeout.is_zero());
        network.ca_certs = self.ca_cert.clone();
        (network.cert, network.key, network.insecure) =
            (self.cert.clone(), self.key.clone(), self.insecure);
        (network.bind, network.resolve) = (self.bind.clone(), self.resolve.clone());
        (network.max_redirects, network.trust) = (self.max_redirects, self.trust_redirects.clone());
        Ok(network)
    }
}
