//! A private Gitea on SQLite, with one user. The `siege` benchmark runs it too.

use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::support::{Folder, Server, eventually};

pub const USER: &str = "bench";
pub const PASSWORD: &str = "correct-horse-battery";
/// The first push creates it, as a public one.
pub const REPOSITORY: &str = "/bench/project";
const NOBODY: u32 = 65_534;

pub struct Instance {
    address: SocketAddr,
    token: String,
    folder: Folder,
}

impl Instance {
    /// Makes its database and user, and leaves it stopped. `settings` end its `app.ini`.
    pub fn install(address: SocketAddr, settings: &str) -> Self {
        let folder = Folder::with(&[]);
        if folder.path("").metadata().unwrap().uid() == 0 {
            // Gitea does not run as root.
            chown(folder.path(""), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        folder.write("app.ini", config(address) + settings);
        let owner = folder.path("").metadata().unwrap();
        chown(folder.path("app.ini"), Some(owner.uid()), Some(owner.gid())).unwrap();

        let mut gitea = Self { address, token: "".into(), folder };
        gitea.administer("migrate");
        gitea.administer(&format!(
            "admin user create --username {USER} --email {USER}@example.com --password {PASSWORD} \
             --must-change-password=false"
        ));
        gitea.token = gitea
            .administer(&format!("admin user generate-access-token -u {USER} --scopes all --raw"));
        gitea
    }

    /// For git's URLs and for basic authentication.
    pub fn credentials(&self) -> String {
        format!("{USER}:{}", self.token)
    }

    pub async fn listen(&self) -> Server {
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

    fn command(&self, arguments: &str) -> Command {
        let (home, config) = (self.folder.path(""), self.folder.path("app.ini"));
        let owner = home.metadata().unwrap();
        let mut command = self.folder.command("gitea", &["--config"]);
        command.arg(config);
        command.args(arguments.split(' ')).uid(owner.uid()).gid(owner.gid());
        command.env("HOME", &home).env("GITEA_WORK_DIR", &home).env_remove("USER");
        command
    }
}

/// The defaults, less all that reaches beyond loopback.
fn config(address: SocketAddr) -> String {
    format!(
        "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {}\nROOT_URL = http://{address}/\n\
         DISABLE_SSH = true\nOFFLINE_MODE = true\n\
         [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\n\
         [security]\nINSTALL_LOCK = true\n\
         [repository]\nENABLE_PUSH_CREATE_USER = true\nDEFAULT_PUSH_CREATE_PRIVATE = false\n\
         [cron.update_checker]\nENABLED = false\n\
         [log]\nLEVEL = Warn\n",
        address.port()
    )
}
