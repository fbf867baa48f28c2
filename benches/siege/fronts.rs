//! What may stand between the clients and the site.

use std::any::Any;
use std::net::SocketAddr;

use crate::programs::Nginx;
use crate::support::browsing::EASY_WORK;
use crate::support::{Folder, MEASURED, Sidecar, free_address};

/// Where clients connect, and what stops the front when dropped.
type Running = (SocketAddr, Box<dyn Any>);

pub struct Front {
    /// What picks it on the command line.
    pub word: &'static str,
    pub name: &'static str,
    pub start: fn(site: SocketAddr) -> Running,
}

pub static FRONTS: [Front; 4] = [
    Front { word: "none", name: "no protection", start: |site| (site, Box::new(())) },
    Front { word: "nginx", name: "nginx, `limit_req`", start: nginx },
    Front { word: "haproxy", name: "HAProxy, `maxconn`", start: haproxy },
    Front { word: "crawlgate", name: "crawlgate", start: crawlgate },
];

/// The burst leaves room for a first page with all its assets.
fn nginx(site: SocketAddr) -> Running {
    let address = free_address();
    let servers = format!(
        "set_real_ip_from 127.0.0.1; real_ip_header X-Forwarded-For;
         limit_req_zone $binary_remote_addr zone=clients:10m rate=5r/s;
         upstream site {{ server {site}; keepalive 64; }}
         server {{ listen {address}; limit_req zone=clients burst=30 nodelay;
           location / {{ proxy_pass http://site; proxy_http_version 1.1;
             proxy_set_header Connection ''; proxy_set_header Host $http_host; }} }}"
    );
    (address, Box::new(Nginx::start(Folder::with(&[]), address, &servers)))
}

/// Its queue times out before a person gives up, and drops requests whose client has left.
fn haproxy(site: SocketAddr) -> Running {
    let address = free_address();
    let config = format!(
        "global\n maxconn 4096\ndefaults\n mode http\n option abortonclose\n timeout client 60s\n\
         timeout server 60s\n timeout connect 5s\n timeout queue 3s\n\
         listen front\n bind {address}\n server site {site} maxconn 8\n"
    );
    let folder = Folder::with(&[("haproxy.cfg", &config)]);
    let server = folder.daemon("haproxy", &["-db", "-f", "haproxy.cfg"], address);
    (address, Box::new((server, folder)))
}

fn crawlgate(site: SocketAddr) -> Running {
    let folder = Folder::with(&[("crawlgate.toml", &Sidecar::config(site, EASY_WORK))]);
    let gate = Sidecar::serve_with(&MEASURED, folder);
    (gate.address, Box::new(gate))
}
