//! The layout and the encryption of one record: RFC 8446 section 5 for TLS 1.3, and RFC 5288 and
//! RFC 7905 for TLS 1.2.

use rustls::{ConnectionTrafficSecrets, ContentType, Error};

use super::cipher::{Algorithm, Cipher, NONCE, TAG};

/// A record begins with its type, a version and its length.
pub(super) const HEADER: usize = 5;
pub(super) const MAX_CONTENT: usize = 16 * 1024;
/// The part of the nonce that AES-GCM sends with each record in TLS 1.2.
const EXPLICIT_NONCE: usize = 8;
/// The length of the longest record, with its header.
pub(crate) const MAX_RECORD: usize = HEADER + EXPLICIT_NONCE + MAX_CONTENT + TAG;

/// How many bytes follow this header.
pub(super) fn stated_length(header: &[u8; HEADER]) -> usize {
    u16::from_be_bytes([header[3], header[4]]).into()
}

/// The header of a record of `length` bytes, itself included.
pub(super) fn header(kind: ContentType, length: usize) -> [u8; HEADER] {
    let [high, low] = ((length - HEADER) as u16).to_be_bytes();
    [kind.into(), 3, 3, high, low]
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// The true type follows the content, and padding may follow that. Both are encrypted.
    Tls13,
    Tls12Gcm,
    Tls12ChaCha,
}

impl Layout {
    /// How much longer a record is than its content, if it has no padding.
    pub(super) fn overhead(self) -> usize {
        HEADER + self.explicit_nonce() + usize::from(self == Self::Tls13) + TAG
    }

    fn explicit_nonce(self) -> usize {
        if self == Self::Tls12Gcm { EXPLICIT_NONCE } else { 0 }
    }
}

/// A record that has been decrypted and authenticated.
pub(super) struct Opened<'a> {
    pub kind: ContentType,
    pub content: &'a [u8],
    pub is_padded: bool,
}

/// The key of one direction.
pub(super) struct Key {
    pub layout: Layout,
    /// The number of the next record.
    pub sequence: u64,
    cipher: Cipher,
    iv: [u8; NONCE],
}

impl Key {
    pub(super) fn new(
        (sequence, secrets): (u64, ConnectionTrafficSecrets),
        is_tls13: bool,
    ) -> Result<Self, Error> {
        use ConnectionTrafficSecrets::*;
        let unknown = || Error::General("the cipher suite is not known".into());
        let (algorithm, key, iv, layout) = match secrets {
            Aes128Gcm { key, iv } => (Algorithm::Aes128Gcm, key, iv, Layout::Tls12Gcm),
            Aes256Gcm { key, iv } => (Algorithm::Aes256Gcm, key, iv, Layout::Tls12Gcm),
            Chacha20Poly1305 { key, iv } => {
                (Algorithm::ChaCha20Poly1305, key, iv, Layout::Tls12ChaCha)
            }
            _ => return Err(unknown()),
        };
        Ok(Self {
            layout: if is_tls13 { Layout::Tls13 } else { layout },
            sequence,
            cipher: Cipher::new(algorithm, key.as_ref()).ok_or_else(unknown)?,
            iv: iv.as_ref().try_into().map_err(|_| unknown())?,
        })
    }

    /// Decrypts a whole record where it lies. It must be the one that comes `ahead` records after
    /// the next. The sequence number is left for the caller to advance.
    pub(super) fn open<'a>(&self, record: &'a mut [u8], ahead: u64) -> Option<Opened<'a>> {
        let sequence = self.sequence + ahead;
        let (header, rest) = record.split_first_chunk_mut::<HEADER>()?;
        let (explicit, rest) = rest.split_at_mut_checked(self.layout.explicit_nonce())?;
        let (text, &mut tag) = rest.split_last_chunk_mut::<TAG>()?;
        let mut nonce = self.nonce(sequence);
        nonce[NONCE - explicit.len()..].copy_from_slice(explicit);

        if self.layout != Layout::Tls13 {
            let aad = tls12_aad(sequence, header, text.len());
            let content = self.cipher.open(nonce, &aad, text, tag)?;
            return Some(Opened { kind: header[0].into(), content, is_padded: false });
        }
        let text = self.cipher.open(nonce, header, text, tag)?;
        let end = text.iter().rposition(|&byte| byte != 0)?;
        let is_padded = end + 1 < text.len();
        Some(Opened { kind: text[end].into(), content: &text[..end], is_padded })
    }

    /// Encrypts `content` as the next record, straight into the start of `output`. Returns the
    /// record's length.
    pub(super) fn seal(
        &mut self,
        kind: ContentType,
        content: &[u8],
        output: &mut [u8],
    ) -> Result<usize, Error> {
        let length = content.len() + self.layout.overhead();
        let record = output.get_mut(..length).ok_or(Error::EncryptError)?;
        let (start, rest) = record.split_at_mut(HEADER);
        let (explicit, rest) = rest.split_at_mut(self.layout.explicit_nonce());
        let nonce = self.nonce(self.sequence);
        explicit.copy_from_slice(&nonce[NONCE - explicit.len()..]);

        let is_tls13 = self.layout == Layout::Tls13;
        let header = header(if is_tls13 { ContentType::ApplicationData } else { kind }, length);
        start.copy_from_slice(&header);
        let (aad, suffix): (&[u8], &[u8]) = if is_tls13 {
            (&header, &[kind.into()])
        } else {
            (&tls12_aad(self.sequence, &header, content.len()), &[])
        };
        self.sequence += 1;
        self.cipher.seal(nonce, aad, content, suffix, rest).ok_or(Error::EncryptError)?;
        Ok(length)
    }

    fn nonce(&self, sequence: u64) -> [u8; NONCE] {
        let mut nonce = self.iv;
        for (byte, mask) in nonce.iter_mut().rev().zip(sequence.to_le_bytes()) {
            *byte ^= mask;
        }
        nonce
    }
}

/// What TLS 1.2 authenticates beside a record's content.
fn tls12_aad(sequence: u64, header: &[u8; HEADER], content_length: usize) -> [u8; 13] {
    let mut aad = [0; 13];
    aad[..8].copy_from_slice(&sequence.to_be_bytes());
    aad[8..11].copy_from_slice(&header[..3]);
    aad[11..].copy_from_slice(&(content_length as u16).to_be_bytes());
    aad
}
