//! The settings that are read once, at the start.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use crate::config::input::{LoadOptions, Role, Source, Watched};
use crate::config::schema::{Error, Text, value, values};
pub use crate::config::schema::{FrontProxy, Keep, Limits, Listen};
use crate::engine::limit::Quota;
use crate::engine::policy::{Decisions, log};

/// `[state]`. It holds secrets, and so has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct Redis {
    pub url: String,
    pub password: Option<String>,
    pub prefix: String,
    pub timeout: Duration,
}

impl Redis {
    fn new(main: &Source, watched: &mut Watched) -> Result<Option<Self>, Error> {
        let table = &main.keys.state;
        let Some(url) = &table.redis else { return Ok(None) };
        let scheme = url::Url::parse(&url.text).map(|url| url.scheme().to_owned());
        if !matches!(
            scheme.as_deref(),
            Ok("redis" | "rediss" | "valkey" | "valkeys" | "unix" | "redis+unix")
        ) {
            return Err(main.error(
                url.span(),
                "this is no Redis URL\nwrite \"redis://127.0.0.1:6379\", or rediss:// for TLS",
            ));
        }
        if !cfg!(feature = "redis") {
            return Err(main.error(
                url.span(),
                "this build cannot use Redis\nturn on crawlgate's `redis` feature",
            ));
        }
        let password =
            table.password_file.as_ref().map(|file| main.read_text(file, watched)).transpose()?;
        Ok(Some(Self {
            url: url.text.clone(),
            password: password.map(|password| password.trim().to_owned()),
            timeout: table.timeout,
            prefix: table.prefix.clone(),
        }))
    }
}

/// `[notify] url`, which is a secret, so that no message quotes it.
fn webhook(main: &Source) -> Result<Option<url::Url>, Error> {
    let written = main.keys.notify.url.as_ref().filter(|url| !url.text.is_empty());
    let Some(written) = written else { return Ok(None) };
    let fault = match url::Url::parse(&written.text) {
        Ok(url) if url.scheme() == "https" && !cfg!(feature = "https") => {
            "this build cannot post to https://\nturn on crawlgate's `https` feature"
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(Some(url)),
        _ => "this is not a URL\nstart it with https:// or http://",
    };
    Err(main.error(written.span(), fault))
}

/// `[tls] acme` and its companions.
#[derive(Clone, Debug, PartialEq)]
pub struct Acme {
    pub names: Vec<String>,
    pub email: Option<String>,
    /// `None` for the default CA.
    pub directory: Option<String>,
}

impl Acme {
    fn new(main: &Source) -> Option<Self> {
        let table = main.keys.tls.as_ref()?.get_ref();
        let mut names: Vec<_> = values(&table.acme).map(|name| name.0).collect();
        names.sort();
        names.dedup();
        (!names.is_empty()).then(|| Self {
            names,
            email: value(&table.acme_email).map(|email| email.0),
            directory: table.acme_directory.as_ref().map(|url| url.text.clone()),
        })
    }
}

/// The plain listener and the TLS one. With ACME they default to where CAs and visitors look.
fn listeners(
    options: &LoadOptions,
    main: &Source,
    has_acme: bool,
) -> Result<(Listen, Option<Listen>), Error> {
    let plain = options.listen.clone().or(address(main, main.keys.listen.as_ref()));
    let table = main.keys.tls.as_ref();
    let tls = table.map(|tls| address(main, tls.get_ref().listen.as_ref()));
    let Some(table) = table.filter(|_| has_acme) else {
        let plain = plain.unwrap_or(Listen::Tcp((Ipv4Addr::LOCALHOST, 8080).into()));
        return Ok((plain.clone(), tls.map(|tls| tls.unwrap_or(plain))));
    };
    // `::` takes IPv4 too, but not every system has it.
    let everywhere: IpAddr = match UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)) {
        Ok(_) => Ipv6Addr::UNSPECIFIED.into(),
        Err(_) => Ipv4Addr::UNSPECIFIED.into(),
    };
    let plain = plain.unwrap_or(Listen::Tcp((everywhere, 80).into()));
    let tls = tls.flatten().unwrap_or(Listen::Tcp((everywhere, 443).into()));
    if plain == tls || matches!(plain, Listen::Tcp(address) if address.port() == 443) {
        return Err(main.error(
            table.span(),
            "`acme` needs a listener for plain HTTP, where the CA checks each name\nlet `listen` get port 80's traffic, and `[tls] listen` that of port 443",
        ));
    }
    Ok((plain, Some(tls)))
}

fn address(main: &Source, written: Option<&Text<Listen>>) -> Option<Listen> {
    written.map(|listen| listen.value.clone().within(&main.folder))
}

fn log_options(main: &Source) -> log::Options {
    let table = &main.keys.log;
    // A log of all decisions is wanted whole; one of refusals must survive a flood.
    let default_limit =
        (table.decisions != Decisions::All).then(|| Quota::new(Duration::from_millis(20), 500));
    log::Options {
        decisions: table.decisions,
        format: table.format,
        file: table.file.as_ref().map(|file| main.path(file)),
        queries: table.queries,
        limit: value(&table.limit)
            .map(|rate| Quota::new(rate.interval(), rate.count))
            .or(default_limit),
    }
}

/// The layer has none by default. Commands get that of `serve`, to read it.
fn data_dir(options: &LoadOptions, main: &Source) -> Option<PathBuf> {
    let of_systemd = || std::env::split_paths(&std::env::var_os("STATE_DIRECTORY")?).next();
    match &main.keys.data_dir {
        Some(written) => (!written.text.is_empty()).then(|| main.path(written)),
        None if options.role == Role::Layer => None,
        None => of_systemd().or_else(|| Some(main.folder.join("crawlgate-data"))),
    }
}

/// A change to any of these needs a restart.
#[derive(Clone, PartialEq)]
pub struct Settings {
    pub listen: Listen,
    /// The TLS listener, if any. It may be `listen` itself.
    pub tls_listen: Option<Listen>,
    pub acme: Option<Acme>,
    pub forward_auth: Option<(Listen, FrontProxy)>,
    pub proxy_protocol: bool,
    pub threads: Option<NonZeroUsize>,
    pub limits: Limits,
    pub offline: bool,
    pub dns: Vec<SocketAddr>,
    pub redis: Option<Redis>,
    pub isolated: bool,
    pub admin: Option<Listen>,
    pub log: log::Options,
    pub data_dir: Option<PathBuf>,
    pub history: Keep,
    pub notify: Option<url::Url>,
}

impl Settings {
    pub fn new(options: &LoadOptions, main: &Source, watched: &mut Watched) -> Result<Self, Error> {
        let file = &main.keys;
        let acme = Acme::new(main);
        let (listen, tls_listen) = listeners(options, main, acme.is_some())?;
        let forward_auth = file.forward_auth.as_ref().map(toml::Spanned::get_ref);
        Ok(Self {
            tls_listen,
            acme,
            forward_auth: forward_auth
                .and_then(|table| address(main, Some(&table.listen)).zip(Some(table.proxy.value))),
            listen,
            proxy_protocol: file.proxy_protocol,
            threads: file.threads,
            limits: file.limits,
            offline: options.offline || options.isolated || file.offline,
            isolated: options.isolated,
            admin: address(main, file.admin.listen.as_ref()),
            log: log_options(main),
            data_dir: data_dir(options, main),
            history: file.history,
            notify: webhook(main)?,
            dns: values(&file.verify.dns)
                .map(|server| server.0)
                .filter(|_| !options.isolated)
                .collect(),
            redis: Redis::new(main, watched)?,
        })
    }

    /// The keys that differ.
    pub fn changed_keys(&self, other: &Self) -> Vec<&'static str> {
        let keys = [
            ("listen", self.listen != other.listen),
            ("[tls] listen", self.tls_listen != other.tls_listen),
            ("[tls] acme", self.acme != other.acme),
            ("[forward_auth]", self.forward_auth != other.forward_auth),
            ("proxy_protocol", self.proxy_protocol != other.proxy_protocol),
            ("threads", self.threads != other.threads),
            ("[limits]", self.limits != other.limits),
            ("offline", self.offline != other.offline),
            ("[verify] dns", self.dns != other.dns),
            ("[state]", self.redis != other.redis),
            ("[admin] listen", self.admin != other.admin),
            ("data_dir", self.data_dir != other.data_dir),
            ("[history]", self.history != other.history),
            ("[notify]", self.notify != other.notify),
            ("[log]", self.log != other.log),
        ];
        keys.into_iter().filter_map(|(key, changed)| changed.then_some(key)).collect()
    }
}

#[cfg(test)]
#[cfg(feature = "cli")]
mod tests {
    use super::*;
    use crate::config::Root;

    #[test]
    fn only_acme_moves_the_listeners_to_the_web_ports() {
        let listeners = |tls: &str| {
            let options =
                LoadOptions { root: Root::Text(format!("[tls]\n{tls}")), ..LoadOptions::default() };
            let settings = options.settings().unwrap();
            [settings.listen, settings.tls_listen.unwrap()]
                .map(|at| at.to_string().replace("[::]", "0.0.0.0"))
        };
        let acme = "acme = ['a.test']\nacme_directory = 'https://localhost/dir'";
        assert_eq!(listeners(acme), ["0.0.0.0:80", "0.0.0.0:443"]);
        assert_eq!(listeners("cert = 'a'\nkey = 'b'"), ["127.0.0.1:8080"; 2]);
    }
}
