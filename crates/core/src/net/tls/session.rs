//! A TLS connection after its handshake. It walks the records that arrive and decrypts them where
//! they lie, which rustls cannot do. It does no I/O.

use rustls::{
    AlertDescription, ContentType, Error, HandshakeType, SupportedCipherSuite,
    client::{ClientConnectionData, UnbufferedClientConnection},
    kernel::KernelConnection,
};

use super::{
    record::{self, HEADER, Key, Layout, MAX_CONTENT, MAX_RECORD},
    skim::{Leap, Skimmer},
};
use crate::{Failure, FailureKind, net::Receiver};

/// The limit on a handshake message, as rustls has it.
const MAX_MESSAGE: usize = 64 * 1024;
/// More records without data than this, in a row, would only keep a request from timing out.
const MAX_IDLE_RECORDS: u32 = 256;
const WARNING: u8 = 1;
/// A handshake message that announces a new key, and asks for none in return.
const KEY_UPDATE: [u8; 5] = [24, 0, 0, 1, 0];

/// What is left to rustls after the handshake.
pub(super) trait Secrets {
    fn next_read_key(&mut self) -> Result<Key, Error>;
    fn next_write_key(&mut self) -> Result<Key, Error>;
    fn store_ticket(&mut self, ticket: &[u8]) -> Result<(), Error>;
}

impl Secrets for KernelConnection<ClientConnectionData> {
    fn next_read_key(&mut self) -> Result<Key, Error> {
        Key::new(self.update_rx_secret()?, true)
    }

    fn next_write_key(&mut self) -> Result<Key, Error> {
        Key::new(self.update_tx_secret()?, true)
    }

    fn store_ticket(&mut self, ticket: &[u8]) -> Result<(), Error> {
        self.handle_new_session_ticket(ticket)
    }
}

pub(crate) struct Session {
    secrets: Box<dyn Secrets>,
    read_key: Key,
    write_key: Key,
    /// How many records one key may safely encrypt.
    write_limit: u64,
    /// The server has asked for a new write key.
    owes_key_update: bool,
    /// The start of a record whose end has not arrived.
    partial_record: Vec<u8>,
    /// The start of a handshake message whose end is in a later record.
    partial_message: Vec<u8>,
    idle_records: u32,
    skimmer: Skimmer,
    is_closed: bool,
}

impl Session {
    pub(super) fn after_handshake(tls: UnbufferedClientConnection) -> Result<Self, Failure> {
        let (keys, secrets) = tls.dangerous_into_kernel_connection()?;
        let (is_tls13, write_limit) = match secrets.negotiated_cipher_suite() {
            SupportedCipherSuite::Tls13(suite) => (true, suite.common.confidentiality_limit),
            SupportedCipherSuite::Tls12(suite) => (false, suite.common.confidentiality_limit),
        };
        let read_key = Key::new(keys.rx, is_tls13)?;
        let write_key = Key::new(keys.tx, is_tls13)?;
        Ok(Self::new(Box::new(secrets), read_key, write_key, write_limit))
    }

    pub(super) fn new(
        secrets: Box<dyn Secrets>,
        read_key: Key,
        write_key: Key,
        write_limit: u64,
    ) -> Self {
        Self {
            secrets,
            read_key,
            write_key,
            write_limit,
            owes_key_update: false,
            partial_record: Vec::new(),
            partial_message: Vec::new(),
            idle_records: 0,
            skimmer: Skimmer::default(),
            is_closed: false,
        }
    }

    /// Whether the server has sent its close_notify alert.
    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Whether the connection should take no more requests. TLS 1.2 cannot replace a key.
    pub(crate) fn is_worn_out(&self) -> bool {
        !self.is_tls13() && self.write_key.sequence >= self.write_limit / 2
    }

    /// How many bytes have been read that are not a whole record yet.
    pub(crate) fn held(&self) -> usize {
        self.partial_record.len()
    }

    /// How many more bytes would complete the record, or the header, that is held.
    pub(crate) fn missing(&self) -> Result<usize, Failure> {
        Ok(self.length_of(&self.partial_record)? - self.held())
    }

    /// Walks the next bytes from the socket, and gives their content to `receiver`.
    pub(crate) fn receive(
        &mut self,
        mut input: &mut [u8],
        receiver: &mut impl Receiver,
    ) -> Result<(), Failure> {
        while !input.is_empty() && !self.is_closed {
            if self.held() == 0
                && let Some(record) = input.split_off_mut(..self.length_of(input)?)
            {
                self.take_record(record, receiver)?;
                continue;
            }
            let (part, rest) = input.split_at_mut(self.missing()?.min(input.len()));
            input = rest;
            self.partial_record.extend_from_slice(part);
            if self.missing()? == 0 {
                let mut record = std::mem::take(&mut self.partial_record);
                self.take_record(&mut record, receiver)?;
            }
        }
        Ok(())
    }

    /// The length of the record that begins `bytes`, or of a header if they are fewer than that.
    fn length_of(&self, bytes: &[u8]) -> Result<usize, Failure> {
        let Some(header) = bytes.first_chunk() else { return Ok(HEADER) };
        let length = HEADER + record::stated_length(header);
        let overhead = self.read_key.layout.overhead();
        if !(overhead..=overhead + MAX_CONTENT).contains(&length) {
            return Err(violation("a record of an impossible length"));
        }
        Ok(length)
    }

    fn take_record(
        &mut self,
        record: &mut [u8],
        receiver: &mut impl Receiver,
    ) -> Result<(), Failure> {
        let length = record.len();
        let body_left = receiver.skimmable();
        if self.looks_like_data(record)
            && let Some(content) = self.skimmer.skim(length, body_left)
        {
            self.read_key.sequence += 1;
            self.idle_records = 0;
            receiver.skim(content);
            return Ok(());
        }

        let opened = self.read_key.open(record, 0);
        let opened = opened.ok_or_else(|| self.skimmer.explain_bad_record())?;
        self.read_key.sequence += 1;
        self.skimmer.note_opened(length, &opened, body_left)?;
        self.idle_records += 1;
        match opened.kind {
            _ if self.idle_records > MAX_IDLE_RECORDS => Err(violation("endless empty records")),
            ContentType::Handshake => self.take_messages(opened.content),
            _ if !self.partial_message.is_empty() => Err(violation("half a handshake message")),
            ContentType::ApplicationData if opened.content.is_empty() => Ok(()),
            ContentType::ApplicationData => {
                self.idle_records = 0;
                receiver.take(opened.content);
                Ok(())
            }
            ContentType::Alert => self.take_alert(opened.content),
            _ => Err(violation("a record of an unexpected type")),
        }
    }

    fn looks_like_data(&self, record: &[u8]) -> bool {
        self.partial_message.is_empty()
            && record.starts_with(&record::header(ContentType::ApplicationData, record.len()))
    }

    fn take_alert(&mut self, alert: &[u8]) -> Result<(), Failure> {
        let &[level, description] = alert else { return Err(violation("a malformed alert")) };
        match AlertDescription::from(description) {
            AlertDescription::CloseNotify => self.is_closed = true,
            AlertDescription::UserCanceled if level == WARNING => {}
            _ if level == WARNING && !self.is_tls13() => {}
            description => return Err(Error::AlertReceived(description).into()),
        }
        Ok(())
    }

    fn take_messages(&mut self, content: &[u8]) -> Result<(), Failure> {
        let mut messages = std::mem::take(&mut self.partial_message);
        messages.extend_from_slice(content);
        let mut unread = &messages[..];
        while let Some((&[kind, high, middle, low], rest)) = unread.split_first_chunk() {
            let length = u32::from_be_bytes([0, high, middle, low]) as usize;
            if length > MAX_MESSAGE {
                return Err(violation("a handshake message over 64 KiB"));
            }
            let Some((body, rest)) = rest.split_at_checked(length) else { break };
            unread = rest;
            match (HandshakeType::from(kind), body) {
                (HandshakeType::NewSessionTicket, _) => self.secrets.store_ticket(body)?,
                // Nothing may follow in the same record, since that would be under the old key.
                (HandshakeType::KeyUpdate, &[requested @ (0 | 1)]) if rest.is_empty() => {
                    self.read_key = self.secrets.next_read_key()?;
                    self.owes_key_update |= requested == 1;
                }
                // A client may ignore an invitation to renegotiate.
                (HandshakeType::HelloRequest, []) if !self.is_tls13() => {}
                _ => return Err(violation("an unexpected handshake message")),
            }
        }
        self.partial_message = unread.into();
        Ok(())
    }

    /// The longest leap within the next `waiting` bytes, if one is worth trying. It can be made
    /// only while no bytes are [held](Self::held).
    pub(crate) fn plan_leap(&self, waiting: usize, receiver: &impl Receiver) -> Option<Leap> {
        self.skimmer.plan_leap(waiting, receiver.skimmable())
    }

    /// Counts a leap's records, if `last` is the record that it should end with. If so, the caller
    /// must drop them from the socket. If not, nothing has changed, and they must be read.
    pub(crate) fn land(
        &mut self,
        leap: Leap,
        last: &mut [u8],
        receiver: &mut impl Receiver,
    ) -> Result<bool, Failure> {
        let is_in_place = last.len() == leap.record_length && self.looks_like_data(last);
        let opened = is_in_place.then(|| self.read_key.open(last, leap.unread_records)).flatten();
        let Some(opened) = opened else {
            self.skimmer.note_missed_leap();
            return Ok(false);
        };
        self.skimmer.note_skimmed(leap.unread_records);
        self.skimmer.note_opened(leap.record_length, &opened, receiver.skimmable())?;
        self.read_key.sequence += leap.unread_records + 1;
        self.idle_records = 0;
        receiver.skim(leap.unread_content);
        receiver.take(opened.content);
        Ok(true)
    }

    /// Encrypts as much of `bytes` as `output` has room for, and returns how many bytes it took and
    /// how many it made.
    pub(crate) fn seal(
        &mut self,
        bytes: &[u8],
        output: &mut [u8],
    ) -> Result<(usize, usize), Failure> {
        let mut taken = 0;
        let mut made = 0;
        for content in bytes.chunks(MAX_CONTENT) {
            if self.owes_key_update || self.write_key.sequence + 1 >= self.write_limit {
                made += self.update_write_key(&mut output[made..])?;
            }
            let room = &mut output[made..];
            made += self.write_key.seal(ContentType::ApplicationData, content, room)?;
            taken += content.len();
            if output.len() - made < 2 * MAX_RECORD {
                break;
            }
        }
        Ok((taken, made))
    }

    fn update_write_key(&mut self, output: &mut [u8]) -> Result<usize, Failure> {
        if !self.is_tls13() {
            let detail = "the upload is too long for one key of TLS 1.2; use TLS 1.3, or parts";
            return Err(Failure::new(FailureKind::ClientLimit, detail));
        }
        let made = self.write_key.seal(ContentType::Handshake, &KEY_UPDATE, output)?;
        self.write_key = self.secrets.next_write_key()?;
        self.owes_key_update = false;
        Ok(made)
    }

    fn is_tls13(&self) -> bool {
        self.read_key.layout == Layout::Tls13
    }
}

fn violation(what: &str) -> Failure {
    Failure::new(FailureKind::Tls, format_args!("the server broke the rules of TLS with {what}"))
}
