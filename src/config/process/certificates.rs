//! `[tls]`. Certificates are watched like any other file, so a renewal applies by itself.

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use crate::config::input::{Source, Watched, site_tables};
use crate::config::schema::{Error, Located, values};
use crate::engine::net::Hosts;

#[derive(Clone, Default)]
pub struct Certificates {
    main: Option<Arc<CertifiedKey>>,
    by_host: Hosts<Arc<CertifiedKey>>,
}

impl Certificates {
    pub fn load(sources: &[Source], watched: &mut Watched) -> Result<Self, Error> {
        let main = &sources[0];
        let pair = match &main.keys.tls {
            None => None,
            Some(tls) => match (&tls.get_ref().cert, &tls.get_ref().key) {
                (Some(cert), Some(key)) => Some(read(main, cert, key, watched)?),
                (None, None) if !tls.get_ref().acme.is_empty() => None,
                _ => {
                    return Err(main.error(
                        tls.span(),
                        "[tls] has no certificate\nset both `cert` and `key`, or list your host names in `acme`",
                    ));
                }
            },
        };
        let mut certificates = Self { main: pair, by_host: Hosts::default() };
        for (source, site) in site_tables(sources) {
            let site = site.get_ref();
            let Some(tls) = &site.tls else { continue };
            if main.keys.tls.is_none() {
                return Err(source.error(
                    tls.cert.span(),
                    "TLS is not turned on\nadd a top-level [tls] with the default `cert` and `key`, or with `acme`",
                ));
            }
            let pair = read(source, &tls.cert, &tls.key, watched)?;
            for host in values(&site.hosts) {
                certificates.by_host.insert(&host, pair.clone());
            }
        }
        Ok(certificates)
    }

    /// Whether a site has a certificate of its own for this host.
    pub fn names(&self, host: &str) -> bool {
        self.by_host.find(host).is_some()
    }

    pub fn for_host(&self, host: Option<&str>) -> Option<Arc<CertifiedKey>> {
        host.and_then(|host| self.by_host.find(host))
            .map(|(pair, _)| pair)
            .or(self.main.as_ref())
            .cloned()
    }
}

fn read(
    source: &Source,
    cert: &Located,
    key: &Located,
    watched: &mut Watched,
) -> Result<Arc<CertifiedKey>, Error> {
    let (chain, secret) = (source.read_text(cert, watched)?, source.read_text(key, watched)?);
    let chain = CertificateDer::pem_slice_iter(chain.as_bytes())
        .collect::<Result<Vec<_>, _>>()
        .unwrap_or_default();
    if chain.is_empty() {
        return Err(source.error(
            cert.span(),
            "this file holds no certificate\nname a PEM file, such as fullchain.pem",
        ));
    }
    let secret = PrivateKeyDer::from_pem_slice(secret.as_bytes()).map_err(|_| {
        source.error(
            key.span(),
            "this file holds no private key\nname an unencrypted PEM file, such as privkey.pem",
        )
    })?;
    #[allow(deprecated, reason = "see sources::tls::provider")]
    let pair = CertifiedKey::from_der(chain, secret, &rustls::crypto::ring::default_provider());
    pair.map(Arc::new).map_err(|error| source.error(key.span(), format!("this key does not serve the certificate ({error})\nuse the pair that was issued together")))
}
