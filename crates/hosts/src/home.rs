//! The folder that holds a gateway's configuration, socket, state and log.

use std::fs::{DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use meanwhile_tools::Refusal;
use tokio::net::{UnixListener, UnixStream};

const SOCKET: &str = "gateway.sock";

/// The shortest limit on a socket's path among the systems that we run on.
const MAX_SOCKET_PATH: usize = 100;

/// Tells a command which gateway it runs under.
pub const SESSION_HOME_VARIABLE: &str = "MEANWHILE_SESSION_HOME";

/// A gateway's folder.
#[derive(Clone, Debug)]
pub struct Home(PathBuf);

/// Which file a path led to. It names that file for as long as something holds the file open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub fn at(path: &Path) -> io::Result<Self> {
        path.metadata().map(|file| Self { device: file.dev(), inode: file.ino() })
    }

    /// Whether the path still leads to it. An error that does not say otherwise counts as yes.
    pub fn is_at(self, path: &Path) -> bool {
        Self::at(path).map_or_else(|error| error.kind() != io::ErrorKind::NotFound, |now| now == self)
    }
}

impl Home {
    /// `$MEANWHILE_HOME`, or else `~/.meanwhile`.
    pub fn locate() -> Result<Self, Refusal> {
        let named = std::env::var_os("MEANWHILE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        // MCP clients pass variables from their own files, where no shell has expanded a `~`.
        let path = named.unwrap_or_else(|| "~/.meanwhile".into());
        let path = match path.strip_prefix("~") {
            Ok(rest) => std::env::home_dir().map(|home| home.join(rest)),
            Err(_) => std::path::absolute(&path).ok(),
        };
        path.map(Self).ok_or_else(|| Refusal::new("There is no home folder. Set MEANWHILE_HOME to an absolute path."))
    }

    /// A folder of the same kind, for a node's daemon.
    pub fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    /// The folder itself.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The configuration file, unless another is named.
    pub fn config(&self) -> PathBuf {
        self.0.join("config.json5")
    }

    pub fn state(&self) -> PathBuf {
        self.0.join("state.db")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("gateway.log")
    }

    /// Whether this process is a command of this home's gateway.
    pub fn holds_this_process(&self) -> bool {
        std::env::var_os(SESSION_HOME_VARIABLE).is_some_and(|other| same_file(Path::new(&other), &self.0))
    }

    /// Creates it if need be, and takes the lock that only its one gateway holds. `None` if another has it.
    pub fn claim(&self) -> io::Result<Option<File>> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let folder = File::open(&self.0)?;
        if folder.metadata()?.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::Error::other("it belongs to another user"));
        }
        folder.set_permissions(Permissions::from_mode(0o700))?;
        match folder.try_lock() {
            Ok(()) => Ok(Some(folder)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Whether a gateway holds it, answering or not.
    pub fn is_claimed(&self) -> bool {
        File::open(&self.0).is_ok_and(|folder| matches!(folder.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Listens on the socket, which appears only once it is private and takes connections.
    pub fn listen(&self) -> io::Result<(UnixListener, FileId)> {
        let draft = self.0.join("gateway.new");
        let _ = std::fs::remove_file(&draft);
        let (address, _folder) = self.address("gateway.new")?;
        let listener = UnixListener::bind(address)?;
        std::fs::set_permissions(&draft, Permissions::from_mode(0o600))?;
        let socket = FileId::at(&draft)?;
        std::fs::rename(draft, self.0.join(SOCKET))?;
        Ok((listener, socket))
    }

    /// Whether clients still find this socket. They do not once the folder was deleted, even if it was made anew.
    pub fn has_socket(&self, socket: FileId) -> bool {
        socket.is_at(&self.0.join(SOCKET))
    }

    /// Removes the socket, unless it is a successor's by now.
    pub fn remove_socket(&self, socket: FileId) {
        if self.has_socket(socket) {
            let _ = std::fs::remove_file(self.0.join(SOCKET));
        }
    }

    pub async fn connect(&self) -> io::Result<UnixStream> {
        self.connect_to(SOCKET).await
    }

    pub(crate) async fn connect_to(&self, socket: &str) -> io::Result<UnixStream> {
        let (address, _folder) = self.address(socket)?;
        UnixStream::connect(address).await
    }

    /// The path to a socket here, if it is short enough.
    pub(crate) fn direct_address(&self, name: &str) -> Option<PathBuf> {
        Some(self.0.join(name)).filter(|path| path.as_os_str().len() <= MAX_SOCKET_PATH)
    }

    /// A path to a socket here that is short enough, for as long as the returned folder stays open.
    fn address(&self, name: &str) -> io::Result<(PathBuf, Option<File>)> {
        if let Some(path) = self.direct_address(name) {
            return Ok((path, None));
        }
        let folder = File::open(&self.0)?;
        let short = meanwhile_proc::path_of_descriptor(folder.as_fd()).ok_or_else(|| {
            io::Error::other(format!("a socket's path may have {MAX_SOCKET_PATH} bytes; set a shorter MEANWHILE_HOME"))
        })?;
        Ok((short.join(name), Some(folder)))
    }
}

/// Whether two paths lead to the same place.
pub fn same_file(a: &Path, b: &Path) -> bool {
    a == b || a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}
