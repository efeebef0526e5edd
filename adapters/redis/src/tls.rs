//! TLS that leaves the process's default provider as the program has it.

use std::{
    fmt::Display,
    io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof},
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

use redis::{ErrorKind, RedisError, RedisResult};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
};
use tallymark_std::os::ProcessLocal;

use crate::{
    address::{Host, Tls},
    connection::FULL,
    socket::Socket,
};

pub(crate) fn connect(
    host: &Host,
    tls: &Tls,
    timeout: Duration,
) -> RedisResult<StreamOwned<ClientConnection, Socket>> {
    let name = ServerName::try_from(host.name.clone()).map_err(|why| invalid("the host", why))?;
    let mut session =
        ClientConnection::new(Arc::new(config(tls)?), name).map_err(|why| invalid("TLS", why))?;
    let mut socket = Socket::connect(host, timeout)?;
    match session.complete_io(&mut socket) {
        Ok(_) => Ok(StreamOwned::new(session, socket)),
        // A full Redis does no handshake, so it cannot say that it is full.
        Err(error) if matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof) => {
            let why = format!("it hung up during the TLS handshake, as it does at its {FULL}");
            Err(redis::make_extension_error("ERR".into(), Some(why)))
        }
        Err(error) => Err(error.into()),
    }
}

/// Reads the URL's files each time, so that they can be renewed.
fn config(Tls { ca, cert, key }: &Tls) -> RedisResult<ClientConfig> {
    let roots = match ca {
        Some(ca) => roots(certificates("ca", ca)?),
        None => system_roots(),
    };
    #[allow(deprecated, reason = "ring builds quickly and anywhere, though it is not post-quantum")]
    let ring = || Arc::new(rustls::crypto::ring::default_provider());
    let provider = CryptoProvider::get_default().cloned().unwrap_or_else(ring);
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|why| invalid("TLS", why))?.with_root_certificates(roots);
    let (Some(cert), Some(key)) = (cert, key) else { return Ok(builder.with_no_client_auth()) };
    let chain = certificates("cert", cert)?;
    let key =
        PrivateKeyDer::from_pem_slice(&read("key", key)?).map_err(|why| invalid("key", why))?;
    builder.with_client_auth_cert(chain, key).map_err(|why| invalid("cert and key", why))
}

/// Loaded once, since the sentinels are asked twice a second.
fn system_roots() -> Arc<RootCertStore> {
    static LOADED: ProcessLocal<OnceLock<Arc<RootCertStore>>> = ProcessLocal::new();
    LOADED.get().get().cloned().unwrap_or_else(|| {
        let found = rustls_native_certs::load_native_certs();
        let roots = roots(found.certs);
        // A failure to read them may pass.
        if found.errors.is_empty() {
            LOADED.get().get_or_init(|| roots.clone());
        }
        roots
    })
}

fn roots(certificates: Vec<CertificateDer<'_>>) -> Arc<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    Arc::new(roots)
}

fn certificates(option: &str, path: &Path) -> RedisResult<Vec<CertificateDer<'static>>> {
    let parsed: Result<_, _> = CertificateDer::pem_slice_iter(&read(option, path)?).collect();
    parsed.map_err(|why| invalid(option, why))
}

fn read(option: &str, path: &Path) -> RedisResult<Vec<u8>> {
    std::fs::read(path).map_err(|why| invalid(option, why))
}

fn invalid(what: &str, why: impl Display) -> RedisError {
    (ErrorKind::InvalidClientConfig, "cannot set up TLS", format!("{what}: {why}")).into()
}
