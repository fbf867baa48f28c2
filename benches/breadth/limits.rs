//! Inputs far past the limits that the docs state.

use crate::commands::configured;
use crate::inputs;
use crate::run::{self, elapsed, send, sidecar};
use crate::serving::rule;
use crate::support::*;
use crate::table::Table;

/// More than any row should hold in memory.
const HUGE: usize = 256 << 20;

/// A file that starts so, and goes on with zeros that take no room on the disk.
fn write_huge(folder: &Folder, name: &str, start: &str) {
    folder.write(name, start);
    let file = std::fs::File::options().write(true).open(folder.path(name));
    file.unwrap().set_len(HUGE as u64).unwrap();
}

pub async fn all(table: &mut Table) {
    served(table).await;
    files(table).await;
}

async fn served(table: &mut Table) {
    table
        .single("1 MB of headers", "431", async {
            let gate = sidecar(site(""), "").await;
            let request =
                format!("GET / HTTP/1.1\r\nHost: a\r\nCookie: {}\r\n\r\n", "a".repeat(1 << 20));
            elapsed(&gate, async {
                let answer = raw(gate.address, &request).await;
                if answer.starts_with("HTTP/1.1 431") { Ok(()) } else { Err(answer) }
            })
            .await
        })
        .await;
    for (name, piece, says) in [
        ("Markdown of 60 MB", "<p>Some words of a page.</p>\n\n".repeat(1000), "larger than 2 MiB"),
        ("Markdown 200,000 elements deep", "<div>".repeat(100), "128 deep"),
    ] {
        table
            .single(name, &format!("406, {says}"), async {
                let gate =
                    sidecar(page(piece.repeat(2000), &[]), &rule("action = 'markdown'")).await;
                elapsed(&gate, send(gate.address, 1, |_| get(CURL, "/"), (406, says))).await
            })
            .await;
    }
    table
        .single("a site's robots.txt of 64 MB", "its start is enforced", async {
            let gate =
                sidecar(site(&(PRIVATE.to_owned() + &"Disallow: /more\n".repeat(4 << 20))), "")
                    .await;
            elapsed(&gate, send(gate.address, 1, |_| get(GPTBOT, "/private/"), (403, ""))).await
        })
        .await;
    table
        .single("a fetched list of 64 MB", "logged, and traffic goes on", async {
            let list = serve(page("192.0.2.100/32\n\n".repeat(4 << 20), &[])).await;
            let gate = sidecar(site(""), &format!("block.ip_files = ['http://{list}/list']")).await;
            elapsed(&gate, async {
                send(gate.address, 1, |_| get(CURL, "/"), (200, "")).await?;
                gate.logs(&format!("{list}/list")).await;
                send(gate.address, 1, |_| get(CURL, "/").from("192.0.2.100"), (200, "")).await
            })
            .await
        })
        .await;
}

async fn files(table: &mut Table) {
    table
        .single("a robots.txt file of 256 MB", "its start is enforced", async {
            let folder = configured("");
            write_huge(&folder, "robots.txt", PRIVATE);
            run::program(
                &folder,
                &[&MEASURED, "robots", "robots.txt", "GPTBot", "/private/"],
                1,
                "disallowed",
            )
        })
        .await;
    table
        .single("a configured robots.txt of 256 MB", "a warning", async {
            let folder = configured("");
            write_huge(&folder, "robots.txt", PRIVATE);
            run::crawlgate(&folder, &["check", "--offline"], "2 MiB")
        })
        .await;
    table
        .single("a file of 256 MB to `serve`", "an error", async {
            let folder = configured(&rule("action = 'serve'\nfile = 'page.html'"));
            write_huge(&folder, "page.html", "");
            run::program(&folder, &[&MEASURED, "check", "--offline"], 1, "over 16 MiB")
        })
        .await;
    table
        .single("a log line of 256 MB", "counted as unreadable", async {
            let folder = configured("");
            write_huge(&folder, "access.log", &inputs::log(100));
            run::crawlgate(&folder, &["replay", "access.log"], "over 128 KiB")
        })
        .await;
}
