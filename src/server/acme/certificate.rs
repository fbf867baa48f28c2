//! An issued certificate and its dates.

use std::error::Error;
use std::sync::Arc;

use instant_acme::CertificateIdentifier;
use jiff::Timestamp;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;

use crate::sources::tls::provider;

/// In seconds. Let's Encrypt advises renewing a certificate of a shorter life at its half.
const SHORT_LIFE: i64 = 10 * 86_400;

/// Its dates are seconds since 1970.
pub struct Certificate {
    pub pair: Arc<CertifiedKey>,
    pub id: Option<CertificateIdentifier<'static>>,
    /// When it is renewed, unless the CA advises otherwise.
    pub due: i64,
    /// At five sixths of its life. No advice puts off a renewal beyond this.
    pub overdue: i64,
    pub expires: i64,
}

impl Certificate {
    /// From a key and its chain in one PEM text, which must be for `name`.
    pub fn parse(pem: &[u8], name: &str) -> Result<Self, Box<dyn Error + Send + Sync>> {
        let chain = CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>()?;
        let pair = CertifiedKey::from_der(chain, PrivateKeyDer::from_pem_slice(pem)?, &provider())?;
        let leaf = pair.end_entity_cert()?;
        rustls::client::verify_server_name(
            &ParsedCertificate::try_from(leaf)?,
            &ServerName::try_from(name)?,
        )?;
        let validity = x509_parser::parse_x509_certificate(leaf)?.1.validity().clone();
        let (start, end) = (validity.not_before.timestamp(), validity.not_after.timestamp());
        let life = end - start;
        Ok(Self {
            id: CertificateIdentifier::try_from(leaf).ok(),
            pair: Arc::new(pair),
            due: start + if life < SHORT_LIFE { life / 2 } else { life * 2 / 3 },
            overdue: start + life * 5 / 6,
            expires: end,
        })
    }

    pub fn has_expired(&self) -> bool {
        self.expires < Timestamp::now().as_second()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_serves_only_its_name_and_key() {
        let key = rcgen::KeyPair::generate().unwrap();
        let mut params = rcgen::CertificateParams::new(["a.example".to_owned()]).unwrap();
        params.not_before = rcgen::date_time_ymd(2020, 1, 1);
        params.not_after = rcgen::date_time_ymd(2020, 1, 31);
        let chain = params.self_signed(&key).unwrap().pem();
        let pem = key.serialize_pem() + &chain;
        let certificate = Certificate::parse(pem.as_bytes(), "a.example").unwrap();
        assert!(certificate.has_expired());
        assert!(Certificate::parse(pem.as_bytes(), "b.example").is_err());
        let mismatched = rcgen::KeyPair::generate().unwrap().serialize_pem() + &chain;
        assert!(Certificate::parse(mismatched.as_bytes(), "a.example").is_err());
    }
}
