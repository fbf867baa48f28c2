//! The commands that need no running gate. Their time is by the clock.

use crate::inputs::{self, each};
use crate::robots;
use crate::run::crawlgate;
use crate::support::{Folder, GPTBOT};
use crate::table::{Outcome, Table};

pub fn configured(config: &str) -> Folder {
    Folder::with(&[
        (
            "crawlgate.toml",
            &format!("upstream = 'http://127.0.0.1:9'\nrobots.file = 'robots.txt'\n{config}"),
        ),
        ("robots.txt", &robots::with_rules(300)),
    ])
}

fn check(folder: &Folder) -> Outcome {
    crawlgate(folder, &["check", "--offline"], "")
}

pub async fn loading(table: &mut Table) {
    table
        .scaling("load: names in `block.agents`", 700, async |count| {
            let names: Vec<_> = (0..count).map(inputs::name).collect();
            check(&configured(&format!("block.agents = {names:?}")))
        })
        .await;
    table
        .scaling("load: sites under 100 common rules", 100, async |count| {
            let sites = each(count, |n| format!("[[site]]\nhosts = ['site{n}.example']\n"));
            check(&configured(&(inputs::rules(100) + &sites)))
        })
        .await;
    table
        .scaling("load: ranges in a JSON list", 60_000, async |count| {
            let folder = configured("block.ip_files = ['ranges.json']");
            folder.write("ranges.json", inputs::json_ranges(count));
            check(&folder)
        })
        .await;
    table
        .scaling("load: rules", 500, async |count| check(&configured(&inputs::rules(count))))
        .await;
    table
        .scaling("load: included files", 200, async |count| {
            let folder = configured("include = ['conf.d/*.toml']");
            for n in 0..count {
                let (name, address) = (inputs::name(n), inputs::address(n));
                folder.write(
                    &format!("conf.d/{n}.toml"),
                    format!("[block]\nagents = ['{name}']\nips = ['{address}']"),
                );
            }
            check(&folder)
        })
        .await;
}

pub async fn others(table: &mut Table) {
    let url = format!("/{}", "archive/faded-boxes/".repeat(10));
    let with_patterns = |count| {
        let folder = configured("");
        folder.write("robots.txt", inputs::shell_patterns(count));
        folder
    };
    table
        .scaling("`robots`: patterns of version 2.0", 5_000, async |count| {
            crawlgate(&with_patterns(count), &["robots", "robots.txt", "GPTBot", &url], "allowed")
        })
        .await;
    table
        .scaling("`explain`: patterns of version 2.0", 5_000, async |count| {
            crawlgate(
                &with_patterns(count),
                &["explain", "--offline", "--ua", GPTBOT, &url],
                "decision",
            )
        })
        .await;
    table
        .scaling("`robots`: patterns with a star", 5_000, async |count| {
            let patterns = each(count, |n| format!("Disallow: /*x{n}\n"));
            let folder = Folder::with(&[("robots.txt", &format!("User-agent: *\n{patterns}"))]);
            crawlgate(&folder, &["robots", "robots.txt", "GPTBot", &url], "allowed")
        })
        .await;
    table
        .scaling("`explain --batch`: requests", 10_000, async |count| {
            let question = |n| {
                let (url, ua, ip) = (inputs::target(n), inputs::agent(n), inputs::address(n));
                format!("{}\n", serde_json::json!({ "url": url, "ua": ua, "ip": ip }))
            };
            let folder = configured("");
            folder.write("stdin", each(count, question));
            crawlgate(&folder, &["explain", "--offline", "--batch"], "\"block\"")
        })
        .await;
    table
        .scaling("`replay`: lines", 50_000, async |count| {
            let folder = configured("");
            folder.write("access.log", inputs::log(count));
            crawlgate(
                &folder,
                &["replay", "--json", "access.log"],
                &format!("\"requests\":{count},"),
            )
        })
        .await;
    table
        .scaling("`crawlers`: entries of your own", 500, async |count| {
            let entries =
                each(count, |n| format!("[crawlers.{}]\nclass = 'seo'\n", inputs::name(n)));
            crawlgate(&configured(&entries), &["crawlers"], &inputs::name(count - 1))
        })
        .await;
    table
        .scaling("`init`: files already in the folder", 100, async |count| {
            let folder = Folder::with(&[]);
            (0..count).for_each(|n| folder.write(&format!("{n}.html"), ""));
            crawlgate(&folder, &["init"], "crawlgate.toml")
        })
        .await;
}
