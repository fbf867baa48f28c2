//! WordPress on MariaDB, run by PHP's own server.

use super::recipes::{App, block};
use super::site::{FEED_READER, PERSON};
use crate::support::*;
use crate::wordpress::{PASSWORD, install};

/// What a web server's rewrite rule does: WordPress answers for all that is not a file.
const ROUTER: &str = "<?php $root = $_SERVER['DOCUMENT_ROOT'];
    if (file_exists($root . parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH))) return false;
    require \"$root/index.php\";";

#[tokio::test]
async fn wordpress_works_and_crawlers_keep_to_its_content() {
    let app = App { name: "wordpress", address: free_address() };
    let folder = Folder::with(&[("router.php", ROUTER)]);
    let _database = install(&folder, block("WordPress", "php"));
    let php = ["-S", &app.address.to_string(), "-t", "www", "router.php"];
    let _server = folder.daemon("php", &php, app.address);
    app.is_recognised();
    let site = app.behind_nginx().await;

    let comment = [("comment_post_ID", "1"), ("author", "Bo"), ("email", "bo@site.example")];
    site.submit("/wp-comments-post.php", &[&comment[..], &[("comment", "Well put")]].concat())
        .shows("Well put");
    site.open("/wp-login.php");
    assert!(!site.has_a_session());
    site.submit("/wp-login.php", &[("log", "ada"), ("pwd", PASSWORD)]).shows("Dashboard");
    assert!(site.has_a_session());
    site.open("/wp-admin/edit-comments.php").shows(PERSON);
    let nonce = site.open("/wp-admin/admin-ajax.php?action=rest-nonce").text;
    // The editor saves through the API. These slugs hold the names of costly routes.
    for (kind, slug) in [("posts", "filter_coffee"), ("pages", "search")] {
        let fields = [("_wpnonce", &*nonce), ("title", slug), ("status", "publish")];
        site.submit(&format!("/wp-json/wp/v2/{kind}"), &fields).shows(slug);
    }
    site.program(FEED_READER, "/feed/", &[]).shows("filter_coffee");
    site.program(FEED_READER, "/?s=coffee&feed=rss2", &[]).shows("filter_coffee");
    site.program(CURL, "/wp-json/wp/v2/posts?orderby=title", &[]).shows("filter_coffee");

    site.serves_crawlers(&[
        "/",
        "/?p=1",
        "/hello-world/",
        "/filter_coffee/",
        "/search/",
        "/category/uncategorized/",
        "/wp-sitemap.xml",
        "/wp-json/wp/v2/posts?orderby=title",
        "/wp-admin/admin-ajax.php?action=heartbeat&orderby=date",
    ]);
    // WooCommerce is not in Debian, so only the gate's side of its parameters is tested.
    site.keeps_crawlers_off(&[
        "/?s=coffee",
        "/search/coffee/",
        "/hello-world/?replytocom=1",
        "/wp-login.php?redirect_to=%2F",
        "/category/uncategorized/?orderby=title",
        "/?add-to-cart=7",
        "/?filter_colour=red&query_type_colour=or",
        "/?min_price=5&max_price=9",
    ]);
    // WordPress's own lines still hold.
    assert_eq!(site.program(GOOGLEBOT, "/wp-admin/", &[]).status, 403);

    app.follows_the_other_recipes("/hello-world/", "/?s=coffee").await;
}
