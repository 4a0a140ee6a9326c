//! Enough of S3, in path style: list, get, head, put and delete. Signatures are not checked.

use std::{collections::HashMap, fmt::Write, sync::Arc};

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
        return list(&state, request.uri().query().unwrap_or_default()).await;
    }
    if key.is_empty() || request.uri().query().is_some_and(|query| query.contains("upload")) {
        return error(StatusCode::NOT_IMPLEMENTED, "NotImplemented");
    }
    if let Some(redirect) = worker.redirect(&request, key).await {
        return redirect;
    }
    let name = (bucket.to_owned(), key.to_owned());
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

async fn list(state: &State, query: &str) -> Reply {
    let query: HashMap<_, _> = query.split('&').filter_map(|pair| pair.split_once('=')).collect();
    let [prefix, token] =
        ["prefix", "continuation-token"].map(|name| decode(query.get(name).unwrap_or(&"")));
    let after = decode(&token);
    let most =
        query.get("max-keys").and_then(|most| most.parse().ok()).unwrap_or(PAGE).clamp(1, PAGE);
    let wanted = |key: &String| key.starts_with(&prefix) && *key > after;

    let first = objects::index(&after).unwrap_or(0);
    let own = (first..state.config.keys).map(objects::key).filter(wanted).take(most + 1);
    let mut page: Vec<_> =
        own.filter_map(|key| Some((state.generated(BUCKET, &key)?.size(), key))).collect();
    let stored = state.stored.lock().await;
    let written =
        stored.objects.range((BUCKET.into(), after.clone())..).filter(|((_, key), _)| wanted(key));
    page.extend(written.take(most + 1).map(|((_, key), bytes)| (bytes.len() as u64, key.clone())));
    page.sort_by(|a, b| a.1.cmp(&b.1));

    let encode = |key| utf8_percent_encode(key, NON_ALPHANUMERIC);
    let mut xml = format!(
        "<ListBucketResult><EncodingType>url</EncodingType><IsTruncated>{}</IsTruncated>",
        page.len() > most
    );
    if page.len() > most {
        let _ = write!(
            xml,
            "<NextContinuationToken>{}</NextContinuationToken>",
            encode(&page[most - 1].1)
        );
    }
    for (size, key) in page.iter().take(most) {
        let _ = write!(xml, "<Contents><Key>{}</Key><Size>{size}</Size></Contents>", encode(key));
    }
    text(StatusCode::OK, xml + "</ListBucketResult>")
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn error(status: StatusCode, code: &str) -> Reply {
    let message = status.canonical_reason().unwrap_or_default();
    text(status, format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>"))
}
