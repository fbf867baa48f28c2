#![no_main]

use std::sync::LazyLock;

use crawlgate_fuzz::{decide, gate};

static GATES: LazyLock<[crawlgate::Gate; 2]> = LazyLock::new(|| {
    ["X-Forwarded-For", "Forwarded"]
        .map(|name| gate(&format!("trusted_proxies = ['10.0.0.1']\nclient_header = '{name}'"), ""))
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for (gate, name, ours) in
        [(&GATES[0], "x-forwarded-for", ", 192.0.2.7"), (&GATES[1], "forwarded", ", for=192.0.2.7")]
    {
        decide(gate, b"/", &[(name, data), ("x-forwarded-proto", data), ("host", data)]);
        // Whatever the client wrote, the entry that our proxy appended decides.
        if let Some(verdict) = decide(gate, b"/", &[(name, &[data, ours.as_bytes()].concat())]) {
            assert_eq!(verdict.client(), Some([192, 0, 2, 7].into()));
        }
    }
});
