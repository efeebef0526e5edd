//! Checks a server's certificate as libpq does.
//!
//! rustls alone refuses the certificates that PostgreSQL's manual tells people to make: one that is
//! its own root, and one with its host only in the common name.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        VerifierBuilderError, WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use x509_cert::{
    Certificate, TbsCertificate, Version,
    der::{Decode, Encode, oid::db::rfc4519::COMMON_NAME},
    ext::pkix::{SubjectAltName, name::GeneralName},
};

#[derive(Debug)]
pub(super) struct Verifier {
    /// Without it any certificate will do, if the server has its key.
    pub trust: Option<Trust>,
    pub algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
pub(super) struct Trust {
    roots: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
    checks_name: bool,
}

impl Trust {
    pub fn new(
        roots: Vec<CertificateDer<'static>>,
        revocations: Vec<CertificateRevocationListDer<'static>>,
        checks_name: bool,
        provider: &Arc<CryptoProvider>,
    ) -> Result<Self, VerifierBuilderError> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let builder = WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone());
        let chains = builder.with_crls(revocations).enforce_revocation_expiration().build()?;
        Ok(Self { roots, chains, checks_name })
    }

    fn check_chain(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), Error> {
        if self.roots.contains(certificate) {
            let validity = fields(certificate)?.validity;
            let [from, to] =
                [validity.not_before, validity.not_after].map(|at| at.to_unix_duration().as_secs());
            return match now.as_secs() {
                now if now < from => Err(CertificateError::NotValidYet.into()),
                now if now > to => Err(CertificateError::Expired.into()),
                _ => Ok(()),
            };
        }
        if fields(certificate)?.version == Version::V1 {
            let why = "the server's certificate is X.509 version 1; issue it again as version 3, \
                       or give the certificate itself as sslrootcert";
            return Err(Error::General(why.into()));
        }
        match self.chains.verify_server_cert(certificate, intermediates, name, &[], now) {
            // It comes to the name only once the chain is good.
            Ok(_)
            | Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

fn check_name(certificate: &CertificateDer<'_>, name: &ServerName<'_>) -> Result<(), Error> {
    let fields = fields(certificate)?;
    let alternatives = fields.get::<SubjectAltName>().map_err(|_| CertificateError::BadEncoding)?;
    let is_ip = matches!(name, ServerName::IpAddress(_));
    // The common name counts only if there is no alternative name of the host's kind.
    let has_alternative = alternatives.iter().flat_map(|(_, names)| &names.0).any(|it| match it {
        GeneralName::DnsName(_) => !is_ip,
        GeneralName::IpAddress(_) => is_ip,
        _ => false,
    });
    if has_alternative {
        return verify_server_name(&ParsedCertificate::try_from(certificate)?, name);
    }
    let host = name.to_str();
    let wildcard = host.split_once('.').filter(|_| !is_ip).map(|(_, rest)| format!("*.{rest}"));
    let mut attributes = fields.subject.0.iter().flat_map(|part| part.0.iter());
    let common_name = attributes.find(|it| it.oid == COMMON_NAME).map(|it| it.value.value());
    let is_it = |name: &str| common_name.is_some_and(|it| it.eq_ignore_ascii_case(name.as_bytes()));
    match is_it(&host) || wildcard.as_deref().is_some_and(is_it) {
        true => Ok(()),
        false => Err(CertificateError::NotValidForName.into()),
    }
}

fn fields(certificate: &CertificateDer<'_>) -> Result<TbsCertificate, CertificateError> {
    let parsed = Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    Ok(parsed.tbs_certificate)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(trust) = &self.trust {
            trust.check_chain(certificate, intermediates, name, now)?;
            if trust.checks_name {
                check_name(certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        // By its key alone, as rustls cannot read a certificate of X.509 version 1.
        let key = fields(certificate)?.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?.into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
