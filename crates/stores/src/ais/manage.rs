//! What is asked of an AIStore bucket as a whole.

use std::time::{Duration, Instant};

use objload_core::{Client, Collect, Control, FailureKind, Progress, Url};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Checksum, api};
use crate::{Bucket, Error, Keys, bucket::Page};

/// Flags of a listing, and of its entries.
const CACHED_ONLY: u64 = 1;
const NAMES_AND_SIZES: u64 = 32;
const STATUS: u64 = 31;
const DIRECTORY: u64 = 256;

const JOB_PATIENCE: Duration = Duration::from_secs(600);

#[derive(Deserialize)]
struct Listing {
    uuid: String,
    #[serde(default)]
    continuation_token: String,
    entries: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    /// In decimal, and absent if 0.
    size: Option<String>,
    #[serde(default)]
    flags: u64,
}

fn not_aistore(cause: impl std::fmt::Display) -> Error {
    Error::BadReply(format!("the reply is not AIStore's ({cause}); check the gateway's address"))
}

fn is_status<T>(result: &Result<T, Error>, status: u16) -> bool {
    matches!(result, Err(Error::Refused { failure, .. }) if failure.kind == FailureKind::Status(status))
}

impl Bucket {
    pub(crate) async fn send_json(
        &self,
        client: &mut Client,
        method: &str,
        url: &Url,
        body: &Value,
    ) -> Result<Collect, Error> {
        self.manage(client, method, url, Some(&body.to_string())).await
    }

    fn own_url(&self) -> Result<Url, Error> {
        api(&self.access, &format!("buckets/{}?{}", self.location.bucket, self.root.0.query()))
    }

    async fn act(
        &self,
        client: &mut Client,
        method: &str,
        action: &str,
        value: Value,
    ) -> Result<Collect, Error> {
        let mut message = json!({ "action": action });
        if !value.is_null() {
            message["value"] = value;
        }
        self.send_json(client, method, &self.own_url()?, &message).await
    }

    /// Sees that the bucket exists with the properties asked for. Returns its kind of checksum.
    pub(crate) async fn provide(&self, client: &mut Client) -> Result<Checksum, Error> {
        let options = &self.access.ais;
        let mut head = self.manage(client, "HEAD", &self.own_url()?, None).await;
        if is_status(&head, 404) && options.create {
            // Another loader may have been quicker.
            let created = self.act(client, "POST", "create-bck", Value::Null).await;
            if !is_status(&created, 409) {
                created?;
            }
            head = self.manage(client, "HEAD", &self.own_url()?, None).await;
        }
        if is_status(&head, 404) {
            return Err(Error::NoBucket(format!(
                "{} of provider {}",
                self.location.bucket,
                options.provider()
            )));
        }
        let properties = head?.header("ais-bucket-props").map(serde_json::from_str::<Value>);
        let properties = properties.ok_or_else(|| not_aistore("it has no bucket properties"))?;
        let properties = properties.map_err(not_aistore)?;
        if let Some(wanted) = options.properties.as_ref().filter(|it| !holds(&properties, it)) {
            self.act(client, "PATCH", "set-bprops", wanted.clone()).await?;
        }
        let mut kinds = options.properties.iter().chain([&properties]);
        let kind = kinds.find_map(|it| it["checksum"]["type"].as_str()?.parse().ok());
        Ok(kind.unwrap_or(Checksum::None))
    }

    /// `token` is the listing's id and its continuation token, with a space between them.
    pub(crate) async fn ais_page(
        &self,
        client: &mut Client,
        prefix: &str,
        token: Option<&str>,
    ) -> Result<Page, Error> {
        let (uuid, token) = token.and_then(|token| token.split_once(' ')).unwrap_or_default();
        let flags = NAMES_AND_SIZES | if self.access.ais.cached { CACHED_ONLY } else { 0 };
        let request = json!({
            "prefix": prefix,
            "props": "name,size",
            "flags": flags.to_string(),
            "uuid": uuid,
            "continuation_token": token,
        });
        let reply = self.act(client, "GET", "list", request).await?;
        let Listing { uuid, continuation_token, entries } =
            serde_json::from_slice(&reply.body).map_err(not_aistore)?;
        let objects =
            entries.into_iter().flatten().filter(|it| it.flags & (STATUS | DIRECTORY) == 0);
        let sized = |it: Entry| {
            Ok((it.name, it.size.map_or(Ok(0), |size| size.parse()).map_err(not_aistore)?))
        };
        Ok(Page {
            entries: objects.map(sized).collect::<Result<_, Error>>()?,
            next: (!continuation_token.is_empty()).then(|| format!("{uuid} {continuation_token}")),
        })
    }

    pub(crate) async fn delete_in_batches(
        &self,
        client: &mut Client,
        keys: &Keys,
        batch: usize,
        control: &Control,
    ) -> Result<(), Error> {
        // No batch is empty: to AIStore an empty list means every object.
        for first in (0..keys.len()).step_by(batch.max(1)) {
            let (done, total) = (first as u64, Some(keys.len() as u64));
            control.tell(Progress::Step { what: "cleaning up".into(), done, total });
            let batch = (first..keys.len()).take(batch.max(1));
            let names: Vec<_> = batch.map(|index| keys.get(index).0).collect();
            let list = json!({ "objnames": names, "template": "" });
            let job = self.act(client, "DELETE", "delete-listrange", list).await?;
            self.await_deletion(client, String::from_utf8_lossy(&job.body).trim()).await?;
        }
        Ok(())
    }

    async fn await_deletion(&self, client: &mut Client, job: &str) -> Result<(), Error> {
        let (url, began) = (api(&self.access, "cluster?what=status")?, Instant::now());
        let question = json!({ "id": job, "kind": "delete-listrange" });
        while began.elapsed() < JOB_PATIENCE {
            let reply = self.send_json(client, "GET", &url, &question).await?;
            let status: Value = serde_json::from_slice(&reply.body).map_err(not_aistore)?;
            let cause = status["err"].as_str().filter(|cause| !cause.is_empty());
            if let Some(cause) = cause.or((status["aborted"] == true).then_some("it was aborted")) {
                return Err(Error::BadReply(format!(
                    "the deletion {job:.40} failed: {cause:.300}"
                )));
            }
            if status["end_time"].as_f64().is_some_and(|end| end > 0.0) {
                return Ok(());
            }
            let pause =
                (began.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_secs(1));
            tokio::time::sleep(pause).await;
        }
        Err(Error::BadReply(format!("the deletion {job:.40} did not end within ten minutes")))
    }

    pub(crate) async fn destroy(&self, client: &mut Client) -> Result<(), Error> {
        let destroyed = self.act(client, "DELETE", "destroy-bck", Value::Null).await;
        if is_status(&destroyed, 404) { Ok(()) } else { destroyed.map(drop) }
    }
}

/// Whether `properties` has every value that is `wanted`.
fn holds(properties: &Value, wanted: &Value) -> bool {
    match wanted.as_object() {
        Some(fields) => fields.iter().all(|(name, value)| holds(&properties[name], value)),
        None => properties == wanted,
    }
}
