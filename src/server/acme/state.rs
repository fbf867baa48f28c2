//! The certificates in force, and what renews them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use instant_acme::LetsEncrypt;
use rustls::sign::CertifiedKey;

use super::authority::Authority;
use super::certificate::Certificate;
use super::store::{self, Store};
use crate::gate::Gate;

pub struct Acme {
    pub(super) certificates: BTreeMap<String, ArcSwapOption<Certificate>>,
    pub(super) authority: Authority,
    pub(super) store: Store,
    pub(super) may_order: bool,
}

impl Acme {
    /// Starts with the stored certificates. `None` if the configuration asks for none.
    pub fn load(gate: &Gate) -> Option<Arc<Self>> {
        let settings = &gate.config().settings;
        let wanted = settings.acme.as_ref()?;
        let directory = wanted.directory.as_deref().unwrap_or(LetsEncrypt::Production.url());
        let store = Store::new(gate.0.data_dir.get().cloned(), directory);
        let stored = |name: &String| {
            let certificate =
                store.read(store::CERTIFICATE, name, |pem| Certificate::parse(pem, name).ok());
            (name.clone(), ArcSwapOption::from_pointee(certificate))
        };
        Some(Arc::new(Self {
            certificates: wanted.names.iter().map(stored).collect(),
            authority: Authority::new(directory, wanted.email.as_deref(), store.clone()),
            store,
            may_order: wanted.directory.is_some() || !settings.offline,
        }))
    }

    /// The certificate for a lower-case host, unless it has expired.
    pub fn valid(&self, host: &str) -> Option<Arc<CertifiedKey>> {
        let held = self.certificates.get(host)?.load();
        held.as_ref().filter(|held| !held.has_expired()).map(|held| held.pair.clone())
    }

    /// An expired certificate, or any for a client that names no host. A client can report those, or
    /// accept them.
    pub fn last_resort(&self, host: Option<&str>) -> Option<Arc<CertifiedKey>> {
        let held = match host {
            Some(host) => self.certificates.get(host)?.load_full(),
            None => self.certificates.values().find_map(ArcSwapOption::load_full),
        };
        held.map(|held| held.pair.clone())
    }
}

impl fmt::Debug for Acme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Acme").finish_non_exhaustive()
    }
}
