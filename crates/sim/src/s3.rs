//! Enough of S3, in path style: list, get, head, put and delete. Signatures are not checked.

use std::{fmt::Write, sync::Arc};

use http_body_util::{BodyExt, Limited};
use hyper::{Method, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::{
    BUCKET, Fault, objects,
    worker::{Reply, Request, State, Worker, text},
};

/// Objects are held in memory.
const MAX_STORED: usize = 1 << 30;
const PAGE: usize = 1000;

pub(crate) async fn answer(worker: Arc<Worker>, request: Request) -> Reply {
    let path = decode(request.uri().path().trim_start_matches('/'));
    let (bucket, key) = path.split_once('/').unwrap_or((&path, ""));
    let state = worker.state.clone();
    if bucket != BUCKET {
        return error(StatusCode::NOT_FOUND, "NoSuchBucket");
    }
    if key.is_empty() && request.method() == Method::GET {
        return list(&state, &request).await;
    }
    if key.is_empty() || request.uri().query().is_some_and(|query| query.contains("upload")) {
        return error(StatusCode::NOT_IMPLEMENTED, "NotImplemented");
    }
    if let Some(redirect) = worker.redirect(&request, key).await {
        return redirect;
    }
    object(worker, request, bucket, key, error).await
}

/// What the owner of `key` answers, in any dialect.
pub(crate) async fn object(
    worker: Arc<Worker>,
    request: Request,
    bucket: &str,
    key: &str,
    error: fn(StatusCode, &str) -> Reply,
) -> Reply {
    let (state, name) = (worker.state.clone(), (bucket.to_owned(), key.to_owned()));
    match (worker.begin(key).await, request.method().clone()) {
        (Some(Fault::NotFound(_)), _) => error(StatusCode::NOT_FOUND, "NoSuchKey"),
        (Some(Fault::SlowDown(_)), _) => error(StatusCode::SERVICE_UNAVAILABLE, "SlowDown"),
        (fault, Method::GET | Method::HEAD) => match state.object(bucket, key).await {
            Some(object) => worker.send(&request, object, fault),
            None => error(StatusCode::NOT_FOUND, "NoSuchKey"),
        },
        (_, Method::PUT) => {
            let room = MAX_STORED.saturating_sub(state.stored.lock().await.bytes);
            let Ok(body) = Limited::new(request.into_body(), room).collect().await else {
                return error(StatusCode::INSUFFICIENT_STORAGE, "StorageFull");
            };
            state.stored.lock().await.set(name, Some(body.to_bytes()));
            text(StatusCode::OK, "")
        }
        (_, Method::DELETE) => {
            state.stored.lock().await.set(name, None);
            text(StatusCode::NO_CONTENT, "")
        }
        _ => error(StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed"),
    }
}

/// Sizes and keys, and the key to go on after if there are more.
pub(crate) async fn page(
    state: &State,
    bucket: &str,
    prefix: &str,
    after: &str,
    most: usize,
) -> (Vec<(u64, String)>, Option<String>) {
    let (most, wanted) =
        (most.clamp(1, PAGE), |key: &String| key.starts_with(prefix) && **key > *after);
    let first = objects::index(after).unwrap_or(0);
    let own = (first..state.config.keys).map(objects::key).filter(wanted).take(most + 1);
    let mut page: Vec<_> =
        own.filter_map(|key| Some((state.generated(bucket, &key)?.size(), key))).collect();
    let stored = state.stored.lock().await;
    let written = stored.objects.range((bucket.into(), after.into())..);
    let written = written.filter(|((it, key), _)| it == bucket && wanted(key));
    page.extend(written.take(most + 1).map(|((_, key), bytes)| (bytes.len() as u64, key.clone())));
    page.sort_by(|a, b| a.1.cmp(&b.1));
    let next = (page.len() > most).then(|| page[most - 1].1.clone());
    page.truncate(most);
    (page, next)
}

async fn list(state: &State, request: &Request) -> Reply {
    let [prefix, token, most] =
        ["prefix", "continuation-token", "max-keys"].map(|name| parameter(request, name));
    let (page, next) =
        page(state, BUCKET, &prefix, &decode(&token), most.parse().unwrap_or(PAGE)).await;
    let encode = |key| utf8_percent_encode(key, NON_ALPHANUMERIC);
    let mut xml = format!(
        "<ListBucketResult><EncodingType>url</EncodingType><IsTruncated>{}</IsTruncated>",
        next.is_some()
    );
    if let Some(next) = &next {
        let _ = write!(xml, "<NextContinuationToken>{}</NextContinuationToken>", encode(next));
    }
    for (size, key) in &page {
        let _ = write!(xml, "<Contents><Key>{}</Key><Size>{size}</Size></Contents>", encode(key));
    }
    text(StatusCode::OK, xml + "</ListBucketResult>")
}

/// A value from the query; empty if it is not there.
pub(crate) fn parameter(request: &Request, name: &str) -> String {
    let mut pairs = request.uri().query().unwrap_or_default().split('&');
    decode(pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default())
}

pub(crate) fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn error(status: StatusCode, code: &str) -> Reply {
    let message = status.canonical_reason().unwrap_or_default();
    text(status, format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>"))
}
