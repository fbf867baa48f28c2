//! `[admin]`

use super::settings::Settings;
use crate::config::input::{Source, Watched, secret};
use crate::config::schema::{Error, Listen, values};
use crate::engine::net::HostPattern;

/// Who may use the dashboard. Unlike the settings, it follows edits.
pub struct Access {
    pub token: Option<String>,
    pub hosts: Vec<HostPattern>,
}

impl Access {
    pub fn new(main: &Source, settings: &Settings, watched: &mut Watched) -> Result<Self, Error> {
        let table = &main.keys.admin;
        let token = match (&table.token, &table.token_file) {
            (Some(_), Some(file)) => {
                return Err(
                    main.error(file.span(), "[admin] has both `token` and `token_file`\nkeep one")
                );
            }
            (Some(token), None) => Some(
                secret::checked(token.text.clone())
                    .map_err(|fault| Error::new(format!("[admin] token: {fault}")))?,
            ),
            (None, file) => {
                file.as_ref().map(|file| secret::read(main, file, watched)).transpose()?
            }
        };
        let exposed =
            matches!(&settings.admin, Some(Listen::Tcp(address)) if !address.ip().is_loopback());
        if exposed && token.is_none() {
            let message = "off loopback, the dashboard needs a token\nset [admin] token_file, or listen on 127.0.0.1";
            let located = table.listen.as_ref().map(|listen| main.error(listen.span(), message));
            return Err(located.unwrap_or_else(|| Error::new(message)));
        }
        Ok(Self { token, hosts: values(&table.hosts).collect() })
    }
}
