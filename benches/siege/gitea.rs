//! The site: Gitea, with one public repository.

use std::net::SocketAddr;

use crate::history::History;
use crate::instance::Instance;
pub use crate::instance::REPOSITORY;
use crate::support::{CHROME, Server, eventually, free_address, get};

/// For Gitea and the git processes that it starts.
const ON_CORE_0: &str = "taskset -c 0";
/// Each front has its own port.
const LINKS_FOLLOW_HOST: &str = "[server]\nPUBLIC_URL_DETECTION = auto\n";

pub struct Gitea {
    pub address: SocketAddr,
    pub history: History,
    instance: Instance,
}

impl Gitea {
    /// Installs it and pushes the repository. It is left stopped.
    pub async fn install() -> Self {
        let address = free_address();
        let instance = Instance::install(address, LINKS_FOLLOW_HOST);
        let gitea = Self { address, history: History::generate(), instance };

        let _running = gitea.instance.listen(ON_CORE_0).await;
        let push = gitea.history.folder.run("git", &["push", &gitea.push_url(address), "main"]);
        assert_eq!(push.code, 0, "{}", push.err);
        // Gitea takes note of a push in the background.
        eventually("Gitea shows the repository", async || {
            get(CHROME, REPOSITORY).via(address).await.text.contains(&gitea.history.commits[0])
        })
        .await;
        gitea
    }

    /// Starts it with nothing left of an earlier run's backlog.
    pub async fn start(&self) -> Server {
        let server = self.instance.listen(ON_CORE_0).await;
        assert_eq!(get(CHROME, REPOSITORY).via(self.address).await.status, 200);
        server
    }

    pub fn push_url(&self, front: SocketAddr) -> String {
        format!("http://{}@{front}{REPOSITORY}.git", self.instance.credentials())
    }
}
