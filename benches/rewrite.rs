//! What removing addresses costs: `cargo bench --bench rewrite`.

mod support;

use std::convert::Infallible;
use std::hint::black_box;

use axum::Router;
use axum::body::Body;
use axum::response::Html;
use bytes::Bytes;
use http_body_util::BodyExt;
use tower::ServiceExt;

const CHUNK: usize = 16 << 10;

/// 16 KiB of article, with entities, links, escapes and two addresses.
fn chunk() -> Bytes {
    let paragraph = "<div class=\"card wide\" style=\"margin:0\"><h2><a href=\"https://site.example/a%20b?x=1&amp;y=2\">A heading</a></h2>\n\
        <p>It&#8217;s a paragraph of ordinary prose, long enough to stand for the body of an article, with <em>some</em> \
        markup in it and a time of day: 10:30.</p><img src=\"/img/photo.jpg\" alt=\"A photo\"></div>\n";
    let mut html = "<p>Write to <a href=\"mailto:jo@site.example\">jo@site.example</a> <img src=logo@2x.png></p>".to_owned();
    html += &paragraph.repeat((CHUNK - html.len()) / paragraph.len());
    format!("{html:CHUNK$}").into()
}

fn main() {
    let (chunk, runtime) =
        (chunk(), tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap());
    let source = chunk.clone();
    let page = async move |uri: http::Uri| {
        let chunks = std::iter::repeat_n(
            Ok::<_, Infallible>(source),
            uri.path()[1..].parse::<usize>().unwrap() * 64,
        );
        Html(Body::from_stream(futures_util::stream::iter(chunks)))
    };
    let gate = crawlgate::Gate::builder()
        .offline()
        .robots_txt("")
        .toml("[[rule]]\nname = 'crawler-pace'\nenabled = false");
    let app = gate.build().unwrap().wrap(Router::new().fallback(page));
    let fetch = |megabytes: usize| {
        let request = http::Request::get(format!("/{megabytes}"))
            .header("user-agent", "GPTBot")
            .body(Body::empty());
        runtime.block_on(async {
            let (mut body, mut length) =
                (app.clone().oneshot(request.unwrap()).await.unwrap().into_body(), 0);
            while let Some(frame) = body.frame().await {
                length += frame.unwrap().into_data().unwrap().len();
            }
            assert!(length > 0 && length < megabytes << 20, "addresses were removed");
        });
    };
    let parse_only = |_| {
        let mut rewriter =
            lol_html::HtmlRewriter::new(lol_html::Settings::new(), |bytes: &[u8]| {
                _ = black_box(bytes)
            });
        (0..64).for_each(|_| rewriter.write(&chunk).unwrap());
        rewriter.end().unwrap();
    };
    support::compare(
        "1 MB: removing addresses / a do-nothing lol_html pass",
        "<= 2",
        |_| fetch(1),
        parse_only,
    );
    let small = support::memory("VmHWM");
    fetch(100);
    println!(
        "peak memory after 1 MB pages: {small:.1} MB; after a 100 MB page: {:.1} MB",
        support::memory("VmHWM")
    );
}
