//! TLS towards clients and upstreams.

use std::sync::Arc;

use rcgen::CertifiedKey;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::support::*;

type Pair = CertifiedKey<rcgen::KeyPair>;

fn issue(folder: &Folder, name: &str) -> Pair {
    let pair = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    folder.write(&format!("{name}.crt"), pair.cert.pem());
    folder.write(&format!("{name}.key"), pair.signing_key.serialize_pem());
    pair
}

#[allow(deprecated, reason = "the provider follows from the crate features")]
async fn connect(
    gate: &Sidecar,
    name: &str,
    trusted: &Pair,
    protocols: &[&str],
) -> std::io::Result<TlsStream<TcpStream>> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(trusted.cert.der().clone()).unwrap();
    let mut config =
        rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
    let stream = TcpStream::connect(announced(&gate.folder, "TLS on ").unwrap()).await?;
    TlsConnector::from(Arc::new(config))
        .connect(ServerName::try_from(name.to_owned()).unwrap(), stream)
        .await
}

async fn with_tls() -> (Sidecar, Pair, Pair) {
    let config = "limits.header_time = '3s'\n[tls]\nlisten = '{tls}'\ncert = 'localhost.crt'\nkey = 'localhost.key'\n\
                  [[site]]\nhosts = ['b.example']\ntls = { cert = 'b.example.crt', key = 'b.example.key' }";
    let folder = Folder::with(&[(
        "crawlgate.toml",
        &Sidecar::config(
            serve(site("")).await,
            &config.replace("{tls}", &free_address().to_string()),
        ),
    )]);
    let (main, other) = (issue(&folder, "localhost"), issue(&folder, "b.example"));
    (Sidecar::serve(folder), main, other)
}

#[tokio::test]
async fn certificates_go_by_name_and_are_renewed_in_place() {
    let (gate, main, other) = with_tls().await;
    let mut client = Client::over(connect(&gate, "localhost", &main, &[]).await.unwrap()).await;
    assert_has(&client.send(get(CURL, "/")).await.text, &["x-forwarded-proto: https"]);
    let negotiated = connect(&gate, "b.example", &other, &["h2"]).await.unwrap();
    assert_eq!(negotiated.get_ref().1.alpn_protocol(), Some(&b"h2"[..]));

    gate.folder.write("localhost.key", other.signing_key.serialize_pem());
    gate.logs("does not serve the certificate").await;
    assert!(connect(&gate, "localhost", &main, &[]).await.is_ok());
    let renewed = issue(&gate.folder, "localhost");
    eventually("the new certificate is served", async || {
        connect(&gate, "localhost", &renewed, &[]).await.is_ok()
    })
    .await;
    assert_eq!(client.send(get(CURL, "/")).await.status, 200);
    assert_eq!(
        raw(announced(&gate.folder, "TLS on ").unwrap(), "").await,
        "",
        "a silent client is dropped"
    );
}

#[tokio::test]
async fn an_https_upstream_is_used_only_with_a_certificate_that_checks_out() {
    let (origin, ..) = with_tls().await;
    let upstream =
        format!("https://localhost:{}", announced(&origin.folder, "TLS on ").unwrap().port());
    for (root, status) in [("localhost.crt", 200), ("b.example.crt", 502)] {
        let folder = Folder::with(&[]);
        let mut command = folder.command(
            BINARY,
            &["serve", "--offline", "--listen", "127.0.0.1:0", "--upstream", &upstream],
        );
        command.env("SSL_CERT_FILE", origin.folder.path(root));
        assert_eq!(
            get(CURL, "/").via(Sidecar::start(folder, command).address).await.status,
            status
        );
    }
}

#[tokio::test]
async fn a_cut_response_ends_in_a_reset() {
    let origin = scripted(&["HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"]);
    let tls = format!("[tls]\nlisten = '{}'\ncert = 'a.crt'\nkey = 'a.key'", free_address());
    let folder = Folder::with(&[("crawlgate.toml", &Sidecar::config(origin.await.0, &tls))]);
    let pair = issue(&folder, "a");
    let gate = Sidecar::serve(folder);
    let mut client = connect(&gate, "a", &pair, &[]).await.unwrap();
    client.write_all(b"POST / HTTP/1.0\r\n\r\n").await.unwrap();
    let ended = ends(client.read_to_end(&mut Vec::new())).await;
    assert_eq!(ended.unwrap_err().kind(), std::io::ErrorKind::ConnectionReset);
}
