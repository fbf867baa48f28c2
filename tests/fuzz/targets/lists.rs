#![no_main]

use crawlgate_fuzz::decide;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, data).unwrap();
    for key in ["ip_files", "agent_files"] {
        let config = format!("block.{key} = [{:?}]", file.path());
        if let Ok(gate) = crawlgate::Gate::builder().offline().toml(config).robots_txt("").build() {
            decide(&gate, b"/", &[("user-agent", b"a b")]);
        }
    }
});
