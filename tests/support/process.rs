//! Folders, programs and servers.

use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_crawlgate");

/// What benchmarks measure: the binary that `BENCH_GATE` names, else the one built with them.
pub static MEASURED: LazyLock<String> = LazyLock::new(|| {
    let binary = std::env::var("BENCH_GATE").unwrap_or(BINARY.to_owned());
    // It runs in folders of its own.
    std::path::absolute(binary).unwrap().display().to_string()
});

pub struct Folder(TempDir);

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        // Servers started by root drop to another user.
        fs::set_permissions(folder.path(""), std::os::unix::fs::PermissionsExt::from_mode(0o755))
            .unwrap();
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(self.path(""))
            .stdin(Stdio::null())
            .env("no_proxy", "*");
        command
    }

    pub fn run(&self, program: &str, arguments: &[&str]) -> Ran {
        finish(&mut self.command(program, arguments))
    }

    pub fn crawlgate(&self, arguments: &[&str]) -> Ran {
        self.run(BINARY, arguments)
    }

    pub fn crawlgate_reading(&self, input: impl AsRef<[u8]>, arguments: &[&str]) -> Ran {
        self.write("stdin", input);
        finish(self.command(BINARY, arguments).stdin(File::open(self.path("stdin")).unwrap()))
    }

    /// Starts a server whose output goes to `NAME.out` and `NAME.err` here.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Server {
        let log = |ending| File::create(self.path(&format!("{name}.{ending}"))).unwrap();
        let child = command.stdout(log("out")).stderr(log("err")).spawn();
        Server(
            child.unwrap_or_else(|error| {
                panic!("cannot start {name} (.ci/run installs it): {error}")
            }),
        )
    }

    /// Starts a server and waits for its port.
    pub fn daemon(&self, program: &str, arguments: &[&str], address: SocketAddr) -> Server {
        let mut command = self.command(program, arguments);
        for variable in ["XDG_CONFIG_HOME", "XDG_DATA_HOME"] {
            command.env(variable, self.path(""));
        }
        let mut server = self.spawn(program, &mut command);
        server.wait_until(
            || TcpStream::connect(address).ok(),
            || self.read(&format!("{program}.err")),
        );
        server
    }
}

/// A tmpfs at `disk` in this folder. It needs root.
pub struct Disk(pub Folder);

impl Disk {
    pub fn mount(options: &str) -> Self {
        let folder = Folder::with(&[("disk/mount point", "")]);
        let mounted = folder.run("mount", &["-t", "tmpfs", "-o", options, "tmpfs", "disk"]);
        assert_eq!(mounted.code, 0, "{}", mounted.err);
        Self(folder)
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.0.run("umount", &["--lazy", "disk"]);
    }
}

fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran {
        code: output.status.code().unwrap(),
        out: text(&output.stdout),
        err: text(&output.stderr),
    }
}

/// Stopped when dropped.
pub struct Server(pub Child);

impl Server {
    pub fn signal(&self, name: &str) {
        let _ = Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.id())]).status();
    }

    /// A figure of the process's status, such as `VmRSS`, in megabytes.
    pub fn memory(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
    }

    /// User and kernel time of all its living threads.
    pub fn cpu(&self) -> Duration {
        let threads = fs::read_dir(format!("/proc/{}/task", self.0.id())).unwrap();
        let on_cpu = |thread: fs::DirEntry| {
            let figures = fs::read_to_string(thread.path().join("schedstat")).ok()?;
            figures.split(' ').next()?.parse::<u64>().ok()
        };
        Duration::from_nanos(threads.flatten().filter_map(on_cpu).sum())
    }

    fn wait_until<T>(&mut self, ready: impl Fn() -> Option<T>, log: impl Fn() -> String) -> T {
        let deadline = Instant::now() + Duration::from_secs(30);
        loop {
            if let Some(value) = ready() {
                return value;
            }
            assert!(
                self.0.try_wait().unwrap().is_none() && Instant::now() < deadline,
                "did not start:\n{}",
                log()
            );
            std::thread::sleep(Duration::from_millis(15));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// For programs that cannot pick a port and report it. It lies below the ports that the system
/// hands out, so no other test's connection can take it meanwhile.
pub fn free_address() -> SocketAddr {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || {
        20_000
            + (std::process::id().wrapping_mul(211) + TAKEN.fetch_add(1, Ordering::Relaxed))
                % 12_000
    };
    let mut candidates = (0..12_000).map(|_| SocketAddr::from(([127, 0, 0, 1], next() as u16)));
    candidates.find(|address| TcpListener::bind(address).is_ok()).unwrap()
}

/// Moves this process, and all that it starts from now on, to core 1.
pub fn take_the_other_core() {
    assert!(
        Command::new("taskset")
            .args(["-acp", "1", &std::process::id().to_string()])
            .output()
            .unwrap()
            .status
            .success()
    );
}

/// The binary, running.
pub struct Sidecar {
    pub server: Server,
    pub address: SocketAddr,
    pub folder: Folder,
}

impl Sidecar {
    /// Offline, trusting loopback, before an upstream.
    pub fn before(upstream: SocketAddr, config: &str) -> Self {
        Self::serve(Folder::with(&[("crawlgate.toml", &Self::config(upstream, config))]))
    }

    pub fn config(upstream: SocketAddr, rest: &str) -> String {
        format!("upstream = 'http://{upstream}'\ntrusted_proxies = ['127.0.0.1']\n{rest}")
    }

    pub fn serve(folder: Folder) -> Self {
        Self::serve_with(BINARY, folder)
    }

    pub fn serve_with(binary: &str, folder: Folder) -> Self {
        let command = folder.command(binary, &["serve", "--offline", "--listen", "127.0.0.1:0"]);
        Self::start(folder, command)
    }

    pub fn start(folder: Folder, mut command: Command) -> Self {
        let mut server = folder.spawn("gate", &mut command);
        let address =
            server.wait_until(|| announced(&folder, "listening on "), || folder.read("gate.err"));
        Self { server, address, folder }
    }

    /// Stops it cleanly, and gives its folder.
    pub fn stop(mut self) -> Folder {
        self.server.signal("TERM");
        assert!(self.server.0.wait().unwrap().success());
        self.folder
    }

    pub fn url(&self, target: &str) -> String {
        format!("http://{}{target}", self.address)
    }

    pub fn log(&self) -> String {
        self.folder.read("gate.err")
    }

    pub async fn logs(&self, text: &str) {
        super::eventually(text, async || self.log().contains(text)).await;
    }
}

/// The address on the line of the gate's output that starts so.
pub fn announced(folder: &Folder, start: &str) -> Option<SocketAddr> {
    folder
        .read("gate.out")
        .split_inclusive('\n')
        .find_map(|line| line.strip_prefix(start)?.strip_suffix('\n')?.parse().ok())
}

/// A real redis-server that saves nothing.
pub fn redis_server(folder: &Folder, address: SocketAddr, options: &[&str]) -> Server {
    store_server("redis-server", folder, address, options)
}

/// Starts `redis-server` or `valkey-server`.
pub fn store_server(
    program: &str,
    folder: &Folder,
    address: SocketAddr,
    options: &[&str],
) -> Server {
    let port = address.port().to_string();
    folder.daemon(
        program,
        &[&["--bind", "127.0.0.1", "--port", &port, "--save", ""], options].concat(),
        address,
    )
}

/// A process that is no child of the test's. It is killed when dropped.
pub struct Successor(pub String);

impl Successor {
    pub async fn number(gate: &Sidecar, number: usize) -> Self {
        let find = || {
            Some(
                gate.log()
                    .split(" process ")
                    .filter_map(|rest| rest.split_once(" has taken over"))
                    .nth(number)?
                    .0
                    .to_owned(),
            )
        };
        super::eventually("a process takes over", async || find().is_some()).await;
        Self(find().unwrap())
    }

    pub fn signal(&self, name: &str) {
        Folder::with(&[]).run("sh", &["-c", &format!("kill -{name} {}", self.0)]);
    }
}

impl Drop for Successor {
    fn drop(&mut self) {
        self.signal("KILL");
    }
}
