//! Settings that are valid one by one, but not together.

use crate::config::input::{Role, Source};
use crate::config::schema::{Error, Listen};
use crate::engine::net::Upstream;
use crate::engine::policy::{RobotsSource, Site, Sites};

/// Checks that each listener has what it needs.
pub fn check(sources: &[Source], sites: &Sites, role: Role) -> Result<(), Error> {
    let main = &sources[0];
    let trusts_nobody = sources.iter().all(|source| source.keys.trusted_proxies.is_empty());
    if main.keys.proxy_protocol && trusts_nobody {
        return Err(Error::new(
            "`proxy_protocol` is on, but no peer is trusted to speak it\nadd the load balancer to `trusted_proxies`",
        ));
    }
    let lacks = |lack: fn(&Site) -> bool| sites.serving().find(|site| lack(site)).map(Site::title);
    match &main.keys.forward_auth {
        Some(table) if trusts_nobody => {
            Err(main.error(table.span(), "forward-auth answers only trusted peers, and there are none\nadd trusted_proxies = [\"127.0.0.1\"] at the top"))
        }
        Some(table) => match lacks(|site| site.upstream.is_none() && matches!(site.robots, RobotsSource::Site)) {
            Some(site) => Err(main.error(table.span(), format!("forward-auth cannot ask {site} for its robots.txt\nset [robots] file or url"))),
            None => Ok(()),
        },
        None => match lacks(|site| site.upstream.is_none()).filter(|_| role == Role::Proxy) {
            Some(site) => Err(Error::new(format!(
                "there is nowhere to forward {site}'s requests to\nset `upstream` in the configuration, or pass --upstream http://127.0.0.1:3000"
            ))),
            None => Ok(()),
        },
    }
}

pub fn check_no_loop(listen: &Listen, sites: &Sites) -> Result<(), Error> {
    let Listen::Tcp(address) = listen else { return Ok(()) };
    let is_the_gate = |upstream: &Upstream| {
        let Upstream::Tcp { host, port, .. } = upstream else { return false };
        let host = host
            .replace("localhost", "127.0.0.1")
            .trim_matches(['[', ']'])
            .parse::<std::net::IpAddr>();
        *port == address.port()
            && host.is_ok_and(|host| {
                host == address.ip() || (host.is_loopback() && address.ip().is_unspecified())
            })
    };
    if sites.all().any(|site| site.upstream.as_deref().is_some_and(is_the_gate)) {
        return Err(Error::new(format!(
            "`upstream` is the gate's own address, {address}, so requests would loop\ngive the gate another `listen`"
        )));
    }
    Ok(())
}
