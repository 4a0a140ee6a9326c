//! One object, written in parts.

use std::{cell::RefCell, time::Instant};

use futures_util::future::join_all;
use objload_core::{Client, Collect, Discard, Failure, FailureKind, Head, Sink, Take, Upload, Url};
use quick_xml::escape::escape;
use serde::Deserialize;

use super::{Load, lock};
use crate::{
    mix::MAX_PARTS,
    payload::{Content, Payload},
    s3::{list::OpenUpload, xml},
};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Created {
    upload_id: String,
}

#[derive(Deserialize)]
struct Completed {
    #[serde(rename = "ETag")]
    _etag: String,
}

impl Load {
    /// Says whether the store confirmed the whole object.
    pub(super) async fn write_in_parts(&self, key: &str, size: u64, client: &mut Client) -> bool {
        let (began, root) = (Instant::now(), &self.bucket.root);
        let created = self
            .post::<Created>("multipart_create", &root.url(key, &[("uploads", "")]), None, client)
            .await;
        let Some(Created { upload_id }) = created else { return false };
        let (url, upload) =
            (root.url(key, &[("uploadId", &upload_id)]), OpenUpload { key: key.into(), upload_id });
        lock(&self.open_uploads).insert(upload.clone());

        let mut confirmed = false;
        if let Some(tags) = self.send_parts(&upload, size, client).await {
            let part = |(index, tag): (usize, &String)| {
                format!(
                    "<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>",
                    index + 1,
                    escape(tag)
                )
            };
            let list = format!(
                "<CompleteMultipartUpload>{}</CompleteMultipartUpload>",
                tags.iter().enumerate().map(part).collect::<String>()
            );
            confirmed = self
                .post::<Completed>("multipart_complete", &url, Some(&list), client)
                .await
                .is_some();
        }
        if confirmed {
            client.time("multipart object", began.elapsed());
        }
        let abort = self.bucket.request("multipart_abort", "DELETE", &url);
        if confirmed || client.call(&abort, &mut Discard).await.failure.is_none() {
            lock(&self.open_uploads).remove(&upload);
        }
        confirmed
    }

    /// The ETags of all parts, or `None` if one failed.
    async fn send_parts(
        &self,
        upload: &OpenUpload,
        size: u64,
        client: &Client,
    ) -> Option<Vec<String>> {
        let (mix, content) = (&self.dataset.mix, Content::of(&upload.key));
        let part_size = mix.part_size.max(size.div_ceil(MAX_PARTS));
        let count = size.div_ceil(part_size);
        let (waiting, tags) = (RefCell::new(0..count), RefCell::new(vec![None; count as usize]));
        let next = || waiting.borrow_mut().next();
        let sender = async |mut client: Client| {
            while let Some(index) = next() {
                let query =
                    [("partNumber", &*(index + 1).to_string()), ("uploadId", &upload.upload_id)];
                let (url, offset) = (self.bucket.root.url(&upload.key, &query), index * part_size);
                let payload =
                    Payload { content: &content, offset, length: part_size.min(size - offset) };
                let (mut request, mut tag) =
                    (self.bucket.request("put_part", "PUT", &url), PartTag(None));
                request.body = Some(&payload);
                match client.call(&request, &mut tag).await.failure {
                    None => tags.borrow_mut()[index as usize] = tag.0,
                    Some(_) => *waiting.borrow_mut() = 0..0,
                }
            }
        };
        join_all((0..mix.part_concurrency.min(count as usize)).map(|_| sender(client.fork())))
            .await;
        tags.into_inner().into_iter().collect()
    }

    async fn post<T: for<'a> Deserialize<'a>>(
        &self,
        operation: &str,
        url: &Url,
        body: Option<&dyn Upload>,
        client: &mut Client,
    ) -> Option<T> {
        let (mut request, mut document) =
            (self.bucket.request(operation, "POST", url), Document(Collect::default(), None));
        (request.body, request.payload) = (body, false);
        client.call(&request, &mut document).await;
        document.1
    }
}

struct PartTag(Option<String>);

impl Sink for PartTag {
    fn head(&mut self, head: &Head) -> Result<Take, Failure> {
        self.0 = head.header("etag").map(String::from);
        match self.0 {
            None if head.is_success() => {
                Err(Failure::new(FailureKind::MalformedReply, "a part's reply has no ETag"))
            }
            _ => Ok(Take::Discard),
        }
    }
}

/// A reply that is a success only if it holds a `T`: S3 may send an error under a 200.
struct Document<T>(Collect, Option<T>);

impl<T: for<'a> Deserialize<'a>> Sink for Document<T> {
    fn head(&mut self, head: &Head) -> Result<Take, Failure> {
        self.0.head(head)
    }

    fn body(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.0.body(bytes)
    }

    fn end(&mut self) -> Result<(), Failure> {
        let parsed = xml::parse(&self.0.body).map_err(|error| {
            let (code, message) = xml::explain(&self.0.body).unwrap_or((None, error.to_string()));
            let mut failure =
                Failure::new(FailureKind::MalformedReply, format!("status 200, but {message}"));
            failure.code = code;
            failure
        });
        self.1 = Some(parsed?);
        Ok(())
    }
}
