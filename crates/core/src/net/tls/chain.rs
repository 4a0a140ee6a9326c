//! Finds a path from the server's certificate to one that the user trusts, by the rules of OpenSSL
//! as curl sets it up. The public web's rules, which rustls follows, refuse much that private
//! clusters use: a CA's certificate on the server itself, and X.509 version 1.

use x509_parser::x509::X509Version;

use super::{
    certificate::{Algorithms, Certificate, Refusal},
    constraints, extensions, names,
};

/// A server chooses the intermediates, so the search among them must have an end.
const MAX_SIGNATURES: usize = 100;

pub(super) struct Search<'a> {
    pub(super) anchors: &'a [Certificate<'a>],
    pub(super) intermediates: &'a [Certificate<'a>],
    pub(super) algorithms: &'a Algorithms,
    pub(super) now_unix_s: i64,
}

impl<'a> Search<'a> {
    pub(super) fn verify(&self, leaf: &'a Certificate<'a>) -> Result<(), Refusal> {
        let mut budget = MAX_SIGNATURES;
        self.extend(&mut vec![leaf], &mut budget)
    }

    /// Tries each issuer of the last certificate of `path`, trusted ones first.
    fn extend(
        &self,
        path: &mut Vec<&'a Certificate<'a>>,
        budget: &mut usize,
    ) -> Result<(), Refusal> {
        let last = path[path.len() - 1];
        if self.anchors.iter().any(|anchor| anchor.der == last.der) {
            return self.check_path(path);
        }
        let mut first_refusal = None;
        for issuer in self.anchors.iter().chain(self.intermediates) {
            if !names::same(issuer.subject(), last.issuer())
                || path.iter().any(|used| is_same_subject_and_key(used, issuer))
            {
                continue;
            }
            if *budget == 0 {
                break;
            }
            *budget -= 1;
            path.push(issuer);
            let result = last
                .check_signed_by(issuer, self.algorithms)
                .and_then(|()| extensions::check_authority_key(last, issuer))
                .and_then(|()| self.extend(path, budget));
            path.pop();
            match result {
                Ok(()) => return Ok(()),
                Err(refusal) => first_refusal = first_refusal.or(Some(refusal)),
            }
        }
        Err(first_refusal.unwrap_or_else(|| Refusal::UnknownIssuer(last.issuer().to_string())))
    }

    /// Checks all but the signatures of a path that runs from the leaf to an anchor.
    fn check_path(&self, path: &[&Certificate]) -> Result<(), Refusal> {
        for certificate in path {
            self.check_dates(certificate)?;
            extensions::check_all(certificate)?;
        }
        extensions::check_fit_for_server(path[0])?;
        for (depth, issuer) in path.iter().enumerate().skip(1) {
            check_authority(issuer, &path[1..depth], depth == path.len() - 1)?;
            constraints::check(issuer, &path[..depth])?;
        }
        Ok(())
    }

    fn check_dates(&self, certificate: &Certificate) -> Result<(), Refusal> {
        let validity = certificate.validity();
        if self.now_unix_s < validity.not_before.timestamp() {
            return Err(certificate.unfit(format!("is not valid before {}", validity.not_before)));
        }
        if self.now_unix_s > validity.not_after.timestamp() {
            return Err(certificate.unfit(format!("expired on {}", validity.not_after)));
        }
        Ok(())
    }
}

/// A path holds each subject and key only once. So a self-signed certificate that has been made
/// anew is not trusted on the strength of the old one.
fn is_same_subject_and_key(one: &Certificate, other: &Certificate) -> bool {
    one.public_key().raw == other.public_key().raw && names::same(one.subject(), other.subject())
}

/// Checks that `issuer` may sign certificates, with the CAs `below` between it and the leaf.
fn check_authority(
    issuer: &Certificate,
    below: &[&Certificate],
    is_anchor: bool,
) -> Result<(), Refusal> {
    let is_self_issued = |it: &Certificate| names::same(it.subject(), it.issuer());
    let usage = issuer.key_usage().map_err(|_| Refusal::Malformed)?;
    let constraints = issuer.basic_constraints().map_err(|_| Refusal::Malformed)?;
    let is_ca = match &constraints {
        Some(constraints) => constraints.value.ca,
        // Old roots do not say that they are CAs.
        None => {
            let is_version_1_root = issuer.version() == X509Version::V1 && is_self_issued(issuer);
            is_anchor && (is_version_1_root || usage.is_some())
        }
    };
    if !is_ca || usage.is_some_and(|usage| !usage.value.key_cert_sign()) {
        return Err(issuer.unfit("has signed another certificate, but is not a CA's"));
    }
    if let Some(most) = constraints.and_then(|it| it.value.path_len_constraint)
        && below.iter().filter(|it| !is_self_issued(it)).count() > most as usize
    {
        return Err(issuer.unfit(format!("allows only {most} CAs below it")));
    }
    Ok(())
}
