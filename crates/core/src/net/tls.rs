use std::{
    fmt::Display,
    path::Path,
    sync::{Arc, OnceLock},
};

use rustls::{
    CipherSuite, ClientConfig, ClientConnection, DigitallySignedStruct, SignatureScheme,
    SupportedCipherSuite,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};

use crate::{Error, Failure, FailureKind, Network, Tuning, read_bounded};

/// The run's TLS settings. The user's files are read at once; the system's roots only when an
/// https URL is met, since a machine may have none.
pub(crate) struct Tls {
    provider: Arc<CryptoProvider>,
    insecure: bool,
    tuning: Tuning,
    roots: Vec<CertificateDer<'static>>,
    identity: Option<Arc<SingleCertAndKey>>,
    config: OnceLock<Result<Arc<ClientConfig>, rustls::Error>>,
}

impl Tls {
    pub(crate) fn new(network: &Network) -> Result<Self, Error> {
        let mut provider = rustls::crypto::aws_lc_rs::default_provider();
        // The cheapest cipher first, as browsers and Go offer it.
        provider
            .cipher_suites
            .sort_by_key(|suite| suite.suite() != CipherSuite::TLS13_AES_128_GCM_SHA256);
        narrow(&mut provider.cipher_suites, &network.tuning)?;
        let identity = network.cert.as_deref().map(|cert| {
            let path = network.key.as_deref().unwrap_or(cert);
            let key = PrivateKeyDer::from_pem_slice(&read(path)?)
                .map_err(bad(path, "no PEM private key"))?;
            let pair = CertifiedKey::from_der(certificates(cert)?, key, &provider);
            Ok(Arc::new(pair.map_err(bad(path, "not the certificate's key"))?.into()))
        });
        let roots: Result<Vec<_>, _> =
            network.ca_certs.iter().map(|path| certificates(path)).collect();
        Ok(Self {
            identity: identity.transpose()?,
            roots: roots?.concat(),
            provider: provider.into(),
            insecure: network.insecure,
            tuning: network.tuning.clone(),
            config: OnceLock::new(),
        })
    }

    pub(crate) fn config(&self) -> Result<Arc<ClientConfig>, rustls::Error> {
        self.config.get_or_init(|| self.build().map(Arc::new)).clone()
    }

    pub(crate) fn session(&self, host: &str) -> Result<ClientConnection, Failure> {
        let host = self.tuning.server_name.as_deref().unwrap_or(host);
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned())
            .map_err(|error| Failure::new(FailureKind::Tls, error))?;
        Ok(ClientConnection::new(self.config()?, name)?)
    }

    fn build(&self) -> Result<ClientConfig, rustls::Error> {
        let provider = self.provider.clone();
        let verifier: Arc<dyn ServerCertVerifier> = if self.insecure {
            Arc::new(AnyCertificate(provider.clone()))
        } else {
            let roots = self.roots.clone();
            Arc::new(rustls_platform_verifier::Verifier::new_with_extra_roots(
                roots,
                provider.clone(),
            )?)
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        let mut config = match self.identity.clone() {
            Some(identity) => builder.with_client_cert_resolver(identity),
            None => builder.with_no_client_auth(),
        };
        if self.tuning.no_resumption {
            config.resumption = rustls::client::Resumption::disabled();
        }
        Ok(config)
    }
}

fn narrow(suites: &mut Vec<SupportedCipherSuite>, tuning: &Tuning) -> Result<(), Error> {
    let name =
        |suite: &SupportedCipherSuite| format!("{:?}", suite.suite()).replace("TLS13_", "TLS_");
    let known: Vec<_> = suites.iter().map(name).collect();
    if let Some(unknown) = tuning.ciphers.iter().find(|cipher| !known.contains(cipher)) {
        return Err(Error::invalid(format!(
            "the cipher {unknown} cannot be offered; these can: {}",
            known.join(":")
        )));
    }
    suites.retain(|suite| {
        let minor = if suite.tls13().is_some() { 3 } else { 2 };
        (tuning.ciphers.is_empty() || tuning.ciphers.contains(&name(suite)))
            && tuning.tls_minor_version.is_none_or(|only| only == minor)
    });
    if suites.is_empty() {
        Err(Error::invalid("none of the ciphers belongs to that version of TLS"))
    } else {
        Ok(())
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    read_bounded(path, 16).map_err(bad(path, "cannot be read"))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found = CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<Vec<_>, _>>();
    match found.map_err(bad(path, "cannot read certificates"))? {
        found if found.is_empty() => Err(bad(path, "no certificate")("expected a PEM file")),
        found => Ok(found),
    }
}

fn bad<E: Display>(path: &Path, what: &str) -> impl FnOnce(E) -> Error {
    move |cause| Error::Certificate { path: path.into(), cause: format!("{what}: {cause}") }
}

#[derive(Debug)]
struct AnyCertificate(Arc<CryptoProvider>);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, cert, signed, &self.0.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, cert, signed, &self.0.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}
