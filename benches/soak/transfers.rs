//! Large bodies, and a real git.

use std::convert::Infallible;
use std::io::Write;
use std::process::{Command, Stdio};

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, Request};
use axum::response::Response;
use bytes::Bytes;
use http_body_util::BodyExt;

use crate::setup::{sidecar, size};
use crate::support::*;

/// Numbered chunks of noise, so that any loss, repeat or reordering changes the checksum.
fn noise(megabytes: u64) -> Body {
    let mut block = vec![0; 1 << 16];
    fastrand::Rng::with_seed(1).fill(&mut block);
    let chunk =
        move |n: u64| Ok::<_, Infallible>(Bytes::from([&n.to_be_bytes(), &block[8..]].concat()));
    Body::from_stream(futures_util::stream::iter((0..megabytes * 16).map(chunk)))
}

async fn checksum(mut body: Body) -> String {
    let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
    while let Some(frame) = body.frame().await {
        digest.update(&frame.unwrap().into_data().unwrap());
    }
    format!("{:?}", digest.finish())
}

pub async fn large_bodies() {
    let download = async |Path(megabytes)| noise(megabytes);
    let origin = Router::new().route(
        "/{size}",
        axum::routing::get(download).put(async |body: Body| checksum(body).await),
    );
    let gate = sidecar(serve(origin).await, "");
    let mut peaks = Vec::new();
    for megabytes in size([64, 2048], [8, 256]) {
        let (expected, path) = (checksum(noise(megabytes)).await, format!("/{megabytes}"));
        assert_eq!(
            get(CHROME, &path).method("PUT").body(noise(megabytes)).via(gate.address).await.text,
            expected
        );
        assert_eq!(
            checksum(get(CHROME, &path).stream_via(gate.address).await.into_body()).await,
            expected
        );
        let peak = gate.server.memory("VmHWM");
        println!("{megabytes} MiB up and down, checksums equal: peak {peak:.1} MB");
        peaks.push(peak);
    }
    assert!(peaks[1] - peaks[0] < 64.0, "a body is held in memory");
}

/// git's own CGI program.
async fn git_backend(root: std::path::PathBuf, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let header = |name| parts.headers.get(name).map_or("", |value| value.to_str().unwrap());
    let variables = [
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "soak"),
        ("REQUEST_METHOD", parts.method.as_str()),
        ("PATH_INFO", parts.uri.path()),
        ("QUERY_STRING", parts.uri.query().unwrap_or("")),
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
    ];
    let input = body.collect().await.unwrap().to_bytes();
    let mut command = Command::new("git");
    command.arg("http-backend").env("GIT_PROJECT_ROOT", root).envs(variables);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&input).unwrap();
    let output = child.wait_with_output().unwrap().stdout;
    let (head, body) = output.split_at(memchr::memmem::find(&output, b"\r\n\r\n").unwrap() + 4);
    let headers = str::from_utf8(head).unwrap().lines().filter_map(|line| line.split_once(": "));
    headers
        .fold(Response::builder(), |response, (name, value)| response.header(name, value))
        .body(body.to_vec().into())
        .unwrap()
}

pub async fn git() {
    let folder = Folder::with(&[]);
    let root = folder.path("");
    let origin = site("User-agent: *\nDisallow: /")
        .fallback(async move |request| git_backend(root, request).await);
    let gate = sidecar(serve(origin).await, "");
    let (url, megabytes) = (gate.url("/served.git"), size(30, 3));
    let script = format!(
        "git init -q --bare -b main served.git && git init -q -b main work && cd work && head -c {megabytes}000000 /dev/urandom > data && \
         git add data && git -c user.name=soak -c user.email=soak@example.com commit -qm data && git push -q {url} main && \
         git clone -q {url} ../clone && cmp data ../clone/data"
    );
    let ran =
        tokio::task::spawn_blocking(move || folder.run("sh", &["-c", &script])).await.unwrap();
    assert_eq!(ran.code, 0, "{}", ran.err);
    println!(
        "git push and git clone of {megabytes} MB under `Disallow: /`: the clone equals the original"
    );
}
