//! What may stand between the clients and the site.

use std::any::Any;
use std::net::SocketAddr;

use crate::programs::Nginx;
use crate::support::{Folder, MEASURED, Sidecar, free_address};

/// Where clients connect, and what stops the front when dropped.
type Running = (SocketAddr, Box<dyn Any>);

pub struct Front {
    pub name: &'static str,
    pub start: fn(site: SocketAddr) -> Running,
}

static FRONTS: [Front; 4] = [
    Front { name: "no protection", start: |site| (site, Box::new(())) },
    Front { name: "nginx, `limit_req`", start: nginx },
    Front { name: "HAProxy, `maxconn`", start: haproxy },
    Front { name: "crawlgate", start: crawlgate },
];

/// Those with one of the words in their name, or all if there are no words.
pub fn chosen(words: &[String]) -> Vec<&'static Front> {
    let has = |front: &Front, word: &str| front.name.to_lowercase().contains(&word.to_lowercase());
    for word in words {
        assert!(
            FRONTS.iter().any(|front| has(front, word)),
            "{word:?} names no front: use protection, nginx, haproxy or crawlgate"
        );
    }
    FRONTS
        .iter()
        .filter(|front| words.is_empty() || words.iter().any(|word| has(front, word)))
        .collect()
}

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
    let folder = Folder::with(&[("crawlgate.toml", &Sidecar::config(site, ""))]);
    let gate = Sidecar::serve_with(&MEASURED, folder);
    (gate.address, Box::new(gate))
}
