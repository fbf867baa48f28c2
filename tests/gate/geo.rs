//! Rules by country and network.

use crate::support::*;

fn text(text: &str) -> Vec<u8> {
    [&[0x40 | text.len() as u8], text.as_bytes()].concat()
}

fn map(fields: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let pairs = fields.iter().flat_map(|(key, value)| [text(key), value.clone()].concat());
    std::iter::once(0xe0 | fields.len() as u8).chain(pairs).collect()
}

/// A MaxMind-format database that knows only 203.0.0.0/8.
fn database(enterprise: bool) -> Vec<u8> {
    let (nodes, mut file) = (8, Vec::new());
    for bit in 0..nodes {
        let mut records = [[0, 0, nodes]; 2];
        records[203 >> (7 - bit) & 1][2] = if bit == 7 { nodes + 16 } else { bit + 1 };
        file.extend(records.concat());
    }
    file.extend([0; 16]);
    let asn = ("autonomous_system_number", vec![0xc2, 0xfb, 0xf0]);
    file.extend(map(&[
        if enterprise { ("traits", map(&[asn])) } else { asn },
        ("country", map(&[("iso_code", text("CZ"))])),
    ]));
    file.extend(b"\xab\xcd\xefMaxMind.com");
    file.extend(map(&[
        ("binary_format_major_version", vec![0xa1, 2]),
        ("binary_format_minor_version", vec![0xa0]),
        ("build_epoch", vec![0x01, 0x02, 1]),
        ("database_type", text("Test")),
        ("description", map(&[])),
        ("ip_version", vec![0xa1, 4]),
        ("languages", vec![0x00, 0x04]),
        ("node_count", vec![0xc1, nodes]),
        ("record_size", vec![0xa1, 24]),
    ]));
    file
}

#[tokio::test]
async fn lists_and_rules_can_name_networks_and_countries() {
    let folder = Folder::with(&[]);
    folder.write("geo.mmdb", database(false));
    for config in [
        "block.asns = [64496]",
        "block.countries = ['cz']",
        "[[rule]]\nname = 'a'\nasns = ['AS64496']\ncountries = ['CZ']\naction = 'block'",
    ] {
        let app = gated(&format!("geo.databases = [{:?}]\n{config}", folder.path("geo.mmdb")), "");
        assert_eq!(get(CHROME, "/").to(&app).await.status, 403, "{config}");
        for elsewhere in ["192.0.2.1", "2001:db8::1"] {
            assert_eq!(get(CHROME, "/").from(elsewhere).to(&app).await.status, 200, "{config}");
        }
        let error = crawlgate::Gate::builder().toml(config).build().unwrap_err();
        assert_has(&error.to_string(), &["no database"]);
    }
}

#[tokio::test]
async fn enterprise_files_keep_the_network_under_traits() {
    let folder = Folder::with(&[]);
    folder.write("geo.mmdb", database(true));
    let config = format!("geo.databases = [{:?}]\nblock.asns = [64496]", folder.path("geo.mmdb"));
    assert_eq!(get(CHROME, "/").to(&gated(&config, "")).await.status, 403);
}
