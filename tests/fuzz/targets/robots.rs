#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let robots = crawlgate::Robots::parse(data.to_vec());
    assert!(robots.allows("a", "/robots.txt"));
    robots.allows("a", &format!("/{}", String::from_utf8_lossy(&data[data.len() / 2..])));
});
