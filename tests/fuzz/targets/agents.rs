#![no_main]

use std::sync::LazyLock;

use crawlgate_fuzz::{decide, gate};

static GATE: LazyLock<crawlgate::Gate> =
    LazyLock::new(|| gate("block.agents = ['x*y']", "User-agent: a b\nDisallow: /"));

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    decide(&GATE, b"/", &[("user-agent", data), ("referer", data)]);
});
