//! Accounts, certificates and plans in `data_dir`, apart for each CA.

use std::io::ErrorKind;

use ring::digest::{SHA256, digest};

use crate::data_dir::{DataDir, Stored};

pub const ACCOUNT: &str = "account";
pub const CERTIFICATE: &str = "certificate";
pub const PLAN: &str = "plan";
const VERSION: u32 = 1;

#[derive(Clone)]
pub struct Store {
    folder: Option<DataDir>,
    directory: String,
}

impl Store {
    pub fn new(folder: Option<DataDir>, directory: &str) -> Self {
        if folder.is_none() {
            tracing::warn!(
                "without a data_dir each start orders new certificates, which CAs limit"
            );
        }
        Self { folder, directory: directory.to_owned() }
    }

    pub fn read<T>(
        &self,
        kind: &str,
        owner: &str,
        parse: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Option<T> {
        let name = &self.file_name(kind, owner);
        let read = self.folder.as_ref()?.read(Stored { name, version: VERSION }, parse);
        read.inspect_err(|error| tracing::warn!("cannot read {name} in data_dir: {error}")).ok()?
    }

    /// Leaves alone a later release's file. The folder reports and retries a write that fails.
    pub async fn write(&self, kind: &str, owner: &str, body: Vec<u8>) {
        let Some(folder) = self.folder.clone() else { return };
        let name = self.file_name(kind, owner);
        let write = move || {
            let file = Stored { name: &name, version: VERSION };
            match folder.read(file, |_| Some(())) {
                Err(error) if error.kind() == ErrorKind::Other => {
                    tracing::warn!(
                        "cannot keep {name} in data_dir, so a restart loses it: {error}"
                    );
                }
                _ => drop(folder.write(file, &body)),
            }
        };
        let _ = tokio::task::spawn_blocking(write).await;
    }

    fn file_name(&self, kind: &str, owner: &str) -> String {
        let hash = digest(&SHA256, format!("{}\n{owner}", self.directory).as_bytes());
        let hex: String = hash.as_ref()[..12].iter().map(|byte| format!("{byte:02x}")).collect();
        format!("acme-{kind}-{hex}")
    }
}
