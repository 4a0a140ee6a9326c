//! The names in a certificate: which hosts it is for, and whether two names are the same.

use std::net::IpAddr;

use rustls::pki_types::ServerName;
use x509_parser::{
    asn1_rs::Tag,
    extensions::GeneralName,
    x509::{AttributeTypeAndValue, X509Name},
};

use super::certificate::{Certificate, Refusal};

/// Checks that `leaf` is for `server`. As in curl, the Common Name counts only if there is no
/// alternative name of a host.
pub(super) fn check_host(leaf: &Certificate, server: &ServerName) -> Result<(), Refusal> {
    let host = server.to_str();
    let address = host.parse::<IpAddr>().ok();
    let mut names = Vec::new();
    for name in alternative_names(leaf)? {
        match name {
            GeneralName::DNSName(name) if address.is_none() && matches(name, &host) => {
                return Ok(());
            }
            GeneralName::DNSName(name) => names.push(format!("DNS:{name}")),
            GeneralName::IPAddress(octets) => match to_address(octets) {
                Some(named) if Some(named) == address => return Ok(()),
                Some(named) => names.push(format!("IP:{named}")),
                None => return Err(Refusal::Malformed),
            },
            _ => {}
        }
    }
    if names.is_empty() {
        let name = common_name(leaf).unwrap_or_default();
        if name == host || (address.is_none() && matches(name, &host)) {
            return Ok(());
        }
        names.push(format!("CN={name}"));
    }
    Err(Refusal::WrongName { host: host.into(), names: names.join(", ") })
}

/// A wildcard stands for one whole label, and needs two more behind it.
fn matches(pattern: &str, host: &str) -> bool {
    let pattern = pattern.strip_suffix('.').unwrap_or(pattern);
    let host = host.strip_suffix('.').unwrap_or(host);
    match (pattern.strip_prefix("*."), host.split_once('.')) {
        (Some(parent), Some((_, rest))) => {
            parent.contains('.') && parent.eq_ignore_ascii_case(rest)
        }
        _ => pattern.eq_ignore_ascii_case(host),
    }
}

/// Whether two distinguished names are equal, whatever their case and type of string.
pub(super) fn same(one: &X509Name, other: &X509Name) -> bool {
    starts_with(one, other) && starts_with(other, one)
}

pub(super) fn starts_with(name: &X509Name, prefix: &X509Name) -> bool {
    let mut attributes = name.iter_attributes();
    prefix.iter_attributes().all(|wanted| {
        attributes.next().is_some_and(|it| {
            it.attr_type() == wanted.attr_type() && canonical(it) == canonical(wanted)
        })
    })
}

/// An attribute's value in UTF-8 and lower case, with single spaces between its words.
fn canonical(attribute: &AttributeTypeAndValue) -> Vec<u8> {
    let bytes = attribute.as_slice();
    let decode = |width: usize| -> Vec<u8> {
        let code = |unit: &[u8]| unit.iter().fold(0, |code, &byte| code << 8 | u32::from(byte));
        let characters = bytes.chunks(width).map(|unit| char::from_u32(code(unit)));
        String::from_iter(characters.map(|it| it.unwrap_or(char::REPLACEMENT_CHARACTER))).into()
    };
    let text = match attribute.attr_value().tag() {
        Tag::T61String => decode(1),
        Tag::BmpString => decode(2),
        Tag::UniversalString => decode(4),
        _ => bytes.to_vec(),
    };
    let words = text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(&b' ').to_ascii_lowercase()
}

pub(super) fn alternative_names<'a>(
    certificate: &'a Certificate,
) -> Result<&'a [GeneralName<'a>], Refusal> {
    let extension = certificate.subject_alternative_name().map_err(|_| Refusal::Malformed)?;
    let names = extension.map_or(&[][..], |extension| &extension.value.general_names);
    // A name that cannot be read would escape the constraints, and let the Common Name count.
    if names.iter().any(|name| matches!(name, GeneralName::Invalid(..))) {
        return Err(Refusal::Malformed);
    }
    Ok(names)
}

/// The last Common Name, which is the one that curl takes for the host.
pub(super) fn common_name<'a>(certificate: &'a Certificate) -> Option<&'a str> {
    text(certificate.subject().iter_common_name().last()?)
}

/// The bytes of a wide string may spell a host's name and mean something else, so it has no text.
pub(super) fn text<'a>(attribute: &'a AttributeTypeAndValue) -> Option<&'a str> {
    match attribute.attr_value().tag() {
        Tag::BmpString | Tag::UniversalString => None,
        _ => str::from_utf8(attribute.as_slice()).ok(),
    }
}

fn to_address(octets: &[u8]) -> Option<IpAddr> {
    let v4 = <[u8; 4]>::try_from(octets).map(IpAddr::from);
    v4.or_else(|_| <[u8; 16]>::try_from(octets).map(IpAddr::from)).ok()
}
