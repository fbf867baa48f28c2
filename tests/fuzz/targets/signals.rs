#![no_main]

use crawlgate::Action;
use crawlgate_fuzz::{BROWSER, decide, gate};

libfuzzer_sys::fuzz_target!(|data: &str| {
    let config = "app = 'gitea'\ntrap.path = '/old/'\nblock.classes = ['seo']";
    let gate = gate(config, &format!("User-agent: *\n{data}"));
    decide(&gate, b"/a", &[("user-agent", b"GPTBot/1.2")]);
    // No robots.txt refuses a browser.
    assert_eq!(decide(&gate, b"/a", &[("user-agent", BROWSER)]).unwrap().action(), Action::Allow);
});
