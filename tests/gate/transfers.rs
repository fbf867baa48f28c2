//! What must survive the way between the site and the client, and what must not.

use std::io::{self, Write};

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use flate2::write::{DeflateEncoder, ZlibEncoder};
use flate2::{Compression, GzBuilder};
use http_body_util::BodyExt;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::support::*;

const OBFUSCATE: &str = "[[rule]]\nname = 'hide'\nclasses = ['browser']\nemails = 'obfuscate'";
const PAGE: &str = "<p>jo@x.example</p>";

#[tokio::test]
async fn no_kind_of_range_shows_a_page_under_a_files_name() {
    let origin = async |uri: http::Uri, asked: HeaderMap| {
        let is_multiple = asked.get("range").is_some_and(|range| range.as_bytes().contains(&b','));
        let (status, kind) = match () {
            _ if is_multiple || asked.contains_key("request-range") => {
                (StatusCode::PARTIAL_CONTENT, Some("multipart/byteranges; boundary=b"))
            }
            _ if asked.contains_key("if-range") => (StatusCode::PARTIAL_CONTENT, None),
            _ if uri.path() == "/a.pdf" => (StatusCode::OK, Some("application/pdf")),
            _ => (StatusCode::OK, Some("text/html")),
        };
        let mut response = http::Response::builder().status(status);
        if let Some(kind) = kind {
            response = response.header("content-type", kind);
        }
        response.body(Body::from(PAGE)).unwrap()
    };
    let site = Router::new().route("/robots.txt", axum::routing::get("")).fallback(origin);
    let app = gate(OBFUSCATE).wrap(site);
    for (agent, name, value, status) in [
        (GPTBOT, "range", "bytes=0-0,1-", 200),
        (CHROME, "range", "bytes=0-0,1-", 200),
        (GPTBOT, "request-range", "bytes=0-0,1-", 502),
        (GPTBOT, "if-range", "\"v1\"", 502),
    ] {
        let reply = get(agent, "/contact.php/x.png").with(name, value).to(&app).await;
        assert!(reply.status == status && !reply.text.contains("jo@x"), "{name}: {reply:?}");
    }
    assert_eq!(get(CHROME, "/a.pdf").with("range", "bytes=0-0,1-").to(&app).await.text, PAGE);
}

fn packed<W: Write>(mut encoder: W, finish: fn(W) -> io::Result<Vec<u8>>) -> Vec<u8> {
    encoder.write_all(PAGE.as_bytes()).unwrap();
    finish(encoder).unwrap()
}

/// A gated site that sends these bytes in chunks of this size, and then perhaps breaks off.
fn sending(coding: &'static str, bytes: &[u8], size: usize, breaks: bool) -> Router {
    let chunks: Vec<_> = bytes.chunks(size).map(Vec::from).collect();
    gate(OBFUSCATE).wrap(Router::new().fallback(async move || {
        let cut = breaks.then(|| Err(io::Error::from(io::ErrorKind::UnexpectedEof)));
        let body = futures_util::stream::iter(chunks.into_iter().map(Ok).chain(cut));
        ([("content-type", "text/html"), ("content-encoding", coding)], Body::from_stream(body))
    }))
}

#[tokio::test]
async fn people_get_every_body_that_browsers_accept() {
    let level = Compression::default();
    let named = GzBuilder::new().filename("a").comment("b").extra([0, 1]);
    let gzip = packed(named.write(Vec::new(), level), |encoder| encoder.finish());
    let unfinished = packed(GzBuilder::new().write(Vec::new(), level), |mut encoder| {
        encoder.flush().map(|()| encoder.get_ref().clone())
    });
    let zlib = packed(ZlibEncoder::new(Vec::new(), level), ZlibEncoder::finish);
    let raw = packed(DeflateEncoder::new(Vec::new(), level), DeflateEncoder::finish);
    let no_trailer = &gzip[..gzip.len() - 8];
    let whole = get(CHROME, "/").to(&sending("identity", PAGE.as_bytes(), 99, false)).await.text;
    assert_has(&whole, &["<span hidden>"]);
    for (coding, bytes, pages) in [
        ("deflate", raw, 1),
        ("deflate", [&zlib[..], b"\n"].concat(), 1),
        ("deflate", zlib[..zlib.len() - 4].to_vec(), 1),
        ("gzip", [&gzip[..], b"\n"].concat(), 1),
        ("gzip", [&gzip[..], b"<!-- served from the cache -->"].concat(), 1),
        ("gzip", [no_trailer, &[0; 8]].concat(), 1),
        ("gzip", no_trailer.to_vec(), 1),
        ("gzip", unfinished.clone(), 1),
        ("gzip", gzip.repeat(2), 2),
        ("gzip", vec![], 0),
        ("deflate", vec![], 0),
        ("br", vec![], 0),
        ("zstd", vec![], 0),
    ] {
        for size in [1, 999] {
            let reply = get(CHROME, "/").to(&sending(coding, &bytes, size, false)).await;
            assert_eq!(reply.text, whole.repeat(pages), "{coding} {bytes:?}");
        }
    }
    let cut = get(CHROME, "/").stream_to(&sending("gzip", &unfinished, 999, true)).await;
    assert!(cut.into_body().collect().await.is_err(), "a broken transfer stays broken");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_early_answer_reaches_a_client_that_is_still_uploading() {
    const LENGTH: usize = 8 << 20;
    let refusal = "HTTP/1.1 413 Content Too Large\r\nContent-Length: 0\r\n\r\n";
    let gate = Sidecar::before(scripted(&[refusal]).await.0, "");
    let request = format!("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: {LENGTH}\r\n\r\n");
    let request = request + &"a".repeat(LENGTH);
    for _ in 0..100 {
        let mut stream = TcpStream::connect(gate.address).await.unwrap();
        ends(stream.write_all(request.as_bytes())).await.unwrap();
        assert_has(&ends(read_head(&mut stream)).await, &["HTTP/1.1 413"]);
    }
}

#[tokio::test]
async fn early_hints_arrive_as_links_of_their_own_response() {
    let hinted = "HTTP/1.1 103 Early Hints\r\nLink: </a.css>; rel=preload\r\n\r\n\
                  HTTP/1.1 103 Early Hints\r\nlink: </b.js>; rel=preload\r\n\r\n\
                  HTTP/1.1 200 OK\r\nLink: </a.css>; rel=preload\r\nContent-Length: 0\r\n\r\n";
    let plain = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
    let gate = Sidecar::before(scripted(&[hinted, plain]).await.0, "");
    let mut client = Client::connect(gate.address).await;
    for links in [&["</a.css>; rel=preload", "</b.js>; rel=preload"][..], &[]] {
        let reply = client.send(get(CHROME, "/")).await;
        assert_eq!(Vec::from_iter(reply.headers.get_all("link")), links);
    }
}

#[tokio::test]
async fn via_is_continued_and_max_forwards_counted() {
    let gate = Sidecar::before(serve(site("")).await, "");
    assert!(!get(CHROME, "/").via(gate.address).await.text.contains("via:"));
    let relayed = get(CHROME, "/").with("via", "1.1 edge").via(gate.address).await;
    assert_has(&relayed.text, &["via: 1.1 edge, 1.1 crawlgate\n"]);
    let ask = |method, left| get(CURL, "/").method(method).with("max-forwards", left);
    for (method, left, passed) in [("OPTIONS", "3", "2"), ("TRACE", "1", "0"), ("GET", "0", "0")] {
        let text = ask(method, left).via(gate.address).await.text;
        assert_has(&text, &[&format!("max-forwards: {passed}\n")]);
    }
    let options = ask("OPTIONS", "0").via(gate.address).await;
    assert_eq!((options.status, options.text.as_str()), (200, ""));
    assert_eq!(ask("TRACE", "0").via(gate.address).await.status, 501);
}
