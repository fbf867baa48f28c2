//! Starting and driving the real programs.

use std::net::{SocketAddr, TcpStream};

use crate::browser::Group;
use crate::support::*;

pub struct Nginx {
    _server: Server,
    pub address: SocketAddr,
    pub folder: Folder,
}

impl Nginx {
    /// Serves the files, which lie under `www/`.
    pub fn site(files: &[(&str, &str)]) -> Self {
        let address = free_address();
        Self::start(
            Folder::with(files),
            address,
            &format!("server {{ listen {address}; root www; }}"),
        )
    }

    pub fn start(folder: Folder, address: SocketAddr, servers: &str) -> Self {
        let temp = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path tmp;"))
            .concat();
        folder.write(
            "nginx.conf",
            format!(
                "daemon off; master_process off; pid nginx.pid; events {{ worker_connections 8192; }}
             http {{ types {{ text/html html; }} {temp} access_log access.log; {servers} }}"
            ),
        );
        let prefix = folder.path("").display().to_string();
        let server =
            folder.daemon("nginx", &["-p", &prefix, "-c", "nginx.conf", "-e", "stderr"], address);
        Self { _server: server, address, folder }
    }

    pub fn requests_of(&self, agent: &str) -> Vec<String> {
        let log = self.folder.read("access.log");
        log.lines()
            .filter(|line| line.contains(agent))
            .map(|line| line.split(' ').nth(6).unwrap().to_owned())
            .collect()
    }
}

pub struct Varnish {
    _server: Group,
    pub address: SocketAddr,
    _folder: Folder,
}

impl Varnish {
    /// `rules` come before its built-in ones.
    pub async fn before(backend: SocketAddr, rules: &str) -> Self {
        Self::start(&format!("vcl 4.1; backend site {{ .host = \"{backend}\"; }} {rules}")).await
    }

    pub async fn start(vcl: &str) -> Self {
        let (folder, address) = (Folder::with(&[("site.vcl", vcl)]), free_address());
        let mut command = folder.command("varnishd", &["-F", "-j", "none", "-T", "none"]);
        command.args(["-a", &address.to_string(), "-f"]).arg(folder.path("site.vcl"));
        let server = Group::spawn(&folder, "varnish", command.arg("-n").arg(folder.path("state")));
        eventually("Varnish listens", async || TcpStream::connect(address).is_ok()).await;
        Self { _server: server, address, _folder: folder }
    }
}

/// Crawls with wget, and returns its log and everything that it saved.
pub fn wget(url: &str, agent: &str, options: &[&str]) -> (String, String) {
    let folder = Folder::with(&[]);
    let ran = folder.run(
        "wget",
        &[&["-r", "-nH", "-P", "saved", "--timeout=20", "-U", agent], options, &[url]].concat(),
    );
    let saved = glob::glob(&format!("{}/**/*", folder.path("saved").display())).unwrap().flatten();
    (
        ran.err,
        saved
            .filter_map(|path| std::fs::read(path).ok())
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            .collect(),
    )
}
