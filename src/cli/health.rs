//! `crawlgate health`, for images that have no curl.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;

use super::{CommandResult, ConfigFile};
use crate::config::LoadOptions;
use crate::config::settings::Listen;

const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    file: ConfigFile,
    /// The address that `serve` was told to listen on
    #[arg(long, value_name = "ADDR")]
    listen: Option<Listen>,
}

pub fn run(options: &Options, out: &mut impl Write) -> CommandResult {
    let load_options =
        LoadOptions { listen: options.listen.clone(), ..options.file.load_options() };
    // A bad edit leaves the gate running, and a restart because of it would not.
    let settings = load_options
        .settings()
        .or_else(|_| LoadOptions { root: Default::default(), ..load_options }.settings())?;
    let asks = settings.admin.is_some();
    let address = settings
        .admin
        .or(settings.forward_auth.map(|(address, _)| address))
        .unwrap_or(settings.listen);
    probe(&address, asks)
        .map_err(|error| format!("the gate does not answer on {address}: {error}"))?;
    writeln!(out, "the gate answers on {address}")?;
    Ok(ExitCode::SUCCESS)
}

/// Connects to one of the gate's listeners, from its own machine.
pub fn connect(address: &Listen) -> std::io::Result<socket2::Socket> {
    let address = match address {
        Listen::Unix(path) => return Ok(UnixStream::connect(path)?.into()),
        Listen::Tcp(any) if any.ip().is_unspecified() => {
            SocketAddr::from((Ipv4Addr::LOCALHOST, any.port()))
        }
        Listen::Tcp(address) => *address,
    };
    Ok(TcpStream::connect_timeout(&address, TIMEOUT)?.into())
}

/// Asks `/healthz`, or with no admin listener only connects.
fn probe(address: &Listen, asks: bool) -> std::io::Result<()> {
    let socket = connect(address)?;
    if !asks {
        return Ok(());
    }
    let mut status = [0; 12];
    socket.set_read_timeout(Some(TIMEOUT))?;
    (&socket).write_all(b"GET /healthz HTTP/1.0\r\n\r\n")?;
    (&socket).read_exact(&mut status)?;
    if status.ends_with(b" 200") {
        Ok(())
    } else {
        Err(std::io::Error::other("/healthz is not 200"))
    }
}
