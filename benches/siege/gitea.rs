//! The site: Gitea on SQLite, with one public repository.

use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::history::History;
use crate::support::{CHROME, Folder, Server, eventually, free_address, get};

pub const REPOSITORY: &str = "/bench/project";
const NOBODY: u32 = 65_534;

pub struct Gitea {
    pub address: SocketAddr,
    pub history: History,
    token: String,
    folder: Folder,
}

impl Gitea {
    /// Makes its database and user, and pushes the repository. It is left stopped.
    pub async fn install() -> Self {
        let address = free_address();
        let folder = Folder::with(&[]);
        if folder.path("").metadata().unwrap().uid() == 0 {
            // Gitea does not run as root.
            chown(folder.path(""), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        folder.write("app.ini", config(address));
        let owner = folder.path("").metadata().unwrap();
        chown(folder.path("app.ini"), Some(owner.uid()), Some(owner.gid())).unwrap();

        let mut gitea = Self { address, history: History::generate(), token: "".into(), folder };
        gitea.administer("migrate");
        gitea.administer(
            "admin user create --username bench --email bench@example.com --random-password \
             --must-change-password=false",
        );
        gitea.token =
            gitea.administer("admin user generate-access-token -u bench --scopes all --raw");

        let _running = gitea.listen().await;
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
        let server = self.listen().await;
        assert_eq!(get(CHROME, REPOSITORY).via(self.address).await.status, 200);
        server
    }

    pub fn push_url(&self, front: SocketAddr) -> String {
        format!("http://bench:{}@{front}{REPOSITORY}.git", self.token)
    }

    async fn listen(&self) -> Server {
        let server = self.folder.spawn("gitea", &mut self.command("web"));
        eventually("Gitea listens", async || TcpStream::connect(self.address).is_ok()).await;
        server
    }

    /// Returns the last line of the output.
    fn administer(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "gitea {arguments} (.ci/install installs it): {output:?}");
        String::from_utf8_lossy(&output.stdout).lines().last().unwrap_or_default().to_owned()
    }

    /// On core 0, as are the git processes that it starts.
    fn command(&self, arguments: &str) -> Command {
        let (home, config) = (self.folder.path(""), self.folder.path("app.ini"));
        let owner = home.metadata().unwrap();
        let mut command = self.folder.command("taskset", &["-c", "0", "gitea", "--config"]);
        command.arg(config).args(arguments.split(' ')).uid(owner.uid()).gid(owner.gid());
        command.env("HOME", &home).env("GITEA_WORK_DIR", &home).env_remove("USER");
        command
    }
}

/// The defaults, less all that reaches beyond loopback. Links follow the request's Host, since each
/// front has its own port.
fn config(address: SocketAddr) -> String {
    format!(
        "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {}\nROOT_URL = http://{address}/\n\
         PUBLIC_URL_DETECTION = auto\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
         [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\n\
         [security]\nINSTALL_LOCK = true\n\
         [repository]\nENABLE_PUSH_CREATE_USER = true\nDEFAULT_PUSH_CREATE_PRIVATE = false\n\
         [cron.update_checker]\nENABLED = false\n\
         [log]\nLEVEL = Warn\n",
        address.port()
    )
}
