//! TLS that leaves the process's default provider as the program has it.

use std::sync::Arc;

use rustls::{
    ClientConfig, RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, pem::PemObject},
};
use tallymark_std::{Error, ErrorKind};

use crate::address::Address;

pub(crate) fn config(address: &Address) -> Result<ClientConfig, Error> {
    let invalid = |why: String| Error::new(ErrorKind::InvalidInput, format!("{address}: {why}"));
    let mut roots = RootCertStore::empty();
    if let Some(path) = &address.ca {
        let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
        let read: Vec<_> = read.map_err(|why| invalid(format!("cannot read its ca: {why}")))?;
        roots.add_parsable_certificates(read);
    } else if address.base.starts_with("https") {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    #[allow(deprecated, reason = "ring builds quickly and anywhere, though it is not post-quantum")]
    let ring = || Arc::new(rustls::crypto::ring::default_provider());
    let provider = CryptoProvider::get_default().cloned().unwrap_or_else(ring);
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|why| invalid(why.to_string()))?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}
