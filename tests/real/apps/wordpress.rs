//! WordPress on MariaDB, run by PHP-FPM and nginx.

use super::recipes::{App, block};
use super::site::{FEED_READER, PERSON};
use crate::programs::Nginx;
use crate::support::*;
use crate::wordpress::{PASSWORD, install, php_fpm};

#[tokio::test]
async fn wordpress_works_and_crawlers_keep_to_its_content() {
    let app = App { name: "wordpress", address: free_address() };
    let folder = Folder::with(&[]);
    let _database = install(&folder, block("WordPress", "php"));
    let php = free_address();
    let _workers = php_fpm(&folder, php).await;
    let server = block("WordPress", "nginx")
        .replace("127.0.0.1:3000", &app.address.to_string())
        .replace("/var/www/wordpress", &folder.path("www").display().to_string())
        .replace("unix:/run/php/php-fpm.sock", &php.to_string());
    let _server = Nginx::start(Folder::with(&[]), app.address, &server);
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
