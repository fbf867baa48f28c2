//! `crawlgate health`, for images that have no curl.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use socket2::Socket;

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
    let front = settings.forward_auth.map_or(settings.listen, |(address, _)| address);
    let address = settings.admin.as_ref().unwrap_or(&front);
    // With no admin listener it only connects.
    let request = settings.admin.as_ref().map(|_| "GET /healthz HTTP/1.0\r\n\r\n");
    let reply = ask(address, request, TIMEOUT)?;
    if request.is_some() && reply.split(' ').nth(1) != Some("200") {
        Err(format!("the gate does not answer on {address}: /healthz is not 200"))?;
    }
    writeln!(out, "the gate answers on {address}")?;
    Ok(ExitCode::SUCCESS)
}

/// Connects to one of the gate's listeners from its own machine, and gives the reply to any request.
pub fn ask(address: &Listen, request: Option<&str>, timeout: Duration) -> Result<String, String> {
    let exchange = |mut socket: Socket| {
        let Some(request) = request else { return Ok(String::new()) };
        socket.set_read_timeout(Some(timeout))?;
        socket.write_all(request.as_bytes())?;
        io::read_to_string(socket)
    };
    let reply = connect(address).and_then(exchange);
    reply.map_err(|error| format!("the gate does not answer on {address}: {error}"))
}

fn connect(address: &Listen) -> io::Result<Socket> {
    let address = match address {
        Listen::Unix(path) => return Ok(UnixStream::connect(path)?.into()),
        Listen::Tcp(any) if any.ip().is_unspecified() => {
            SocketAddr::from((Ipv4Addr::LOCALHOST, any.port()))
        }
        Listen::Tcp(address) => *address,
    };
    Ok(TcpStream::connect_timeout(&address, TIMEOUT)?.into())
}
