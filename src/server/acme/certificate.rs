//! An issued certificate and its dates.

use std::error::Error;
use std::sync::Arc;

use jiff::Timestamp;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;

use crate::sources::tls::provider;

pub struct Certificate {
    pub pair: Arc<CertifiedKey>,
    /// At two thirds of its life.
    pub due: Timestamp,
    pub expires: Timestamp,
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
        // The last days of the year 9999, which stand for "never", are past a timestamp's range.
        let moment = |second| Timestamp::from_second(second).unwrap_or(Timestamp::MAX);
        Ok(Self {
            pair: Arc::new(pair),
            due: moment(start + (end - start) * 2 / 3),
            expires: moment(end),
        })
    }

    pub fn has_expired(&self) -> bool {
        self.expires < Timestamp::now()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_due_at_two_thirds_and_serves_only_its_name_and_key() {
        let key = rcgen::KeyPair::generate().unwrap();
        let mut params = rcgen::CertificateParams::new(["a.example".to_owned()]).unwrap();
        params.not_before = rcgen::date_time_ymd(2020, 1, 1);
        params.not_after = rcgen::date_time_ymd(2020, 1, 31);
        let chain = params.self_signed(&key).unwrap().pem();
        let pem = key.serialize_pem() + &chain;
        let certificate = Certificate::parse(pem.as_bytes(), "a.example").unwrap();
        assert_eq!(certificate.due.to_string(), "2020-01-21T00:00:00Z");
        assert!(certificate.has_expired());
        assert!(Certificate::parse(pem.as_bytes(), "b.example").is_err());
        let mismatched = rcgen::KeyPair::generate().unwrap().serialize_pem() + &chain;
        assert!(Certificate::parse(mismatched.as_bytes(), "a.example").is_err());
    }
}
