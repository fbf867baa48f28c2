#![no_main]

use crawlgate_fuzz::{BROWSER, gate, serve};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    // With a right checksum, so that the contents are read, in either version.
    let checksum = crc32fast::hash(data);
    let line = format!("crawlgate shield {} {checksum:08x}\n", 1 + checksum % 2);
    std::fs::write(folder.path().join("shield"), [line.as_bytes(), data].concat()).unwrap();
    for name in ["secret", "history.sqlite"] {
        std::fs::write(folder.path().join(name), data).unwrap();
    }
    let gate = gate(&format!("data_dir = {:?}", folder.path()), "");
    for _ in 0..3 {
        assert_eq!(serve(&gate, b"/", BROWSER).unwrap(), 200);
    }
});
