//! Removing and obfuscating e-mail addresses.

use std::io;

use async_compression::tokio::bufread::{BrotliEncoder, GzipDecoder, GzipEncoder, ZstdEncoder};
use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use http_body_util::BodyExt;
use proptest::prelude::*;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::support::*;

const OBFUSCATE: &str = "[[rule]]\nname = 'hide'\nclasses = ['browser']\nemails = 'obfuscate'";
/// In windows-1250.
const PAGE: &[u8] = b"<p>P\xf8\xed\x9at\xec: jo@x.example</p>";
const CLEAN: &[u8] = b"<p>P\xf8\xed\x9at\xec: [email-removed]</p>";

async fn all(mut reader: impl AsyncRead + Unpin) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).await.unwrap();
    bytes
}

fn in_chunks(chunks: Vec<Vec<u8>>, coding: &'static str) -> Router {
    let body = move || {
        Body::from_stream(futures_util::stream::iter(
            chunks.clone().into_iter().map(io::Result::Ok),
        ))
    };
    Router::new().fallback(async move || {
        (
            [("content-type", "text/html; charset=windows-1250"), ("content-encoding", coding)],
            body(),
        )
    })
}

#[tokio::test]
async fn compressed_pages_in_a_legacy_charset_are_rewritten_byte_by_byte() {
    for (coding, bytes) in [
        ("identity", PAGE.to_vec()),
        ("gzip", all(GzipEncoder::new(PAGE)).await),
        ("br", all(BrotliEncoder::new(PAGE)).await),
        ("zstd", all(ZstdEncoder::new(PAGE)).await),
    ] {
        let app = gate("").wrap(in_chunks(bytes.chunks(1).map(Vec::from).collect(), coding));
        let reply = get(GPTBOT, "/").to(&app).await;
        assert_eq!((&reply.bytes[..], reply.header("content-encoding")), (CLEAN, ""), "{coding}");
        assert_eq!(get(CHROME, "/").to(&app).await.bytes, bytes);
        if coding != "identity" {
            let reply = get(GPTBOT, "/").with("accept-encoding", "br, gzip").to(&app).await;
            assert_eq!(
                (
                    &all(GzipDecoder::new(&reply.bytes[..])).await[..],
                    reply.header("content-encoding")
                ),
                (CLEAN, "gzip")
            );
            let cut_short =
                gate("").wrap(in_chunks(vec![bytes[..bytes.len() - 5].to_vec()], coding));
            assert!(
                get(GPTBOT, "/").stream_to(&cut_short).await.into_body().collect().await.is_err(),
                "{coding}"
            );
        }
    }
}

#[tokio::test]
async fn what_cannot_be_rewritten_is_never_sent_to_the_bot() {
    for header in [("content-encoding", "compress"), ("content-type", "text/html; charset=utf-16")]
    {
        let app = gate(OBFUSCATE).wrap(page(PAGE, &[header]));
        assert_eq!(get(GPTBOT, "/").to(&app).await.status, 502);
        assert_eq!(get(CHROME, "/").to(&app).await.bytes, PAGE);
    }
    let undeclared = gate("").wrap(page(&b"\xff\xfea\0@\0b\0.\0c\0z\0"[..], &[]));
    assert!(get(GPTBOT, "/").stream_to(&undeclared).await.into_body().collect().await.is_err());
}

#[tokio::test]
async fn head_304_and_range_leak_nothing_and_files_pass_untouched() {
    let origin = async |uri: axum::http::Uri, headers: HeaderMap| {
        let kind = if uri.path() == "/a.pdf" { "application/pdf" } else { "text/html" };
        let described = [("content-type", kind), ("etag", "\"v1\""), ("accept-ranges", "bytes")];
        match (headers.contains_key("if-none-match"), headers.contains_key("range")) {
            (true, _) => (StatusCode::NOT_MODIFIED, described, ""),
            (_, true) => (StatusCode::PARTIAL_CONTENT, described, "jo@x"),
            _ => (StatusCode::OK, described, "jo@x.example"),
        }
    };
    let gate = Sidecar::before(serve(Router::new().fallback(origin)).await, "");
    for (ask, status, text) in [
        (get(GPTBOT, "/").with("range", "bytes=0-3"), 200, "[email-removed]"),
        (get(GPTBOT, "/").method("HEAD"), 200, ""),
        (get(GPTBOT, "/").with("if-none-match", "W/\"v1\""), 304, ""),
    ] {
        let reply = ask.via(gate.address).await;
        assert_eq!((reply.status, reply.text.as_str()), (status, text));
        let headers = ["etag", "cache-control", "content-length", "accept-ranges"]
            .map(|name| reply.header(name));
        assert_eq!(headers, ["W/\"v1\"", "no-store", "", ""]);
    }
    assert_eq!(
        get(GPTBOT, "/page.png").with("range", "bytes=0-3").via(gate.address).await.status,
        502
    );
    let file = get(GPTBOT, "/a.pdf").with("range", "bytes=0-3").via(gate.address).await;
    assert_eq!(
        (file.status, file.header("etag"), file.header("cache-control")),
        (206, "\"v1\"", "")
    );
}

#[tokio::test]
async fn an_empty_body_is_no_broken_compression() {
    assert_eq!(
        get(GPTBOT, "/").to(&gate("").wrap(page("", &[("content-encoding", "gzip")]))).await.status,
        200
    );
}

#[tokio::test]
async fn responses_stream_whether_rewritten_or_not() {
    let endless = async || {
        let first = futures_util::stream::iter([io::Result::Ok("<p>first</p>")]);
        axum::response::Html(Body::from_stream(futures_util::StreamExt::chain(
            first,
            futures_util::stream::pending(),
        )))
    };
    let gate =
        Sidecar::before(serve(site("").route("/slow", axum::routing::get(endless))).await, "");
    for agent in [CHROME, GPTBOT] {
        let mut body = get(agent, "/slow").stream_via(gate.address).await.into_body();
        assert_eq!(body.frame().await.unwrap().unwrap().into_data().unwrap(), "<p>first</p>");
    }
}

#[tokio::test]
async fn obfuscation_leaves_scripts_and_form_values_alone() {
    let kept = "<script>a='jo@x.example'</script><input value=jo@x.example><textarea>jo@x.example</textarea>\
                <select><option>jo@x.example</select>";
    let app =
        gate(OBFUSCATE).wrap(page(format!("{kept}<title>jo@x.example</title>é jo@x.example"), &[]));
    let hidden = "<title>jo&#8288;&#64;&#8288;x.example</title>é jo<span hidden> </span>&#64;<span hidden> </span>x.example";
    assert_eq!(get(CHROME, "/").to(&app).await.text, format!("{kept}{hidden}"));
}

/// What a crawler and a browser get when the page arrives in chunks of these sizes.
fn through_the_gate(page: &[u8], sizes: &[usize]) -> [Bytes; 2] {
    static GATE: std::sync::LazyLock<crawlgate::Gate> = std::sync::LazyLock::new(|| {
        gate(&format!(
            "robots.meta = true\n{OBFUSCATE}\n[[rule]]\nname = 'crawler-pace'\nenabled = false\n[[rule]]\nname = 'flood'\nenabled = false"
        ))
    });
    let (mut rest, mut chunks) = (page, Vec::new());
    for size in sizes.iter().cycle() {
        if rest.is_empty() {
            break;
        }
        chunks.push(rest.split_off(..rest.len().min(*size)).unwrap().to_vec());
    }
    let app = GATE.wrap(in_chunks(chunks, "identity"));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    [GPTBOT, CHROME].map(|agent| runtime.block_on(get(agent, "/").to(&app)).bytes)
}

const HARMLESS: &str = "<p>|</p>|<!--|-->|<script>|</script>|<a href=\"|\">| |\n|,|word|ž|&amp;|&#39;|%20|\\\\n| logo@2x\\.png | @a@b\\.cz ";
const CONTACTS: &str =
    "jo@x\\.example|a&#64;b\\.cz|a%40b\\.cz|=\"mailto:jo\"|='tel:\\+1 555'|@|\\.|&#x40";

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn any_split_of_a_page_gives_the_same_output(
        page in proptest::string::string_regex(&format!("({HARMLESS}|{CONTACTS}){{0,60}}")).unwrap(),
        sizes in prop::collection::vec(1usize..20, 1..8),
    ) {
        prop_assert_eq!(through_the_gate(page.as_bytes(), &sizes), through_the_gate(page.as_bytes(), &[usize::MAX]));
    }

    #[test]
    fn a_page_with_no_address_comes_out_unchanged(
        page in proptest::string::string_regex(&format!("({HARMLESS}){{0,60}}")).unwrap(),
        noise in prop::collection::vec(0x80u8..0xfe, 0..20),
        sizes in prop::collection::vec(1usize..20, 1..8),
    ) {
        let page = [page.as_bytes(), &noise].concat();
        prop_assert_eq!(through_the_gate(&page, &sizes), [Bytes::from(page.clone()), Bytes::from(page)]);
    }
}

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn so_does_any_split_of_a_very_long_line(
        run in proptest::string::string_regex(&format!("(x{{70}}|/| |;| @a@b\\.cz |{CONTACTS}){{40}}")).unwrap(),
        sizes in prop::collection::vec(1usize..9000, 1..8),
    ) {
        let page = run.repeat(100_000 / run.len());
        prop_assert!(through_the_gate(page.as_bytes(), &sizes) == through_the_gate(page.as_bytes(), &[usize::MAX]));
    }
}
