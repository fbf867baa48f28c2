//! What the benchmark needs of an app, and the nginx before it that counts what reaches it.

use std::any::Any;
use std::net::SocketAddr;
use std::thread::JoinHandle;
use std::time::Instant;

use fastrand::Rng;

use crate::cores;
use crate::programs::Nginx;
use crate::support::audience::is_bot;
use crate::support::{Folder, free_address, page_load};

pub trait App {
    const NAME: &str;

    /// It is left stopped.
    async fn install() -> Self;

    /// It runs until the result is dropped.
    async fn start(&self) -> Box<dyn Any>;

    /// What nginx's `server` block needs.
    fn locations(&self) -> String;

    /// What people mostly read.
    fn popular_page(&self, random: &mut Rng) -> String;

    /// What the swarm wants, and hardly anybody has read.
    fn costly_page(&self, random: &mut Rng) -> String;

    /// Starts to use git until `end`, if the app has it. It tells when each use began, and if it succeeded.
    fn git(&self, _front: SocketAddr, _end: Instant) -> Option<JoinHandle<Vec<(Instant, bool)>>> {
        None
    }
}

pub struct Site {
    nginx: Nginx,
    _app: Box<dyn Any>,
    pub address: SocketAddr,
}

impl Site {
    /// Warm, and with nothing left of an earlier run's backlog.
    pub async fn start(app: &impl App) -> Self {
        let address = free_address();
        let server = format!(
            "log_format clients '$http_sec_fetch_dest $http_x_forwarded_for';
             server {{ listen {address} backlog=4096; access_log clients.log clients; {} }}",
            app.locations()
        );
        let (running, nginx) = cores::on_the_sites(async {
            (app.start().await, Nginx::start(Folder::with(&[]), address, &server))
        })
        .await;
        let random = &mut Rng::with_seed(0);
        for _ in 0..4 {
            for target in [app.popular_page(random), app.costly_page(random)] {
                assert_eq!(page_load(&target).via(address).await.status, 200, "{target}");
            }
        }
        Self { nginx, _app: running, address }
    }

    /// The swarm's page loads that have reached the site, also those that nobody waited for.
    pub fn swarm_pages(&self) -> usize {
        let log = self.nginx.folder.read("clients.log");
        let client = |line: &str| line.strip_prefix("document ")?.split(',').next()?.parse().ok();
        log.lines().filter_map(client).filter(|address| is_bot(*address)).count()
    }
}
