//! libpq's `ssl` parameters, in rustls. The process's default provider stays as the program has it.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    ClientConfig, SupportedProtocolVersion,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
    version::{TLS12, TLS13},
};
use tallymark_std::Error;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    host::Host,
    parameters::{Parameters, invalid},
    verifier::{Trust, Verifier},
};

const MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
const VERSIONS: [&str; 4] = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];

pub(super) struct Tls {
    /// One of [`MODES`].
    mode: String,
    uses_system_roots: bool,
    sends_name: bool,
    allows_tls12: bool,
    allows_tls13: bool,
    roots: File,
    revocations: File,
    certificate: File,
    key: File,
}

/// A file in PEM. It is read for each connection, so that it can be renewed.
struct File {
    parameter: &'static str,
    given: Option<PathBuf>,
    default: Option<PathBuf>,
}

impl Tls {
    pub fn new(parameters: &Parameters, home: Option<PathBuf>) -> Result<Self, Error> {
        let uses_system_roots = parameters.get("sslrootcert") == Some("system");
        let mode = match parameters.choice("sslmode", &MODES)? {
            Some(mode) => mode,
            None if uses_system_roots => "verify-full",
            None if parameters.choice("requiressl", &["0", "1"])? == Some("1") => "require",
            None => "prefer",
        };
        if uses_system_roots && mode != "verify-full" {
            // Anyone can get a certificate from one of those authorities.
            return Err(invalid("sslrootcert=system needs sslmode=verify-full"));
        }
        if parameters.get("sslnegotiation") == Some("direct") && MODES[..3].contains(&mode) {
            return Err(invalid("sslnegotiation=direct needs sslmode=require or stronger"));
        }
        let oldest = parameters.choice("ssl_min_protocol_version", &VERSIONS)?;
        let newest = parameters.choice("ssl_max_protocol_version", &VERSIONS[2..])?;
        let file = |parameter, name| File {
            parameter,
            given: parameters.path(parameter),
            default: home.as_ref().map(|home| home.join(".postgresql").join(name)),
        };
        Ok(Self {
            mode: mode.into(),
            uses_system_roots,
            sends_name: parameters.choice("sslsni", &["0", "1"])? != Some("0"),
            allows_tls12: oldest != Some("TLSv1.3"),
            allows_tls13: newest != Some("TLSv1.2"),
            roots: file("sslrootcert", "root.crt"),
            revocations: file("sslcrl", "root.crl"),
            certificate: file("sslcert", "postgresql.crt"),
            key: file("sslkey", "postgresql.key"),
        })
    }

    /// How to connect first, and how if the server will not have that.
    pub fn attempts(&self, host: &Host) -> (SslMode, Option<SslMode>) {
        match &*self.mode {
            _ if host.is_unix_socket() => (SslMode::Disable, None),
            "disable" => (SslMode::Disable, None),
            "allow" => (SslMode::Disable, Some(SslMode::Require)),
            "prefer" => (SslMode::Prefer, Some(SslMode::Disable)),
            _ => (SslMode::Require, None),
        }
    }

    pub fn connector(&self, mode: SslMode) -> Result<MakeRustlsConnect, String> {
        #[allow(
            deprecated,
            reason = "ring builds quickly and anywhere, though it is not post-quantum"
        )]
        let ring = || Arc::new(rustls::crypto::ring::default_provider());
        let provider = CryptoProvider::get_default().cloned().unwrap_or_else(ring);
        let is_used = mode != SslMode::Disable;
        let trust = if is_used { self.trust(&provider)? } else { None };
        let verifier = Verifier { trust, algorithms: provider.signature_verification_algorithms };
        let versions: Vec<&SupportedProtocolVersion> =
            [self.allows_tls12.then_some(&TLS12), self.allows_tls13.then_some(&TLS13)]
                .into_iter()
                .flatten()
                .collect();
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&versions)
            .map_err(|why| unusable("the TLS versions", why))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match is_used && self.certificate.path().is_some() {
            true => {
                let key = self.key.read::<PrivateKeyDer<'_>>()?.pop();
                let key =
                    provider.key_provider.load_private_key(key.ok_or("sslcert needs sslkey")?);
                // Unlike `with_client_auth_cert`, this takes a certificate of X.509 version 1.
                let pair = CertifiedKey::new(
                    self.certificate.read()?,
                    key.map_err(|why| unusable("sslkey", why))?,
                );
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(pair)))
            }
            false => builder.with_no_client_auth(),
        };
        config.enable_sni = self.sends_name;
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(MakeRustlsConnect::new(config))
    }

    /// As in libpq, a file of roots is used in every mode if it is there.
    fn trust(&self, provider: &Arc<CryptoProvider>) -> Result<Option<Trust>, String> {
        let roots: Vec<CertificateDer<'_>> = match self.uses_system_roots {
            true => rustls_native_certs::load_native_certs().certs,
            false => self.roots.read()?,
        };
        match (roots.is_empty(), self.mode.starts_with("verify")) {
            (true, false) => Ok(None),
            (true, true) => Err(format!(
                "sslmode={} found no root certificates; set sslrootcert to a file, or to system",
                self.mode
            )),
            _ => Trust::new(roots, self.revocations.read()?, self.mode == "verify-full", provider)
                .map(Some)
                .map_err(|why| unusable("sslrootcert or sslcrl", why)),
        }
    }
}

impl File {
    fn path(&self) -> Option<&Path> {
        self.given.as_deref().or_else(|| self.default.as_deref().filter(|path| path.exists()))
    }

    /// Gives nothing only if there is no file to read.
    fn read<T: PemObject>(&self) -> Result<Vec<T>, String> {
        let Some(path) = self.path() else { return Ok(Vec::new()) };
        match T::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
            Ok(items) if items.is_empty() => {
                Err(unusable(self.parameter, "it must be in PEM, and not encrypted"))
            }
            outcome => outcome.map_err(|why| unusable(self.parameter, why)),
        }
    }
}

fn unusable(what: &str, why: impl Display) -> String {
    format!("cannot use {what}: {why}")
}
