//! This machine, as reqsign's credential providers see it.

use std::time::Duration;

use aws_lc_rs::{digest, hmac};
use bytes::Bytes;
use objload_core::{Collect, Control, Header, Network, Request, Url, with_client};
use reqsign_core::{
    CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, Result, StaticEnv,
    crypto::CryptoProvider,
};

pub(crate) fn context(network: &Network, instance_metadata: bool) -> Context {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        name.into_string().ok().zip(value.into_string().ok())
    };
    let mut envs: std::collections::HashMap<_, _> =
        std::env::vars_os().filter_map(text).filter(|(_, value)| !value.is_empty()).collect();
    if !instance_metadata {
        envs.insert("AWS_EC2_METADATA_DISABLED".into(), "true".into());
    }
    // The load's own headers and laxness are not for an identity provider.
    let mut plain = Network::default();
    (plain.ca_certs, plain.resolve, plain.timeout) =
        (network.ca_certs.clone(), network.resolve.clone(), Some(Duration::from_secs(5)));
    let env = StaticEnv { home_dir: std::env::home_dir(), envs };
    Context::new()
        .with_env(env)
        .with_file_read(Host)
        .with_command_execute(Host)
        .with_crypto(Host)
        .with_http_send(Http(plain))
}

fn failed(cause: impl ToString) -> Error {
    Error::unexpected(cause.to_string())
}

#[derive(Debug)]
struct Host;

impl FileRead for Host {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        tokio::fs::read(path)
            .await
            .map_err(|error| failed(format!("{path}: {error}")).with_source(error))
    }
}

impl CommandExecute for Host {
    async fn command_execute(&self, program: &str, args: &[&str]) -> Result<CommandOutput> {
        let output = tokio::process::Command::new(program)
            .args(args)
            .stdin(std::process::Stdio::null())
            .output()
            .await
            .map_err(failed)?;
        Ok(CommandOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }
}

impl CryptoProvider for Host {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input).as_ref().try_into().map_err(failed)
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        digest::digest(&digest::SHA256, input).as_ref().try_into().map_err(failed)
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input)
            .as_ref()
            .try_into()
            .map_err(failed)
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input)
            .as_ref()
            .try_into()
            .map_err(failed)
    }
}

#[derive(Debug)]
struct Http(Network);

impl HttpSend for Http {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let (head, body) = request.into_parts();
        let url: Url = head.uri.to_string().parse().map_err(failed)?;
        let headers = head
            .headers
            .iter()
            .filter_map(|(name, value)| Header::new(name.as_str(), value.to_str().ok()?).ok());
        let headers: Vec<_> = headers.collect();
        let reply = with_client(&self.0, &Control::default(), async move |client| {
            let (mut request, mut reply) =
                (Request::new("credentials", head.method.as_str(), &url), Collect::default());
            (request.headers, request.follow) = (&headers, false);
            if !body.is_empty() {
                request.body = Some(&body);
            }
            let outcome = client.call(&request, &mut reply).await;
            match outcome.failure.filter(|_| !outcome.answered) {
                Some(failure) => Err(failed(failure)),
                None => Ok((outcome.status.unwrap_or_default(), reply.body)),
            }
        })
        .await;
        let (status, body) = reply.map_err(failed)??;
        http::Response::builder().status(status).body(body.into()).map_err(failed)
    }
}
