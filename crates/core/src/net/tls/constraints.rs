//! Name constraints, by which a CA's certificate limits the names that may be signed under it.

use std::{mem::discriminant, net::IpAddr};

use x509_parser::extensions::{GeneralName, GeneralSubtree, NameConstraints};

use super::{
    certificate::{Certificate, Refusal},
    names,
};

/// Checks the constraints of `issuer` on the certificates `below` it, of which the leaf is first.
pub(super) fn check(issuer: &Certificate, below: &[&Certificate]) -> Result<(), Refusal> {
    let Some(constraints) = issuer.name_constraints().map_err(|_| Refusal::Malformed)? else {
        return Ok(());
    };
    for (depth, certificate) in below.iter().enumerate() {
        let check_name = |name: &GeneralName| {
            if allows(constraints.value, name) {
                return Ok(());
            }
            Err(certificate.unfit(format!("has a name that its CA may not sign: {name}")))
        };
        let subject = certificate.subject();
        if subject.iter().next().is_some() {
            check_name(&GeneralName::DirectoryName(subject.clone()))?;
        }
        for address in subject.iter_email() {
            check_name(&GeneralName::RFC822Name(names::text(address).unwrap_or_default()))?;
        }
        names::alternative_names(certificate)?.iter().try_for_each(check_name)?;
        if depth == 0 {
            check_common_names(certificate, check_name)?;
        }
    }
    Ok(())
}

/// Without an alternative DNS name, each Common Name that looks like a domain is held to the
/// constraints. So is the one that would be taken for the host, whatever it looks like.
fn check_common_names(
    leaf: &Certificate,
    check_name: impl Fn(&GeneralName) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    let alternatives = names::alternative_names(leaf)?;
    if alternatives.iter().any(|name| matches!(name, GeneralName::DNSName(_))) {
        return Ok(());
    }
    for name in leaf.subject().iter_common_name().filter_map(names::text) {
        let is_domain_character = |it: char| it.is_ascii_alphanumeric() || "-._".contains(it);
        if name.contains('.') && name.chars().all(is_domain_character) {
            check_name(&GeneralName::DNSName(name))?;
        }
    }
    if alternatives.iter().any(|name| matches!(name, GeneralName::IPAddress(_))) {
        return Ok(());
    }
    let Some(host) = names::common_name(leaf) else { return Ok(()) };
    match host.parse() {
        Ok(IpAddr::V4(address)) => check_name(&GeneralName::IPAddress(&address.octets())),
        Ok(IpAddr::V6(address)) => check_name(&GeneralName::IPAddress(&address.octets())),
        Err(_) => check_name(&GeneralName::DNSName(host)),
    }
}

/// A name that cannot be compared with a constraint of its own kind is not allowed.
fn allows(constraints: &NameConstraints, name: &GeneralName) -> bool {
    let compare_with = |subtrees: &Option<Vec<GeneralSubtree>>| -> Option<Vec<bool>> {
        let bases = subtrees.iter().flatten().map(|subtree| &subtree.base);
        bases.filter(|base| is_same_kind(name, base)).map(|base| is_within(name, base)).collect()
    };
    let Some(permitted) = compare_with(&constraints.permitted_subtrees) else { return false };
    let Some(excluded) = compare_with(&constraints.excluded_subtrees) else { return false };
    (permitted.is_empty() || permitted.contains(&true)) && !excluded.contains(&true)
}

fn is_same_kind(name: &GeneralName, base: &GeneralName) -> bool {
    match (name, base) {
        (GeneralName::OtherName(one, _), GeneralName::OtherName(other, _)) => one == other,
        // A constraint that cannot be read might be about any name.
        (_, GeneralName::Invalid(..)) => true,
        _ => discriminant(name) == discriminant(base),
    }
}

/// Whether `name` lies under `base`, or `None` if the two cannot be compared.
fn is_within(name: &GeneralName, base: &GeneralName) -> Option<bool> {
    use GeneralName::{DNSName, DirectoryName, IPAddress, RFC822Name, URI};
    match (name, base) {
        (DNSName(name), DNSName(base)) => {
            let name = name.trim_end_matches('.').to_ascii_lowercase();
            let base = base.trim_end_matches('.').to_ascii_lowercase();
            Some(name.strip_suffix(&base).is_some_and(|head| {
                head.is_empty() || head.ends_with('.') || base.is_empty() || base.starts_with('.')
            }))
        }
        (IPAddress(address), IPAddress(range)) => {
            let (network, mask) = range.split_at(range.len() / 2);
            let agrees = |at: usize| (address[at] ^ network[at]) & mask[at] == 0;
            Some(address.len() == network.len() && (0..address.len()).all(agrees))
        }
        (DirectoryName(name), DirectoryName(base)) => Some(names::starts_with(name, base)),
        (RFC822Name(address), RFC822Name(base)) => {
            let (user, host) = address.rsplit_once('@')?;
            let (base_user, base_host) = base.rsplit_once('@').unwrap_or(("", base));
            Some((base_user.is_empty() || base_user == user) && is_host_within(host, base_host))
        }
        (URI(uri), URI(base)) => {
            let host = uri.split_once("://")?.1.split([':', '/']).next()?;
            Some(is_host_within(host, base))
        }
        _ => None,
    }
}

/// For mail addresses and URIs, a base is one host, or with a leading dot every host under it.
fn is_host_within(host: &str, base: &str) -> bool {
    let host = host.to_ascii_lowercase();
    let base = base.to_ascii_lowercase();
    if base.starts_with('.') { host.ends_with(&base) } else { host == base }
}
