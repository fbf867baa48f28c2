//! Nothing that a client or a site sends may panic the gate.

use proptest::prelude::*;
use serde_json::json;

use crate::support::*;

const LINE: &str = "(User-agent|Allow|Disallow|Crawl-delay|Request-rate|Visit-time|Robot-version|x)[: ]{0,2}\
                    (\\*|2|[-/*$?\\[\\]!\\\\%.0-9a-fhé😀 \u{0}]{0,14}|9{30}|1/9{25}d)";

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn odd_files_and_requests_get_an_answer(
        lines in prop::collection::vec(LINE, 400),
        requests in prop::collection::vec((
            "/[-/.%;?\\\\*$0-9a-fé😀]{0,30}",
            "(bot|GPTBot|like|www|://|Android|compatible|[-(); /@._é1a]){0,14}",
            "[0-9a-f.:,\\[\\] \"=;é]{0,30}",
        ), 300),
    ) {
        let robots = format!("User-agent: *\n{}", lines.join("\n"));
        let folder = Folder::with(&[("r.txt", &robots), ("crawlgate.toml", "trusted_proxies = ['127.0.0.1']\nblock.agents = ['x*y']")]);
        let line = |(url, ua, text): &(String, String, String)| {
            json!({"url": url, "ua": ua, "headers": {"x-forwarded-for": text, "host": text, "cookie": text}}).to_string() + "\n"
        };
        let batch: String = requests.iter().map(line).collect();
        let ran = folder.crawlgate_reading(batch, &["explain", "--batch", "--offline", "--robots", "r.txt"]);
        prop_assert_eq!((ran.code, ran.out.lines().count()), (0, requests.len()), "{}", ran.err);
        prop_assert_eq!(folder.crawlgate(&["check", "--robots", "r.txt"]).code, 0);
    }
}
