//! Runs a program, and checks what it did.

use std::{
    ffi::OsStr,
    process::{Child, Command, Output, Stdio},
};

use serde_json::Value;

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

pub fn interrupt(child: &Child) {
    rustix::process::kill_process(
        rustix::process::Pid::from_child(child),
        rustix::process::Signal::INT,
    )
    .unwrap();
}
