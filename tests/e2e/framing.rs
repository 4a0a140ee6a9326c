//! Our framing against hyper's, on random valid replies split at random points.

use http_body_util::{BodyExt, Empty};
use hyper::body::Bytes;
use hyper_util::rt::TokioIo;
use objload_core::framing::{Event, Framer};
use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::IndexedRandom};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::random_bytes;

#[derive(Debug, PartialEq)]
struct Parsed {
    status: u16,
    body: Vec<u8>,
    reusable: bool,
}

pub fn random_reply(rng: &mut SmallRng, answers_head: bool) -> Vec<u8> {
    let pick = |rng: &mut SmallRng, options: &[&'static str]| *options.choose(rng).unwrap();
    let version = pick(rng, &["1.1", "1.1", "1.0"]);
    let status = pick(
        rng,
        &["200 OK", "200 ", "204 No Content", "304 Not Modified", "404 Not Found", "599 ?"],
    );
    let interim = pick(
        rng,
        &[
            "",
            "",
            "HTTP/1.1 100 Continue\r\n\r\n",
            "HTTP/1.1 103 Hints\r\nLink: <a>\r\n\r\nHTTP/1.1 100 \r\n\r\n",
        ],
    );
    let connection =
        pick(rng, &["", "Connection: close\r\n", "connection: Keep-Alive\r\n", "X-Empty:\r\n"]);
    let body = random_bytes(rng.random(), rng.random_range(0..300));
    let (length, framed) = match rng.random_range(0..if version == "1.0" { 3 } else { 5 }) {
        0 => (String::new(), body),
        1 => (format!("Content-Length: {}\r\n", body.len()), body),
        2 => (format!("content-length: {0}\r\nCONTENT-LENGTH:  {0} \r\n", body.len()), body),
        _ => {
            let mut framed = Vec::new();
            for chunk in body.chunks(rng.random_range(1..100)) {
                let line = format!(
                    "{}{:X}{}\r\n",
                    pick(rng, &["", "00"]),
                    chunk.len(),
                    pick(rng, &["", ";a=b"])
                );
                framed.extend([line.as_bytes(), chunk, b"\r\n"].concat());
            }
            framed.extend(pick(rng, &["0\r\n\r\n", "0\r\nSum: 1\r\nX: y\r\n\r\n"]).bytes());
            (format!("Transfer-Encoding: {}\r\n", pick(rng, &["chunked", "gzip, Chunked"])), framed)
        }
    };
    let bodiless = answers_head || status.starts_with("204") || status.starts_with("304");
    let head = format!("{interim}HTTP/{version} {status}\r\n{connection}{length}\r\n");
    [head.into_bytes(), if bodiless { Vec::new() } else { framed }].concat()
}

fn ours(mut wire: &[u8], answers_head: bool, rng: &mut SmallRng) -> Parsed {
    let (mut framer, mut status, mut body) = (Framer::new(answers_head), 0, Vec::new());
    let longest = *[1, 7, 1000].choose(rng).unwrap();
    while !wire.is_empty() {
        assert!(!framer.is_done(), "done with {} bytes left", wire.len());
        let piece = &wire[..rng.random_range(1..=longest).min(wire.len())];
        let skipped =
            piece.len().min(framer.content_ahead() as usize) * rng.random_range(0..2usize);
        if skipped > 0 {
            framer.skip(skipped as u64);
            body.extend(&piece[..skipped]);
            wire = &wire[skipped..];
            continue;
        }
        let (used, event) = framer.step(piece).unwrap();
        match event {
            Event::Head(head) => status = head.status(),
            Event::Body(bytes) => body.extend(bytes),
            Event::Framing => {}
        }
        wire = &wire[used..];
    }
    framer.close().unwrap();
    Parsed { status, body, reusable: framer.is_reusable() }
}

async fn hypers(wire: Vec<u8>, answers_head: bool, then_close: bool) -> Parsed {
    let (near, mut far) = tokio::io::duplex(1 << 16);
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(near)).await.unwrap();
    tokio::spawn(connection);
    tokio::spawn(async move {
        assert!(far.read(&mut [0; 1024]).await.unwrap() > 0);
        far.write_all(&wire).await.unwrap();
        if !then_close {
            let _ = far.read(&mut [0]).await;
        }
    });
    let request = hyper::Request::builder().method(if answers_head { "HEAD" } else { "GET" });
    let reply = sender.send_request(request.body(Empty::<Bytes>::new()).unwrap()).await.unwrap();
    let (status, body) =
        (reply.status().as_u16(), reply.collect().await.unwrap().to_bytes().to_vec());
    Parsed { status, body, reusable: sender.ready().await.is_ok() && !then_close }
}

#[tokio::test]
async fn framing_agrees_with_hyper() {
    let mut rng = SmallRng::seed_from_u64(1);
    for _ in 0..3000 {
        let answers_head = rng.random_bool(0.15);
        let wire = random_reply(&mut rng, answers_head);
        let ours = ours(&wire, answers_head, &mut rng);
        let text = String::from_utf8_lossy(&wire).to_lowercase();
        let bodiless = answers_head || [204, 304].contains(&ours.status);
        let until_close =
            !bodiless && !text.contains("content-length") && !text.contains("transfer-encoding");
        assert_eq!(ours, hypers(wire, answers_head, until_close).await, "{text}");
    }
}
