//! Fuzzes the record walker with streams that a made-up server writes, and that are then cut or
//! damaged. `FUZZ=N` makes the runs N times as long. The end-to-end tests use real servers.

use std::sync::LazyLock;

use rand::{Rng, RngExt, SeedableRng, rngs::SmallRng, seq::IndexedRandom};
use rustls::{
    ConnectionTrafficSecrets,
    ContentType::{self, Alert, ApplicationData, ChangeCipherSpec, Handshake},
    Error,
};

use super::{
    record::{Key, Layout, MAX_CONTENT, MAX_RECORD},
    session::{Secrets, Session},
};
use crate::{Failure, net::Receiver};

const HEAD: usize = 200;
const LAYOUTS: [Layout; 4] = [Layout::Tls13, Layout::Tls13, Layout::Tls12Gcm, Layout::Tls12ChaCha];

/// Every reply is a start of these bytes.
static TEXT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut text = vec![0; 8 << 20];
    SmallRng::seed_from_u64(0).fill_bytes(&mut text);
    text
});

fn rounds(count: u64) -> impl Iterator<Item = (u64, SmallRng)> {
    let times = std::env::var("FUZZ").map_or(1, |times| times.parse().unwrap());
    (0..count * times).map(|seed| (seed, SmallRng::seed_from_u64(seed)))
}

fn key(layout: Layout, generation: u8) -> Key {
    let key = [generation; 32].into();
    let iv = [generation; 12].into();
    let secrets = match layout {
        Layout::Tls12ChaCha => ConnectionTrafficSecrets::Chacha20Poly1305 { key, iv },
        _ => ConnectionTrafficSecrets::Aes256Gcm { key, iv },
    };
    Key::new((0, secrets), layout == Layout::Tls13).unwrap()
}

/// Keys that are numbered, in place of being derived.
#[derive(Default)]
struct Generations {
    read: u8,
    write: u8,
}

impl Secrets for Generations {
    fn next_read_key(&mut self) -> Result<Key, Error> {
        self.read += 1;
        Ok(key(Layout::Tls13, self.read))
    }

    fn next_write_key(&mut self) -> Result<Key, Error> {
        self.write += 1;
        Ok(key(Layout::Tls13, self.write))
    }

    fn store_ticket(&mut self, _: &[u8]) -> Result<(), Error> {
        Ok(())
    }
}

fn session(layout: Layout, write_limit: u64) -> Session {
    Session::new(Box::<Generations>::default(), key(layout, 0), key(layout, 0), write_limit)
}

struct Server {
    key: Key,
    generation: u8,
    records: Vec<Vec<u8>>,
    /// How much of `TEXT` it has sent.
    sent: usize,
}

impl Server {
    fn new(layout: Layout) -> Self {
        Self { key: key(layout, 0), generation: 0, records: Vec::new(), sent: 0 }
    }

    fn record(&mut self, kind: ContentType, content: &[u8], padding: usize) {
        let mut record = vec![0; 2 * MAX_RECORD];
        let length = match padding {
            0 => self.key.seal(kind, content, &mut record),
            // A type of zero is the last byte of the padding.
            _ => {
                let padded = [content, &[kind.into()], &vec![0; padding - 1]].concat();
                self.key.seal(ContentType::Unknown(0), &padded, &mut record)
            }
        };
        record.truncate(length.unwrap());
        self.records.push(record);
    }

    fn data(&mut self, size: usize, padding: usize) {
        self.record(ApplicationData, &TEXT[self.sent..][..size], padding);
        self.sent += size;
    }

    fn full_records(&mut self, count: usize) {
        (0..count).for_each(|_| self.data(MAX_CONTENT, 0));
    }

    fn update_key(&mut self, padding: usize) {
        self.record(Handshake, &[24, 0, 0, 1, 1], padding);
        self.generation += 1;
        self.key = key(Layout::Tls13, self.generation);
    }

    /// A reply as some honest server might send it.
    fn at_random(rng: &mut SmallRng) -> Self {
        let mut server = Self::new(*LAYOUTS.choose(rng).unwrap());
        let is_tls13 = server.key.layout == Layout::Tls13;
        let length = HEAD + rng.random_range(1..1 << 20);
        let largest = *[MAX_CONTENT, MAX_CONTENT, 8087, 4096].choose(rng).unwrap();
        let mut size = *[largest, HEAD, 1208].choose(rng).unwrap();
        let odd_share = *[0.0, 0.02, 0.5].choose(rng).unwrap();
        let pads_short_records = is_tls13 && rng.random_bool(0.2);
        while server.sent < length {
            let is_odd = rng.random_bool(odd_share);
            let now = if is_odd { rng.random_range(0..size) } else { size };
            let now = now.min(length - server.sent);
            server.data(now, if pads_short_records && now + 9 < largest { 9 } else { 0 });
            size = (size + 1208).min(largest);
            match rng.random_range(0..60) {
                _ if server.sent == length => {}
                0 if is_tls13 => server.update_key(0),
                1 if is_tls13 => {
                    let ticket = [&[4, 0, 1, 0][..], &[7; 256]].concat();
                    let parts = ticket.chunks(rng.random_range(3..400));
                    parts.for_each(|part| server.record(Handshake, part, 0));
                }
                2 if !is_tls13 => server.record(Handshake, &[0; 4], 0),
                3 => server.record(Alert, &[1, 90], 0),
                _ => {}
            }
        }
        server
    }

    fn reply(&self, skims: bool) -> Reply {
        Reply { length: self.sent, skims, ..Reply::default() }
    }

    fn read_whole(&self, skims: bool, rng: &mut SmallRng) -> (Reply, Result<(), Failure>) {
        let mut reply = self.reply(skims);
        let result = walk(self.key.layout, self.records.concat(), &mut reply, rng);
        (reply, result)
    }
}

/// Counts a reply of a known length, and compares what it is shown with what was sent.
#[derive(Debug, Default)]
struct Reply {
    length: usize,
    skims: bool,
    count: usize,
    skimmed: usize,
    leaps: usize,
    saw_wrong_bytes: bool,
}

impl Receiver for Reply {
    fn take(&mut self, bytes: &[u8]) {
        self.saw_wrong_bytes |= !TEXT[self.count..].starts_with(bytes);
        self.count += bytes.len();
    }

    fn skimmable(&self) -> u64 {
        let is_in_body = self.skims && self.count >= HEAD;
        if is_in_body { self.length.saturating_sub(self.count) as u64 } else { 0 }
    }

    fn skim(&mut self, count: u64) {
        assert!(count < self.skimmable(), "the end of a body must be decrypted");
        self.count += count as usize;
        self.skimmed += count as usize;
    }
}

/// Gives `wire` to a new session in pieces of any size, and leaps where it can.
fn walk(
    layout: Layout,
    mut wire: Vec<u8>,
    reply: &mut Reply,
    rng: &mut SmallRng,
) -> Result<(), Failure> {
    let mut session = session(layout, u64::MAX);
    let mut rest = &mut wire[..];
    while !rest.is_empty() {
        let most = *[6, 20_000, 300_000].choose(rng).unwrap();
        let mut count = rng.random_range(1..most).min(rest.len());
        if session.held() > 0 && rng.random() {
            count = count.min(session.missing()?);
        }
        if session.held() == 0
            && let Some(leap) = session.plan_leap(count, reply)
            && session.land(leap, &mut rest[leap.offset..][..leap.record_length].to_vec(), reply)?
        {
            reply.leaps += 1;
            rest = &mut rest[leap.offset + leap.record_length..];
        } else {
            session.receive(rest.split_off_mut(..count).unwrap(), reply)?;
        }
    }
    Ok(())
}

#[test]
fn fuzzed_replies_are_counted_exactly() {
    let (mut sent, mut skimmed, mut leaps) = (0, 0, 0);
    for (seed, mut rng) in rounds(150) {
        let server = Server::at_random(&mut rng);
        for skims in [false, true] {
            let (reply, result) = server.read_whole(skims, &mut rng);
            assert!(result.is_ok() && !reply.saw_wrong_bytes, "{seed}: {result:?} {reply:?}");
            assert_eq!(reply.count, server.sent, "{seed}");
            skimmed += reply.skimmed;
            leaps += reply.leaps;
        }
        sent += server.sent;
    }
    assert!(skimmed > sent / 3 && leaps > 20, "{skimmed} of {sent}, {leaps} leaps");
}

#[test]
fn fuzzed_cuts_and_lost_records_never_make_a_whole_reply() {
    for (seed, mut rng) in rounds(300) {
        let mut server = Server::at_random(&mut rng);
        let at = rng.random_range(0..server.records.len());
        let last = server.records.len() - 1;
        match rng.random_range(0..4) {
            0 => drop(server.records.remove(at)),
            1 if at < last => server.records.insert(at, server.records[at].clone()),
            2 => drop(server.records[at].pop()),
            _ => {
                server.records.truncate(at + 1);
                let kept = rng.random_range(0..server.records[at].len());
                server.records[at].truncate(kept);
            }
        }
        for skims in [false, true] {
            let (reply, result) = server.read_whole(skims, &mut rng);
            assert!(result.is_err() || reply.count < server.sent, "{seed}: {reply:?}");
            assert!(!reply.saw_wrong_bytes, "{seed}");
        }
    }
}

#[test]
fn a_fuzzed_byte_is_noticed_unless_it_was_skimmed() {
    for (seed, mut rng) in rounds(300) {
        let mut server = Server::at_random(&mut rng);
        let at = rng.random_range(0..server.records.len());
        let record = &mut server.records[at];
        let reach = if rng.random() { 5 } else { record.len() };
        record[rng.random_range(0..reach)] ^= 1 << rng.random_range(0..8);
        for skims in [false, true] {
            let (reply, result) = server.read_whole(skims, &mut rng);
            let is_whole = result.is_ok() && reply.count == server.sent;
            assert!(!reply.saw_wrong_bytes && reply.count <= server.sent, "{seed}");
            assert!(!is_whole || reply.skimmed > 0, "{seed}: {reply:?}");
        }
    }
}

#[test]
fn fuzzed_messages_under_the_right_key_cause_no_panic() {
    let mut refused = 0;
    for (_, mut rng) in rounds(3000) {
        let mut server = Server::new(*LAYOUTS.choose(&mut rng).unwrap());
        for _ in 0..4 {
            let kind = *[Handshake, Handshake, Alert, ChangeCipherSpec].choose(&mut rng).unwrap();
            let length = rng.random_range(0..9);
            let bytes = (0..length).map(|_| *[0, 0, 0, 1, 2, 4, 24].choose(&mut rng).unwrap());
            server.record(kind, &bytes.collect::<Vec<_>>(), 0);
        }
        let (reply, result) = server.read_whole(true, &mut rng);
        assert_eq!(reply.count, 0);
        refused += usize::from(result.is_err());
    }
    assert!(refused > 1000, "{refused}");
}

#[test]
fn a_record_disguised_as_a_full_one_spoils_the_count_and_not_the_report() {
    for (seed, mut rng) in rounds(100) {
        let mut server = Server::new(Layout::Tls13);
        server.full_records(rng.random_range(5..30));
        let padding = rng.random_range(1..MAX_CONTENT);
        match seed % 2 {
            0 => server.data(MAX_CONTENT - padding, padding),
            _ => server.update_key(MAX_CONTENT - 5),
        }
        server.full_records(rng.random_range(1..30));
        let (reply, result) = server.read_whole(true, &mut rng);
        assert!(result.is_err() || reply.count > server.sent, "{seed}: {reply:?}");
        let (reply, result) = server.read_whole(false, &mut rng);
        assert!(result.is_ok() && reply.count == server.sent && !reply.saw_wrong_bytes);
    }
}

#[test]
fn nothing_is_skimmed_once_padding_has_been_seen() {
    let mut server = Server::new(Layout::Tls13);
    server.data(HEAD, 56);
    server.full_records(50);
    let (reply, result) = server.read_whole(true, &mut SmallRng::seed_from_u64(0));
    assert!(result.is_ok());
    assert_eq!((reply.count, reply.skimmed), (server.sent, 0));
}

#[test]
fn one_record_in_256_is_decrypted_beside_the_first_and_the_last() {
    let mut server = Server::new(Layout::Tls13);
    server.full_records(400);
    let mut reply = server.reply(true);
    session(Layout::Tls13, u64::MAX).receive(&mut server.records.concat(), &mut reply).unwrap();
    assert_eq!(reply.skimmed, (400 - 4 - 1 - 1) * MAX_CONTENT);
}

#[test]
fn endless_empty_records_are_refused() {
    let mut server = Server::new(Layout::Tls13);
    (0..1000).for_each(|_| server.data(0, 0));
    let (_, result) = server.read_whole(false, &mut SmallRng::seed_from_u64(0));
    assert!(result.unwrap_err().detail.contains("endless empty records"));
}

#[test]
fn a_write_key_is_replaced_before_its_limit_or_else_retired() {
    let text = &TEXT[..20 * MAX_CONTENT];
    let mut output = vec![0; 30 * MAX_RECORD];
    let (taken, made) = session(Layout::Tls13, 8).seal(text, &mut output).unwrap();
    assert_eq!((taken, made), (text.len(), text.len() + 20 * 22 + 2 * 27));
    let mut received = Vec::new();
    session(Layout::Tls13, 8).receive(&mut output[..made], &mut received).unwrap();
    assert!(received == text);

    let mut old = session(Layout::Tls12Gcm, 8);
    old.seal(&text[..3 * MAX_CONTENT], &mut output).unwrap();
    assert!(!old.is_worn_out());
    old.seal(b"x", &mut output).unwrap();
    assert!(old.is_worn_out());
    assert!(old.seal(text, &mut output).unwrap_err().detail.contains("use TLS 1.3"));
}
