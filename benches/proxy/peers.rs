//! The contestants, each configured as well as we know how.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};

use crate::load::POPULAR;
use crate::race::Contestant;
use crate::support::{Folder, MEASURED, free_address};

const NAMES: usize = 1_441;
const RANGES: u32 = 10_000;
pub const LISTED: &str = "SemrushBot";

/// An ECDSA P-256 certificate and its key.
pub type Certificate = rcgen::CertifiedKey<rcgen::KeyPair>;

/// A contestant's listeners besides the plain one.
pub struct Listeners {
    pub tls: SocketAddr,
    pub auth: SocketAddr,
}

fn folder_with(certificate: &Certificate, files: &[(&str, &str)]) -> Folder {
    let folder = Folder::with(files);
    folder.write("site.crt", certificate.cert.pem());
    folder.write("site.key", certificate.signing_key.serialize_pem());
    folder
}

/// The same for everyone who carries lists.
pub struct Lists {
    names: Vec<String>,
    ranges: Vec<String>,
}

impl Lists {
    /// The catalogue's one-word names, less the workloads' own crawlers, topped up with variants.
    pub fn new() -> Self {
        let listing = Folder::with(&[]).run(&MEASURED, &["crawlers"]).out;
        let is_word = |name: &&str| {
            name.len() > 7
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
                && !["Googlebot", "ClaudeBot", LISTED].contains(name)
        };
        let known: Vec<_> =
            listing.lines().filter_map(|line| line.split("  ").next()).filter(is_word).collect();
        let variants = ["", "Pro", "Next", "Lite"]
            .iter()
            .flat_map(|ending| known.iter().map(move |name| format!("{name}{ending}")));
        let names: Vec<_> = std::iter::once(LISTED.to_owned())
            .chain(variants)
            .take(NAMES)
            .map(|name| name.to_lowercase())
            .collect();
        assert_eq!(names.len(), NAMES);
        Self {
            names,
            ranges: (0..RANGES)
                .map(|n| format!("{}/24", Ipv4Addr::from(0x2000_0000 + n * 0x3100)))
                .collect(),
        }
    }

    /// The names packed into a few regular expressions shaped like tries, which match fastest.
    fn patterns(&self) -> Vec<String> {
        fn trie(names: &[&str]) -> String {
            let mut branches = BTreeMap::<&str, Vec<&str>>::new();
            names
                .iter()
                .filter(|name| !name.is_empty())
                .for_each(|name| branches.entry(&name[..1]).or_default().push(&name[1..]));
            let parts: Vec<_> =
                branches.iter().map(|(first, rests)| format!("{first}{}", trie(rests))).collect();
            match (parts.len(), names.contains(&"")) {
                (0, _) | (1, false) => parts.concat(),
                (_, may_end) => {
                    format!("(?:{}){}", parts.join("|"), if may_end { "?" } else { "" })
                }
            }
        }
        let mut names: Vec<_> = self.names.iter().map(String::as_str).collect();
        names.sort_unstable();
        // nginx reads no parameter longer than 4 KB.
        names.chunks(NAMES.div_ceil(5)).map(|names| format!("\\b{}\\b", trie(names))).collect()
    }
}

/// The default rules with statistics on, plus the lists and these rules.
pub fn crawlgate(
    name: &'static str,
    origin: SocketAddr,
    lists: &Lists,
    certificate: &Certificate,
    threads: usize,
    rules: &str,
) -> (Contestant, Listeners) {
    let (address, auth, tls) = (free_address(), free_address(), free_address());
    let config = format!(
        "listen = '{address}'\nupstream = 'http://{origin}'\nthreads = {threads}\noffline = true\ntrusted_proxies = ['127.0.0.1']\n\
         admin.listen = '127.0.0.1:0'\nforward_auth = {{ listen = '{auth}', proxy = 'nginx' }}\nverify.ranges.Googlebot = 'google.txt'\n\
         tls = {{ listen = '{tls}', cert = 'site.crt', key = 'site.key' }}\n\
         block = {{ agents = {:?}, ip_files = ['ranges.txt'] }}\n\
         # Still checked, but it must not end the crawler's workload.\n[[rule]]\nname = 'crawler-pace'\nlimit = '10000000/s'\n{rules}",
        lists.names,
    );
    let folder = folder_with(
        certificate,
        &[
            ("crawlgate.toml", &config),
            ("ranges.txt", &lists.ranges.join("\n")),
            ("google.txt", "11.0.0.0/8"),
        ],
    );
    (Contestant::start(name, folder, &[&MEASURED, "serve"], address), Listeners { tls, auth })
}

/// This program again, as the proxy in `bare`.
pub fn hyper(origin: SocketAddr) -> Contestant {
    let (program, address) = (std::env::current_exe().unwrap(), free_address());
    let command = [program.to_str().unwrap(), "--bare", &address.to_string(), &origin.to_string()];
    Contestant::start("hyper alone", Folder::with(&[]), &command, address)
}

pub fn nginx(
    origin: SocketAddr,
    lists: Option<&Lists>,
    certificate: &Certificate,
) -> (Contestant, Listeners) {
    let (tables, checks) = lists.map_or_else(Default::default, |lists| {
        let ranges: String = lists.ranges.iter().map(|range| format!("{range} 1;\n")).collect();
        let names: String = lists.patterns().iter().map(|pattern| format!("\"~*{pattern}\" 1;\n")).collect();
        let tables = format!(
            "set_real_ip_from 127.0.0.1; real_ip_header X-Forwarded-For; limit_req_zone $binary_remote_addr zone=flood:10m rate=100r/s;
             geo $listed_address {{ {ranges} }} map $http_user_agent $listed_name {{ {names} }}"
        );
        (tables, "limit_req zone=flood burst=1000 nodelay; if ($listed_address) { return 403; } if ($listed_name) { return 403; }")
    });
    let (address, tls, temp) = (
        free_address(),
        free_address(),
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path tmp;"))
            .concat(),
    );
    let config = format!(
        "daemon off; master_process off; pid pid; pcre_jit on; events {{ worker_connections 4096; }}
         http {{ {temp} access_log off; keepalive_requests 100000000; {tables}
           proxy_cache_path cache keys_zone=pages:1m;
           upstream origin {{ server {origin}; keepalive 128; keepalive_requests 100000000; }}
           server {{ listen {address} backlog=4096; listen {tls} ssl http2 backlog=4096; {checks}
             ssl_certificate site.crt; ssl_certificate_key site.key; ssl_protocols TLSv1.3;
             location = /auth {{ return 204; }}
             location = {POPULAR} {{ proxy_pass http://origin; proxy_cache pages; proxy_cache_valid 1h; open_file_cache max=16; }}
             location / {{ proxy_pass http://origin; proxy_http_version 1.1; proxy_buffers 8 32k; proxy_max_temp_file_size 0;
               proxy_set_header Connection ''; proxy_set_header Host $http_host; proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for; }} }} }}"
    );
    let name = if lists.is_some() { "nginx with the lists" } else { "plain nginx" };
    let folder = folder_with(certificate, &[("nginx.conf", &config)]);
    let prefix = folder.path("").display().to_string();
    let command = ["nginx", "-p", &prefix, "-c", "nginx.conf", "-e", "stderr"];
    (Contestant::start(name, folder, &command, address), Listeners { tls, auth: address })
}

pub fn haproxy(origin: SocketAddr, lists: &Lists) -> Contestant {
    let address = free_address();
    let config = format!(
        "global\n nbthread 1\n maxconn 4096\ndefaults\n mode http\n timeout client 60s\n timeout server 60s\n timeout connect 5s\n\
         listen gate\n bind {address}\n option forwardfor\n http-reuse always\n\
         stick-table type ip size 100k expire 10s store http_req_rate(10s)\n\
         http-request deny errorfile denied.http if {{ req.fhdr(user-agent) -i -m reg -f names.txt }}\n\
         http-request set-src req.hdr_ip(x-forwarded-for,-1)\n http-request deny if {{ src -f ranges.txt }}\n\
         http-request track-sc0 src\n http-request deny deny_status 429 if {{ sc_http_req_rate(0) gt 2000 }}\n server origin {origin}\n"
    );
    // Its stock refusal closes the connection, which would make it look slower than it can be.
    let denied = "HTTP/1.1 403 Forbidden\r\nContent-Type: text/plain\r\nContent-Length: 10\r\n\r\nForbidden\n";
    let (names, ranges) = (lists.patterns().join("\n"), lists.ranges.join("\n"));
    let folder = Folder::with(&[
        ("haproxy.cfg", &config),
        ("names.txt", &names),
        ("ranges.txt", &ranges),
        ("denied.http", denied),
    ]);
    Contestant::start(
        "HAProxy with the lists",
        folder,
        &["haproxy", "-db", "-f", "haproxy.cfg"],
        address,
    )
}
