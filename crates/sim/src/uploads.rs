//! Takes in bodies at the configured speed, whole or as the parts of an S3 upload.

use std::{collections::BTreeMap, fmt::Write};

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::{Method, StatusCode, header::ETAG};

use crate::{
    config::Fault,
    message::{Reply, Request, parameter, text, with_header},
    objects::BUCKET,
    state::State,
    worker::Worker,
};

/// Objects and parts are held in memory.
const MAX_STORED: usize = 1 << 30;

/// The status and the code of an S3 error.
pub(crate) type Refusal = (StatusCode, &'static str);

const NO_SUCH_UPLOAD: Refusal = (StatusCode::NOT_FOUND, "NoSuchUpload");

/// The body of `request`.
pub(crate) async fn receive(worker: &Worker, request: Request) -> Result<Bytes, Refusal> {
    let room = MAX_STORED.saturating_sub(worker.state.stored.lock().await.bytes);
    let mut body = Limited::new(request.into_body(), room);
    let mut content = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| (StatusCode::INSUFFICIENT_STORAGE, "StorageFull"))?;
        let Some(bytes) = frame.data_ref() else { continue };
        if let Some(throttle) = &worker.write_throttle {
            throttle.admit(bytes.len()).await;
        }
        content.extend_from_slice(bytes);
    }
    Ok(content.into())
}

/// Opens, adds to, completes or aborts an upload of `key`.
pub(crate) async fn multipart(
    worker: &Worker,
    request: Request,
    key: &str,
) -> Result<Reply, Refusal> {
    if let Some(Fault::SlowDown(_)) = worker.delay_and_pick_fault(key).await {
        // A client that is still sending would see a reset in place of the refusal.
        let _ = request.into_body().collect().await;
        return Err((StatusCode::SERVICE_UNAVAILABLE, "SlowDown"));
    }
    let stored = &worker.state.stored;
    let name = (key.to_owned(), parameter(&request, "uploadId"));
    match request.method().clone() {
        Method::POST if name.1.is_empty() => {
            let mut stored = stored.lock().await;
            stored.uploads_opened += 1;
            let id = stored.uploads_opened.to_string();
            stored.uploads.insert((name.0, id.clone()), BTreeMap::new());
            let root = "InitiateMultipartUploadResult";
            Ok(text(StatusCode::OK, format!("<{root}><UploadId>{id}</UploadId></{root}>")))
        }
        Method::PUT => {
            let number = parameter(&request, "partNumber").parse();
            let number = number.map_err(|_| (StatusCode::BAD_REQUEST, "InvalidArgument"))?;
            let part = receive(worker, request).await?;
            stored.lock().await.add_part(&name, number, part).ok_or(NO_SUCH_UPLOAD)?;
            Ok(with_header(text(StatusCode::OK, ""), ETAG, format!("\"{number}\"")))
        }
        Method::POST => {
            // All parts are joined, whichever the request lists.
            let _ = request.into_body().collect().await;
            let parts = stored.lock().await.close_upload(&name).ok_or(NO_SUCH_UPLOAD)?;
            let content = parts.concat().into();
            stored.lock().await.set((BUCKET.into(), name.0), Some(content));
            let root = "CompleteMultipartUploadResult";
            Ok(text(StatusCode::OK, format!("<{root}><ETag>\"{}\"</ETag></{root}>", name.1)))
        }
        Method::DELETE => {
            stored.lock().await.close_upload(&name).ok_or(NO_SUCH_UPLOAD)?;
            Ok(text(StatusCode::NO_CONTENT, ""))
        }
        _ => Err((StatusCode::NOT_IMPLEMENTED, "NotImplemented")),
    }
}

/// Lists the open uploads under the request's prefix, all on one page.
pub(crate) async fn list(state: &State, request: &Request) -> Reply {
    let prefix = parameter(request, "prefix");
    let mut xml = "<ListMultipartUploadsResult>".to_owned();
    for (key, id) in state.stored.lock().await.uploads.keys() {
        if key.starts_with(&prefix) {
            let key = key.replace('&', "&amp;").replace('<', "&lt;");
            let _ = write!(xml, "<Upload><Key>{key}</Key><UploadId>{id}</UploadId></Upload>");
        }
    }
    text(StatusCode::OK, xml + "</ListMultipartUploadsResult>")
}
