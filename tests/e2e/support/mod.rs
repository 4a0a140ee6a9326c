mod minio;
mod nginx;
mod script;

use std::{
    ffi::OsStr,
    net::UdpSocket,
    ops::Deref,
    process::{Child, Command, Output, Stdio},
};

pub use minio::*;
pub use nginx::*;
use objload_sim::{Cluster, Config};
pub use script::*;
use serde_json::Value;
use tokio::runtime::Runtime;

pub const BINARY: &str = env!("CARGO_BIN_EXE_objload");

/// `program` with the words of `line`, and with none of the user's settings for stores.
pub fn command(program: impl AsRef<OsStr>, line: &str) -> Command {
    let mut command = Command::new(program);
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("AWS_") || name.starts_with("AIS_"))
    {
        command.env_remove(name);
    }
    command.env("HOME", "/nonexistent").env("AWS_EC2_METADATA_DISABLED", "true");
    command
        .args(shlex::split(line).unwrap())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

pub fn objload(line: &str) -> Ran {
    Ran::of(&mut command(BINARY, line))
}

/// The report of a run that must exit 0.
#[track_caller]
pub fn report(line: &str) -> Value {
    objload(&format!("{line} --json")).exits(0).json()
}

/// A run that must exit 0, and its peak resident memory. GNU time stands in between, since a
/// child's peak includes its parent's.
#[track_caller]
pub fn with_memory(line: &str) -> (Ran, u64) {
    let ran = Ran::of(&mut command("/usr/bin/time", &format!("-f %M {BINARY} {line}"))).exits(0);
    let kibibytes: u64 = ran.stderr.lines().last().unwrap().parse().unwrap();
    (ran, kibibytes << 10)
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub bytes: Vec<u8>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        Self::after(command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")))
    }

    pub fn after(child: Child) -> Self {
        let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: status.code(), stdout: text(&stdout), stderr: text(&stderr), bytes: stdout }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stderr: {}\nstdout: {:.2000}", self.stderr, self.stdout);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{text:?} is not in: {}", self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "{text:?} is not in: {}", self.stdout);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}\n{}", self.stdout, self.stderr))
    }
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

#[track_caller]
pub fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    assert!(
        (number(value) / expected - 1.0).abs() <= tolerance,
        "{value} is not within {tolerance} of {expected}"
    );
}

pub fn rows(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// The sum of the four classes of bytes.
pub fn all_bytes(report: &Value) -> u64 {
    report["bytes"].as_object().unwrap().values().map(|class| class.as_u64().unwrap()).sum()
}

pub fn interrupt(child: &Child) {
    rustix::process::kill_process(
        rustix::process::Pid::from_child(child),
        rustix::process::Signal::INT,
    )
    .unwrap();
}

/// A StatsD collector.
pub struct Collector(pub UdpSocket);

impl Collector {
    pub fn new() -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_nonblocking(true).unwrap();
        Self(socket)
    }

    pub fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    /// The names and values that have come.
    pub fn metrics(&self) -> Vec<(String, f64)> {
        let (mut buffer, mut text) = ([0; 1500], String::new());
        while let Ok(length) = self.0.recv(&mut buffer) {
            text.extend([str::from_utf8(&buffer[..length]).unwrap(), "\n"]);
        }
        let metric = |line: &str| {
            let (name, rest) = line.split_once(':').unwrap();
            (name.to_owned(), rest.split_once('|').unwrap().0.parse().unwrap())
        };
        text.lines().filter(|line| !line.is_empty()).map(metric).collect()
    }
}

pub fn sum_of(metrics: &[(String, f64)], ending: &str) -> f64 {
    metrics.iter().filter(|(name, _)| name.ends_with(ending)).map(|(_, value)| value).sum()
}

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
        let (mut config, runtime, site) = (Config::default(), Runtime::new().unwrap(), Site::new());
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
