//! How the proxy comes to listen inside a sandbox. The worker makes the listening socket there, and hands it out over a
//! mounted Unix socket before any command runs. That socket then closes for good.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use meanwhile_proc::{receive_with_descriptors, send_with_descriptors};
use meanwhile_session::Caller;
use tokio::io::Interest;
use tokio::net::TcpListener;

/// Where a sandbox has the Unix socket.
const INSIDE: &str = "/.meanwhile/proxy";

/// It is fixed, so that it can stand in a program's settings.
const PORT: u16 = 3128;

pub(in crate::sandbox) struct Door {
    path: PathBuf,
    listener: UnixListener,
}

impl Door {
    pub(super) fn open(home: &Path) -> io::Result<Self> {
        let folder = home.join("proxies");
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let name = format!("{:016x}", fastrand::u64(..));
        // A socket's path must be short, and the home's may be long.
        let opened = File::open(&folder)?;
        let listener = UnixListener::bind(format!("/proc/self/fd/{}/{name}", opened.as_raw_fd()))?;
        let door = Self { path: folder.join(name), listener };
        // A container may run as another user. The folder keeps all others out.
        fs::set_permissions(&door.path, Permissions::from_mode(0o666))?;
        door.listener.set_nonblocking(true)?;
        Ok(door)
    }

    /// Its file on the host, and its place in the sandbox.
    pub fn mount(&self) -> (PathBuf, PathBuf) {
        (self.path.clone(), INSIDE.into())
    }

    pub(super) async fn receive(self) -> io::Result<TcpListener> {
        let (worker, _) = tokio::net::UnixListener::from_std(self.listener.try_clone()?)?.accept().await?;
        let mut descriptors = Vec::new();
        worker.async_io(Interest::READABLE, || receive_with_descriptors(&worker, &mut [0], &mut descriptors)).await?;
        let listener = std::net::TcpListener::from(descriptors.pop().ok_or(ErrorKind::InvalidData)?);
        listener.set_nonblocking(true)?;
        TcpListener::from_std(listener)
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// The worker's part, if its sandbox has a proxy: hands the socket out, and points its commands' variables at it.
pub(crate) fn hand_out(own: &mut Caller) -> io::Result<()> {
    let explain = |error| io::Error::other(format!("its proxy could not be set up: {error}"));
    let gateway = match UnixStream::connect(INSIDE) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => return Ok(()),
        connected => connected.map_err(explain)?,
    };
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, PORT)).map_err(explain)?;
    // Past a full queue the kernel drops connections, and their clients try again only after a second.
    rustix::net::listen(&listener, 1024)?;
    send_with_descriptors(&gateway, &[0], &[listener.as_fd()]).map_err(explain)?;

    // ALL_PROXY names HTTP too, since some libraries fail at the sight of a SOCKS address.
    let url = format!("http://127.0.0.1:{PORT}");
    let direct = "localhost,127.0.0.1,::1,0.0.0.0,sandbox";
    for (name, value) in [("HTTP_PROXY", &*url), ("HTTPS_PROXY", &url), ("ALL_PROXY", &url), ("NO_PROXY", direct)] {
        own.set_var(name, value);
        own.set_var(&name.to_lowercase(), value);
    }
    own.set_var("NODE_USE_ENV_PROXY", "1");
    let mut java = own.var("JAVA_TOOL_OPTIONS").unwrap_or_default().to_owned();
    for scheme in ["http", "https"] {
        java.push(format!(" -D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={PORT}"));
    }
    own.set_var("JAVA_TOOL_OPTIONS", java);
    Ok(())
}
