#![no_main]

use std::sync::LazyLock;

use crawlgate_fuzz::{decide, gate};

static GATE: LazyLock<crawlgate::Gate> =
    LazyLock::new(|| gate("allow.paths = ['/open/']\nblock.classes = ['tool']", ""));

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let verdict = decide(&GATE, &[b"/open/", data].concat(), &[]);
    if verdict.is_some_and(|verdict| verdict.action() == crawlgate::Action::Allow) {
        let path = String::from_utf8_lossy(data).split(['?', '#']).next().unwrap().to_lowercase();
        assert!(
            !path.replace("%2e", ".").replace("%2f", "/").split('/').any(|segment| segment == "..")
        );
    }
});
