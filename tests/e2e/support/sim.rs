//! The simulator, on a runtime of its own.

use std::ops::Deref;

use objload_sim::{Cluster, Config};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::nginx::Site;

/// The simulator, with its URLs in a file.
pub struct Sim {
    cluster: Cluster,
    runtime: Runtime,
    pub site: Site,
    /// `--urls FILE`.
    pub urls: String,
}

impl Sim {
    pub fn start(configure: impl FnOnce(&mut Config)) -> Self {
        let mut config = Config::default();
        let runtime = Runtime::new().unwrap();
        let site = Site::new();
        config.size = 10_000;
        configure(&mut config);
        let cluster = runtime.block_on(Cluster::start(config)).unwrap();
        let urls = format!("--urls {}", site.write("urls.txt", cluster.urls().join("\n")));
        Self { cluster, runtime, site, urls }
    }

    /// `--endpoint URL`.
    pub fn endpoint(&self) -> String {
        format!("--endpoint http://{}", self.addresses()[0])
    }

    /// The bodies of the management requests whose line or body holds `text`.
    pub fn asked(&self, text: &str) -> Vec<Value> {
        let log = self.runtime.block_on(self.management_log()).into_iter();
        log.filter(|(line, body)| format!("{line} {body}").contains(text)).map(|it| it.1).collect()
    }
}

impl Deref for Sim {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}
