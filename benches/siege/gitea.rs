//! Gitea, with one public repository and a developer who uses it.

use std::any::Any;
use std::net::SocketAddr;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::cores;
use crate::history::{FILES, History, file_name};
use crate::instance::{Instance, REPOSITORY};
use crate::site::App;
use crate::support::audience::popular;
use crate::support::browsing::PATIENCE;
use crate::support::{CHROME, Folder, eventually, free_address, get};

/// Each front has its own port.
const LINKS_FOLLOW_HOST: &str = "[server]\nPUBLIC_URL_DETECTION = auto\n";
const GIT_PAUSE: Duration = Duration::from_secs(4);

pub struct Gitea {
    address: SocketAddr,
    history: History,
    instance: Instance,
}

impl Gitea {
    fn push_url(&self, front: SocketAddr) -> String {
        format!("http://{}@{front}{REPOSITORY}.git", self.instance.credentials())
    }
}

impl App for Gitea {
    const NAME: &str = "Gitea";

    async fn install() -> Self {
        let address = free_address();
        let instance = Instance::install(address, LINKS_FOLLOW_HOST);
        let gitea = Self { address, history: History::generate(), instance };

        let _running = gitea.start().await;
        let push = gitea.history.folder.run("git", &["push", &gitea.push_url(address), "main"]);
        assert_eq!(push.code, 0, "{}", push.err);
        // Gitea takes note of a push in the background.
        eventually("Gitea shows the repository", async || {
            get(CHROME, REPOSITORY).via(address).await.text.contains(&gitea.history.commits[0])
        })
        .await;
        gitea
    }

    async fn start(&self) -> Box<dyn Any> {
        Box::new(self.instance.listen().await)
    }

    fn locations(&self) -> String {
        format!(
            "location / {{ proxy_pass http://{}; proxy_http_version 1.1; proxy_buffering off;
               proxy_set_header Host $http_host; }}",
            self.address
        )
    }

    fn popular_page(&self, random: &mut Rng) -> String {
        let file = file_name(popular(random, FILES));
        match random.u8(..10) {
            0 => "/".to_owned(),
            1..=3 => REPOSITORY.to_owned(),
            4 => format!("{REPOSITORY}/issues"),
            5..=7 => format!("{REPOSITORY}/src/branch/main/{file}"),
            _ => format!("{REPOSITORY}/commit/{}", self.history.commits[popular(random, 20)]),
        }
    }

    fn costly_page(&self, random: &mut Rng) -> String {
        let commit = random.choice(&self.history.commits).unwrap();
        match random.bool() {
            true => {
                format!("{REPOSITORY}/blame/commit/{commit}/{}", file_name(random.usize(..FILES)))
            }
            false => format!("{REPOSITORY}/commit/{commit}"),
        }
    }

    /// Takes turns to push a commit, always from one address, and to clone, each time from a new one.
    fn git(&self, front: SocketAddr, end: Instant) -> Option<JoinHandle<Vec<(Instant, bool)>>> {
        let (source, url) = (self.history.folder.path(""), self.push_url(front));
        Some(cores::in_spare_time(move || {
            let folder = Folder::with(&[]);
            let git = |client: usize, action: &str| {
                let script = format!(
                    "GIT_TERMINAL_PROMPT=0 timeout {} git -c user.name=Bench -c user.email=bench@example.com \
                     -c 'http.extraHeader=X-Forwarded-For: 98.{client}.7.8' {action}",
                    PATIENCE.as_secs()
                );
                folder.run("sh", &["-c", &script]).code == 0
            };
            assert!(git(0, &format!("clone {} .", source.display())));
            let mut uses = Vec::new();
            while Instant::now() < end {
                let (number, start) = (uses.len(), Instant::now());
                folder.write("notes", format!("{start:?}"));
                assert!(git(0, "add notes") && git(0, "commit -m Notes"));
                let succeeded = match number % 2 {
                    0 => git(0, &format!("push {url} +HEAD:notes")),
                    _ => git(
                        number,
                        &format!("clone --bare http://{front}{REPOSITORY}.git {number}.git"),
                    ),
                };
                uses.push((start, succeeded));
                std::thread::sleep(GIT_PAUSE.saturating_sub(start.elapsed()));
            }
            uses
        }))
    }
}
