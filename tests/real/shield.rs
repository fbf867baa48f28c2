//! Good days of real sites, which the shield must leave alone.

use std::process::Stdio;
use std::time::Instant;

use fastrand::Rng;

use crate::gitea::{Instance, REPOSITORY};
use crate::programs::{Nginx, Varnish};
use crate::support::audience::{assert_undisturbed, capacity, play, readers};
use crate::support::browsing::EASY_WORK;
use crate::support::*;
use crate::wordpress::{Blog, POSTS};

#[tokio::test]
async fn wordpress_at_half_its_capacity_serves_all_behind_a_varnish_that_drops_cookies() {
    let (blog, address) = (Blog::install(), free_address());
    // As with a distant database, the workers set the capacity, and not this machine's other load.
    blog.folder.write("www/wp-content/mu-plugins/distant.php", "<?php usleep(200000);");
    let _workers = blog.listen().await;
    let server = format!("server {{ listen {address}; {} }}", blog.locations());
    let _nginx = Nginx::start(Folder::with(&[]), address, &server);
    // Varnish has none of these, but keeps their parts.
    let post =
        |random: &mut Rng| format!("/post-{}/?fbclid={}", random.usize(..POSTS), random.u32(..));
    // The first round only warms PHP's caches.
    capacity(address, post).await;
    let rate = capacity(address, post).await / 2.0;

    let gate = Sidecar::before(address, EASY_WORK);
    let drops_cookies = "sub vcl_recv { unset req.http.Cookie; }
                         sub vcl_backend_response { unset beresp.http.Set-Cookie; }";
    let varnish = Varnish::before(gate.address, drops_cookies).await;
    let visits = readers(rate, 0.0..15.0, post);
    println!("{rate:.1} readers a second");
    assert_undisturbed(&play(varnish.address, Instant::now(), &visits).await);
}

#[tokio::test]
async fn all_of_120_runners_clone_a_private_repository_at_once() {
    let address = free_address();
    let gitea = Instance::install(address, "");
    let _server = gitea.listen().await;
    let url = |front| format!("http://{}@{front}{REPOSITORY}.git", gitea.credentials());
    let folder = Folder::with(&[("source/README.md", "the project")]);
    let push = format!(
        "cd source; git init -qb main; git add .
         git -c user.name=Ada -c user.email=ada@site.example commit -qm First
         git push -o repo.private=true {} main",
        url(address)
    );
    let ran = folder.run("sh", &["-ec", &push]);
    assert_eq!(ran.code, 0, "{}", ran.err);
    let refs = format!("{REPOSITORY}.git/info/refs?service=git-upload-pack");
    eventually("it is private", async || get(CURL, &refs).via(address).await.status == 401).await;

    // The gate has seen a quiet site, and no git.
    let gate = Sidecar::before(address, EASY_WORK);
    let visits = readers(2.0, 0.0..7.0, |_| "/explore/repos".to_owned());
    assert_undisturbed(&play(gate.address, Instant::now(), &visits).await);

    let clone = |n: usize| {
        let client = format!("http.extraHeader=X-Forwarded-For: 20.{}.{n}.4", n % 3);
        let mut git = folder.command("timeout", &["120", "git", "-c", &client, "clone", "-q"]);
        git.args([url(gate.address), n.to_string()]).env("GIT_TERMINAL_PROMPT", "0");
        git.stderr(Stdio::piped()).spawn().unwrap()
    };
    let runners: Vec<_> = (0..120).map(clone).collect();
    let outputs = runners.into_iter().map(|runner| runner.wait_with_output().unwrap());
    let failures: Vec<_> = outputs.filter(|output| !output.status.success()).collect();
    assert!(failures.is_empty(), "{} failed, such as {:?}", failures.len(), failures[0]);
    assert!((0..120).all(|n| folder.read(&format!("{n}/README.md")) == "the project"));
}
