//! Starting and driving the real programs.

use std::net::SocketAddr;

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
