use std::{fmt, panic::AssertUnwindSafe, sync::Arc};

use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tallymark::{Error, ErrorKind};
use tokio_rustls::TlsAcceptor;

/// A chain of certificates and its private key, with which a server speaks TLS 1.2 and 1.3.
#[derive(Clone)]
// Wrapped so that `Settings` stays unwind safe, as it was released.
pub struct Certificate(pub(crate) Arc<AssertUnwindSafe<TlsAcceptor>>);

impl Certificate {
    /// Reads both as PEM. The server's own certificate comes first, and the key must not be encrypted.
    pub fn from_pem(chain: &str, key: &str) -> Result<Self, Error> {
        // The parser's own errors quote the text, which may be the key.
        let invalid = |message: &str| Error::new(ErrorKind::InvalidInput, message.to_owned());
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain.as_bytes()).collect();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain.ok_or_else(|| invalid("the certificate must be whole, and in PEM"))?;
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
            .map_err(|_| invalid("the private key must be whole, in PEM, and not encrypted"))?;
        #[allow(
            deprecated,
            reason = "ring builds quickly and anywhere, though it is not post-quantum"
        )]
        let ring = || Arc::new(rustls::crypto::ring::default_provider());
        let provider = CryptoProvider::get_default().cloned().unwrap_or_else(ring);
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        let mut config = config.map_err(|why| match why {
            rustls::Error::InconsistentKeys(_) => {
                invalid("the private key does not belong to the first certificate")
            }
            why => invalid(&format!("the certificate or its key cannot be used: {why}")),
        })?;
        config.alpn_protocols = vec![b"http/1.1".into(), b"http/1.0".into()];
        Ok(Self(Arc::new(AssertUnwindSafe(Arc::new(config).into()))))
    }
}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificate").finish_non_exhaustive()
    }
}
