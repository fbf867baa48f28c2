//! The lines that a report offers to paste.

use serde_json::{Value, json};

use crate::support::*;

const REQUESTS: [(&str, &str); 5] = [
    ("Turnitin (https://turnitin.example/)", "/a"),
    (GPTBOT, "/a"),
    (GOOGLEBOT, "/theme/main.css?ver=1"),
    (GOOGLEBOT, "/w/load.php?only=styles"),
    (BINGBOT, "/search?q=a"),
];

fn advice(folder: &Folder) -> [String; 2] {
    let report: Value = serde_json::from_str(&folder.crawlgate(&["report", "--json"]).out).unwrap();
    ["blocklist", "robots_txt"].map(|key| report["suggestions"][key].as_str().unwrap().to_owned())
}

#[tokio::test]
async fn advice_blocks_what_it_names_spares_stylesheets_and_is_given_once() {
    let config = Sidecar::config(
        serve(site("")).await,
        "include = ['blocklist.toml']\nrobots.file = 'robots.txt'\n\
         [[rule]]\nname = 'crawler-pace'\nenabled = false\n",
    );
    let files = [("crawlgate.toml", &*config), ("blocklist.toml", ""), ("robots.txt", "")];
    let statuses = async |gate: &Sidecar| {
        let ask = |(agent, target)| get(agent, target).from("192.0.2.1").via(gate.address);
        let replies = futures_util::future::join_all(REQUESTS.map(ask)).await;
        replies.iter().map(|reply| reply.status).collect::<Vec<_>>()
    };
    let gate = Sidecar::serve(Folder::with(&files));
    for _ in 0..10 {
        assert_eq!(statuses(&gate).await, [200; 5]);
    }
    let folder = gate.stop();
    let [rule, lines] = advice(&folder);
    folder.write("crawlgate.toml", config + &rule.repeat(2));
    folder.write("blocklist.toml", rule.repeat(2));
    folder.write("robots.txt", lines.repeat(2));
    assert_eq!(advice(&folder), ["", ""]);
    assert_eq!(statuses(&Sidecar::serve(folder)).await, [403, 403, 200, 200, 403]);
}

#[test]
fn repeated_lists_add_up_and_keep_their_lines() {
    let config = "block.ips = ['192.0.2.1']\n[block] # again\nips = [\n'192.0.2.2']\n\
                  [log]\nqueries = true\n[block]\nips = ['192.0.2.3']\n";
    let folder = Folder::with(&[("crawlgate.toml", config)]);
    for ip in ["192.0.2.1", "192.0.2.2", "192.0.2.3"] {
        let ran =
            folder.crawlgate(&["explain", "--offline", "--json", "--ua", CURL, "--ip", ip, "/"]);
        assert_eq!(serde_json::from_str::<Value>(&ran.out).expect(&ran.err)["status"], json!(403));
    }
    folder.write("crawlgate.toml", format!("{config}[block]\nips = ['oops']"));
    assert_has(&folder.crawlgate(&["check"]).err, &["crawlgate.toml:10:"]);
}
