//! The command that starts an agent. ssh hands its arguments to a shell and `kubectl exec` does
//! not, so only words that mean the same to both are ever put there.

use std::process::Stdio;

use tokio::process::Command;

use super::{Fleet, wire::MARKER};
use crate::Error;

impl Fleet {
    /// Refuses a host, path or launcher that cannot be run safely.
    pub fn check(&self) -> Result<(), Error> {
        let is_word = |word: &str, marks: &str| {
            !word.is_empty()
                && !word.starts_with('-')
                && word.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        if !(1..=10_000).contains(&self.clients.len()) {
            return Err(Error::invalid("a fleet has from 1 to 10,000 clients"));
        }
        if let Some(host) = self.clients.iter().find(|host| !is_word(host, "-_.@:/")) {
            return Err(Error::invalid(format!(
                "{host:?} is not a client's name: use letters, digits and -_.@:/, and no - at the start"
            )));
        }
        if let Some(path) = self.remote_path.as_ref().filter(|path| !is_word(path, "-_./+~@")) {
            return Err(Error::invalid(format!(
                "the remote path {path:?} may hold only letters, digits and -_./+~@"
            )));
        }
        self.launcher_words().map(drop)
    }

    fn launcher_words(&self) -> Result<Vec<String>, Error> {
        let words = shlex::split(&self.launcher)
            .filter(|words| words.iter().skip(1).any(|word| word.contains("{}")));
        words.ok_or_else(|| Error::invalid("a launcher is a command with {} for the host among its arguments, such as 'ssh {}'"))
    }

    pub(super) fn command(&self, host: &str) -> Result<Command, Error> {
        let words = self.launcher_words()?;
        let mut command = Command::new(&words[0]);
        command.args(words[1..].iter().map(|word| word.replace("{}", host)));
        match self.deploy {
            Some(_) => command.arg("sh"),
            None => command.args([self.remote_path.as_deref().unwrap_or("objload"), "agent"]),
        };
        // In a group of its own, Ctrl-C does not kill it before it has brought the results. It
        // cannot prompt from there, so ssh is told to fail instead.
        command.process_group(0).env("SSH_ASKPASS_REQUIRE", "force");
        if std::env::var_os("SSH_ASKPASS").is_none() {
            command.env("SSH_ASKPASS", "false");
        }
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        Ok(command)
    }

    /// One line for `sh`, which takes a binary of `size` bytes from its input and runs it.
    pub(super) fn deploy_script(&self, size: usize) -> String {
        let (temporary, finish) = match &self.remote_path {
            Some(path) => {
                let path = if path.contains('/') { path.clone() } else { format!("./{path}") };
                (
                    format!("{path}.XXXXXX"),
                    format!(r#"[ ! -d {path} ] && mv "$f" {path} && {path}"#),
                )
            }
            None => (r#""${TMPDIR:-/tmp}/objload.XXXXXX""#.into(), r#""$f""#.into()),
        };
        format!(
            r#"f=$(mktemp {temporary}) && trap 'rm -f "$f"' EXIT HUP TERM PIPE && echo '{MARKER}"send_binary"' && head -c {size} >"$f" && [ $(wc -c <"$f") = {size} ] && chmod 755 "$f" && {finish} agent; exit"#
        ) + "\n"
    }
}
