//! TLS towards clients.

use std::io;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use crate::gate::Gate;
use crate::server::acme::Acme;
use crate::sources::tls::provider;

/// Takes the certificate from ACME or the configuration in force, so a renewal needs no restart.
#[derive(Debug)]
struct Current(Gate, Option<Arc<Acme>>);

impl ResolvesServerCert for Current {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let host = hello.server_name();
        let configured = || self.0.config().certificates.for_host(host);
        let Some(acme) = &self.1 else { return configured() };
        acme.valid(host.unwrap_or_default()).or_else(configured).or_else(|| acme.last_resort(host))
    }
}

pub fn acceptor(gate: &Gate, acme: Option<Arc<Acme>>) -> io::Result<TlsAcceptor> {
    let builder =
        ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let mut config = builder
        .map_err(io::Error::other)?
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(Current(gate.clone(), acme)));
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}
