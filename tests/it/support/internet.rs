//! An internet of one server, in two network namespaces that have no route out. It needs root.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::{BINARY, Folder, Gateway, Home, Program, wait_until};

/// An authority, and its certificate for every name directly under `example.com`.
const CERTIFY: &str = "
    new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
    $new -subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
    $new -subj /CN=site -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key \
        -addext basicConstraints=CA:FALSE -addext 'subjectAltName=DNS:*.example.com'";

pub struct Internet {
    /// Holds the gateway's namespaces.
    near: Program,
    _server: Program,
    folder: Folder,
    _root: TempDir,
}

impl Internet {
    /// The resolver, and the web server on ports 80 and 443. It is in no special range.
    pub const SERVER: &str = "11.0.0.2";
    /// The gateway's own address.
    pub const OWN: &str = "11.0.0.1";

    #[track_caller]
    pub fn start() -> Self {
        let root = TempDir::with_prefix("meanwhile-internet-").unwrap();
        let folder = Folder::create(root.path().into());
        folder.subfolder("names");
        folder.write("resolv.conf", format!("nameserver {}\n", Self::SERVER));
        let hold = |script: String| {
            let mut unshare = Command::new("unshare");
            unshare.args(["--net", "--mount", "sh", "-ec", &script, "sh", include_str!("internet.py")]);
            let mut holder = Program::spawn(unshare.current_dir(folder.path()));
            wait_until("a namespace", || {
                assert!(holder.is_running(), "{:#?}", holder.finish());
                holder.stdout().contains("ready")
            });
            holder
        };
        let near = hold("mount --bind resolv.conf /etc/resolv.conf; echo ready; exec cat".into());
        let server = hold(format!(
            "{CERTIFY}
             ip link add near type veth peer name far netns {pid}
             ip address add {server}/24 dev near; ip link set near up; ip link set lo up
             nsenter -t {pid} --net sh -ec 'ip address add {own}/24 dev far; ip link set far up; ip link set lo up'
             exec python3 -c \"$1\"",
            pid = near.pid(),
            server = Self::SERVER,
            own = Self::OWN,
        ));
        Self { near, _server: server, folder, _root: root }
    }

    /// A program of this user on the gateway's side. It starts in `/`.
    pub fn program(&self, home: &Home, program: &str) -> Command {
        let mut command = home.program("nsenter");
        command.args(["--target", &self.near.pid().to_string(), "--net", "--mount", program]);
        command
    }

    /// A gateway that sees only this network. Its clients join it there, since it lets in no others.
    #[track_caller]
    pub fn serve(&self, mut home: Home) -> Gateway {
        let mut serve = self.program(&home, BINARY);
        serve.arg("serve");
        home.namespaces_of = Some(self.near.pid());
        Gateway::from_command(serve, home)
    }

    /// From now on the name has these addresses, which blanks part. Other names do not exist.
    pub fn resolve(&self, name: &str, addresses: &str) {
        self.folder.subfolder("names").write(name, addresses);
    }

    /// Points the name at the server, and gives the folder that it serves. `PATH.redirect` there holds where `PATH` leads.
    pub fn site(&self, name: &str) -> Folder {
        self.resolve(name, Self::SERVER);
        self.folder.subfolder("sites").subfolder(name)
    }

    /// The certificate with which a client trusts the server.
    pub fn authority(&self) -> PathBuf {
        self.folder.path().join("ca.pem")
    }

    /// The name of each query so far.
    pub fn lookups(&self) -> Vec<String> {
        self.log("lookups")
    }

    /// Each request so far, as `HOST/PATH`.
    pub fn requests(&self) -> Vec<String> {
        self.log("requests")
    }

    fn log(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_default().lines().map(Into::into).collect()
    }
}
