//! What the extensions of a certificate allow it to be used for.

use std::collections::HashSet;

use x509_parser::extensions::{GeneralName, ParsedExtension};

use super::{
    certificate::{Certificate, Refusal},
    names,
};

/// The extension of a proxy certificate (RFC 3820), which stands for a user and never for a server.
const PROXY_CERT_INFO: &str = "1.3.6.1.5.5.7.1.14";

/// The extensions that limit a certificate: key usage, alternative names, basic constraints, name
/// constraints, authority key, extended key usage and Netscape's type. To skip one that cannot be
/// read would lift its limit.
const LIMITS: [&str; 7] = [
    "2.5.29.15",
    "2.5.29.17",
    "2.5.29.19",
    "2.5.29.30",
    "2.5.29.35",
    "2.5.29.37",
    "2.16.840.1.113730.1.1",
];

/// Checks what holds for every certificate of a path.
pub(super) fn check_all(certificate: &Certificate) -> Result<(), Refusal> {
    let mut limits_seen = HashSet::new();
    for extension in certificate.extensions() {
        let id = extension.oid.to_id_string();
        let parsed = extension.parsed_extension();
        let is_limit = LIMITS.contains(&id.as_str());
        let fault = if is_limit && parsed.error().is_some() {
            format!("has the extension {id} in a form that cannot be read")
        } else if is_limit && !limits_seen.insert(id.clone()) {
            format!("has the extension {id} twice")
        } else if extension.critical && !may_be_critical(parsed) {
            format!("has the unsupported critical extension {id}")
        } else if id == PROXY_CERT_INFO {
            "is a proxy certificate".into()
        } else if matches!(parsed, ParsedExtension::ExtendedKeyUsage(usage) if !usage.server_auth) {
            "has an extended key usage without serverAuth".into()
        } else {
            continue;
        };
        return Err(certificate.unfit(fault));
    }
    Ok(())
}

/// Policies and revocation lists are among these although they are not checked, as in curl.
fn may_be_critical(extension: &ParsedExtension) -> bool {
    use ParsedExtension::*;
    matches!(
        extension,
        BasicConstraints(_)
            | CertificatePolicies(_)
            | CRLDistributionPoints(_)
            | ExtendedKeyUsage(_)
            | InhibitAnyPolicy(_)
            | KeyUsage(_)
            | NameConstraints(_)
            | NSCertType(_)
            | PolicyConstraints(_)
            | PolicyMappings(_)
            | SubjectAlternativeName(_)
    )
}

/// Checks that nothing keeps `leaf` from being a TLS server's certificate.
pub(super) fn check_fit_for_server(leaf: &Certificate) -> Result<(), Refusal> {
    for extension in leaf.extensions() {
        match extension.parsed_extension() {
            ParsedExtension::KeyUsage(usage)
                if !(usage.digital_signature()
                    || usage.key_encipherment()
                    || usage.key_agreement()) =>
            {
                return Err(leaf.unfit("has a key usage that does not allow TLS"));
            }
            ParsedExtension::NSCertType(kind) if !kind.ssl_server() => {
                return Err(leaf.unfit("has a Netscape certificate type that is not a server's"));
            }
            _ => {}
        }
    }
    Ok(())
}

/// If `certificate` says which certificate of its CA signed it, checks that `issuer` is that one.
pub(super) fn check_authority_key(
    certificate: &Certificate,
    issuer: &Certificate,
) -> Result<(), Refusal> {
    let wanted = certificate.extensions().iter().find_map(|it| match it.parsed_extension() {
        ParsedExtension::AuthorityKeyIdentifier(wanted) => Some(wanted),
        _ => None,
    });
    let Some(wanted) = wanted else { return Ok(()) };
    let key_id = issuer.extensions().iter().find_map(|it| match it.parsed_extension() {
        ParsedExtension::SubjectKeyIdentifier(id) => Some(id),
        _ => None,
    });
    let other_key = wanted.key_identifier.as_ref().zip(key_id).is_some_and(|(a, b)| a != b);
    let other_serial = wanted.authority_cert_serial.is_some_and(|it| it != issuer.raw_serial());
    let other_issuer = matches!(
        wanted.authority_cert_issuer.as_deref(),
        Some([GeneralName::DirectoryName(name), ..]) if !names::same(name, issuer.issuer())
    );
    if other_key || other_serial || other_issuer {
        let fault = format!("names another certificate of \"{}\" as its CA", issuer.subject());
        return Err(certificate.unfit(fault));
    }
    Ok(())
}
