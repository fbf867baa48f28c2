//! MediaWiki on SQLite, run by PHP's own server, with each of its three forms of URL.

use super::recipes::{App, block};
use super::site::{FEED_READER, PERSON, Site, run};
use crate::support::*;

const ROOT: &str = "/usr/share/mediawiki";
const PASSWORD: &str = "correct-horse-battery";
/// Pages whose titles hold the names of costly routes.
const TITLES: [&str; 3] = ["Special_relativity", "History/diff", "Talk:Search"];

#[tokio::test]
async fn mediawiki_works_and_crawlers_keep_to_its_content() {
    let folder = Folder::with(&[]);
    run(
        &folder,
        &format!(
            "MW_CONFIG_FILE=$PWD/LocalSettings.php php {ROOT}/maintenance/install.php \
             --dbtype sqlite --dbpath $PWD/data --confpath $PWD --scriptpath '' --skins Vector \
             --server http://127.0.0.1 --pass {PASSWORD} Wiki Ada"
        ),
    );
    let installed = folder.read("LocalSettings.php") + block("MediaWiki", "php");

    for (round, articles) in ["/wiki/", "/index.php/", "/index.php?title="].into_iter().enumerate()
    {
        let app = App { name: "mediawiki", address: free_address() };
        let own = "$wgPingback = false; $wgEnableEmail = false; $wgCacheDirectory = __DIR__;";
        folder.write(
            "LocalSettings.php",
            format!("{installed}{own} $wgArticlePath = '{articles}$1';"),
        );
        let config = format!("MW_CONFIG_FILE={}", folder.path("LocalSettings.php").display());
        let php = [&config, "php", "-S", &app.address.to_string(), "-t", ROOT];
        let _server = folder.daemon("env", &php, app.address);
        let site = app.behind_nginx().await;
        let page = |title: &str| format!("{articles}{title}");

        if round == 0 {
            people_and_programs_use(&site).await;
            site.keeps_crawlers_off(&[
                "/index.php?title=Main_Page&action=history",
                "/index.php?title=Main_Page&action=edit",
                "/index.php?title=Main_Page&action=info",
                "/index.php?title=Main_Page&oldid=1",
                "/index.php?title=Main_Page&diff=prev",
                "/api.php?action=parse&oldid=1",
                "/index.php?search=relativity",
                "/index.php?title=Special%3ALog",
            ]);
            app.follows_the_other_recipes("/", "/index.php?oldid=1").await;
        }
        app.is_recognised();
        site.serves_crawlers(&TITLES.map(page));
        site.serves_crawlers(&["/", &page("Special:MyLanguage/Main_Page")]);
        site.keeps_crawlers_off(
            &["Special:RecentChanges", "Special:WhatLinksHere/Main_Page"].map(page),
        );
    }
}

async fn people_and_programs_use(site: &Site) {
    let edit = |title: &str| {
        let form = site.open(&format!("/index.php?title={title}&action=edit"));
        let hidden = ["wpEditToken", "wpUnicodeCheck", "wpStarttime", "wpEdittime"];
        let values = hidden.map(|name| form.field(name));
        let mut fields: Vec<_> =
            hidden.into_iter().zip(values.iter().map(String::as_str)).collect();
        fields.extend([
            ("wpTextbox1", "Some ''prose'' on the [[Main Page]]"),
            ("wpUltimateParam", "1"),
        ]);
        site.submit(&format!("/index.php?title={title}&action=submit"), &fields)
            .shows("<i>prose</i>");
    };
    edit(TITLES[0]);
    let login = "/index.php?title=Special:UserLogin";
    let token = site.open(login).field("wpLoginToken");
    assert!(!site.has_a_session() && site.trusted_cookies("/load.php").await.is_empty());
    let fields = [
        ("wpName", "Ada"),
        ("wpPassword", PASSWORD),
        ("wpLoginToken", &token),
        ("wpRemember", "1"),
    ];
    site.submit(login, &[&fields[..], &[("authAction", "login"), ("wpEditToken", "+\\")]].concat());
    assert!(site.has_a_session());
    assert_eq!(site.trusted_cookies("/load.php").await, ["my_wikiToken", "my_wiki_session"]);
    TITLES[1..].iter().copied().for_each(edit);

    // A wiki's own bots call themselves bots. The first edit is signed with the visitor's address.
    let changes = "/api.php?action=query&list=recentchanges&rcprop=user&rclimit=9&format=json";
    for agent in [CURL, "Pywikibot/9.6.0 requests/2.32.3", "TidyBot/1.0 (ada@site.example)"] {
        let answer = site.program(agent, changes, &[]);
        answer.shows(PERSON);
        answer.shows("Ada");
        site.program(agent, "/api.php?action=opensearch&search=Main", &[]).shows("Main Page");
        site.program(agent, "/rest.php/v1/search/title?q=Main&limit=5", &[]).shows("Main_Page");
    }
    for feed in ["Special:RecentChanges&feed=atom", "Main_Page&action=history&feed=atom"] {
        site.program(FEED_READER, &format!("/index.php?title={feed}"), &[]).shows("<feed");
    }
}
