//! One connection to a node: a `sh` there, reached through ssh, another program or a pod's `exec`, that becomes the relay.
//!
//! The script goes to that shell on its stdin, so nothing that a user wrote passes through a login shell.

use std::process::Stdio;
use std::time::Duration;

use futures_util::future::BoxFuture;
use meanwhile_session::threads::look_up;
use meanwhile_tools::words::label;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::copies::{self, COPY_PATIENCE};
use super::daemon::UNUSABLE_FOLDER;
use super::link::{Resume, Welcome, Wire};
use super::pairing::{Pairing, Route};
use super::pool::Exec;
use crate::VERSION;
use crate::channel::collect_complaints;
use crate::wire::{MARK, WIRE_VERSION, check_greeting, read_marked};

/// For a login, and for the daemon of an earlier gateway to stop its processes.
const LOGIN_PATIENCE: Duration = Duration::from_secs(25);

/// Between the link and a pod's stream.
const POD_BUFFER_BYTES: usize = 16 << 10;

/// What the daemon or ssh may say, and what to do about it. The first that fits counts.
const REMEDIES: [(&str, &str); 5] = [
    (UNUSABLE_FOLDER, "Choose another with --home."),
    ("Host key verification failed", "Log in once with ssh to check and record the host's key."),
    ("Permission denied", "meanwhile cannot type a password: give the machine a key, or load it into ssh-agent."),
    ("Could not resolve", "Check the destination."),
    ("connect to host", "Check that the machine is up, and its address and port."),
];

type Stdin = Box<dyn AsyncWrite + Send + Unpin>;
type Stdout = BufReader<Box<dyn AsyncRead + Send + Unpin>>;

/// Dropping it ends the connection.
type Transport = Box<dyn Send>;

pub(super) struct Login {
    pub wire: Wire<Stdout, Stdin>,
    pub welcome: Welcome,
    pub transport: Transport,
}

/// The running program. Dropping it also ends what it started, such as the ssh for a jump host.
struct Program(Child);

impl Drop for Program {
    fn drop(&mut self) {
        // It is never waited for, so its number is still its own.
        if let Some(group) = self.0.id().and_then(|pid| Pid::from_raw(pid.try_into().ok()?)) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

struct Shell {
    transport: Transport,
    stdin: Stdin,
    stdout: Stdout,
    complaint: BoxFuture<'static, String>,
}

/// Connects, and first copies this program there if the node has none with this wire.
pub(super) async fn connect(pairing: &Pairing, exec: Option<&Exec>, run: u64, resume: Resume) -> Result<Login, String> {
    let (mut shell, mut said) = Shell::open(pairing, exec, run).await?;
    if let Some(system) = said.strip_prefix("missing") {
        (shell, said) = shell.install(system.trim()).await?;
    }
    check_greeting(&said)?;
    let mut wire = Wire::new(shell.stdout, shell.stdin);
    let welcome = timeout(LOGIN_PATIENCE, async { wire.send(&resume).await.and(wire.receive().await) }).await;
    match welcome {
        Ok(Ok(welcome)) => Ok(Login { wire, welcome, transport: shell.transport }),
        _ => Err("the connection broke as it began. It must pass bytes unchanged.".into()),
    }
}

impl Shell {
    async fn through_program(pairing: &Pairing) -> Result<Self, String> {
        // Starting a program waits for its file and its directory, either of which may be on a mount that hangs.
        let program = pairing.program.clone();
        let directory = pairing.directory.clone();
        let has_directory = look_up(move || program.exists() & directory.is_dir()).await;
        let has_directory = has_directory.ok_or("the disk or mount of its transport does not answer.")?;
        let mut child = command(pairing, has_directory)
            .spawn()
            .map_err(|error| format!("{}: {error}", pairing.program.display()))?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err("it has no pipes".into());
        };
        let complaint = Box::pin(collect_complaints(stderr));
        let transport = Box::new(Program(child));
        Ok(Self { transport, stdin: Box::new(stdin), stdout: BufReader::new(Box::new(stdout)), complaint })
    }

    fn in_pod(exec: &Exec) -> Self {
        let (near, far) = tokio::io::duplex(POD_BUFFER_BYTES);
        let (stderr, far_stderr) = tokio::io::duplex(POD_BUFFER_BYTES);
        let (stdout, stdin) = tokio::io::split(near);
        Self {
            transport: Box::new(AbortOnDropHandle::new(tokio::spawn(exec.clone().run(far, far_stderr)))),
            stdin: Box::new(stdin),
            stdout: BufReader::new(Box::new(stdout)),
            complaint: Box::pin(collect_complaints(stderr)),
        }
    }

    /// Starts the script, and returns the first thing that it or the daemon says.
    async fn open(pairing: &Pairing, exec: Option<&Exec>, run: u64) -> Result<(Self, String), String> {
        let script = script(pairing, run)?;
        let mut shell = match exec {
            Some(exec) => Self::in_pod(exec),
            None => Self::through_program(pairing).await?,
        };
        let said = timeout(LOGIN_PATIENCE, async {
            shell.stdin.write_all(script.as_bytes()).await.ok()?;
            read_marked(&mut shell.stdout).await
        });
        match said.await {
            // It would take bytes of the copy for keys, and the shell would run the rest.
            Ok(Some(said)) if said == "terminal" => {
                Err("it opens a terminal, which changes bytes. Leave out `-t`.".into())
            }
            Ok(Some(said)) => Ok((shell, said)),
            Ok(None) => Err(explain(shell.complaint.await, "it ended without running `sh`")),
            Err(_) => Err(explain(shell.complaint.await, &format!("it did not answer within {LOGIN_PATIENCE:?}"))),
        }
    }

    /// Sends a copy, and returns the first thing that its daemon says. A node with no `uname` names no system.
    async fn install(mut self, system: &str) -> Result<(Self, String), String> {
        let by_hand = format!(
            "Install meanwhile {VERSION} there, in the PATH of a login: `cargo install`, the wheel or the .deb."
        );
        let ours = rustix::system::uname();
        let ours = format!("{} {}", ours.sysname().to_string_lossy(), ours.machine().to_string_lossy());
        if !system.is_empty() && system != ours {
            return Err(format!("it is {}, where this machine's meanwhile does not run. {by_hand}", label(system, 60)));
        }
        if let Ok(Some(said)) = timeout(COPY_PATIENCE, copies::send(&mut self.stdin, &mut self.stdout)).await {
            return Ok((self, said));
        }
        let complaint = self.complaint.await;
        Err(format!(
            "a copy of this machine's meanwhile cannot be put or run there ({complaint}). \
             Give --home a folder where programs can be written and run. Or: {by_hand}"
        ))
    }
}

fn command(pairing: &Pairing, has_directory: bool) -> Command {
    let mut command = Command::new(&pairing.program);
    match &pairing.node.route {
        Route::Ssh { destination, options } => {
            // ssh keeps the first value of an option: nothing may ask for a password, but the timeout is the user's.
            command.args(["-T", "-o", "BatchMode=yes", "-o", "RemoteCommand=none"]);
            // The ssh for a jump host gets none of these options, so its prompts go to a program that declines.
            command.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
            for option in options {
                command.args((!option.starts_with('-')).then_some("-o")).arg(option);
            }
            // What the user's configuration sets up for a login must not hang on ours, which is killed when it stalls.
            if !options.iter().any(|option| forwards_a_port(option)) {
                command.args(["-o", "ClearAllForwardings=yes"]);
            }
            command.args(["-o", "ControlMaster=no", "-o", "ConnectTimeout=8", "-o", "ServerAliveInterval=90"]);
            command.args(["--", destination]);
        }
        Route::Command(words) => drop(command.args(words.iter().skip(1))),
        // Each of a pool's pods has a route of its own.
        Route::Kubernetes(_) => {}
    }
    command.arg("sh").envs(&pairing.env).envs(pairing.ssh_auth_sock.iter().map(|path| ("SSH_AUTH_SOCK", path)));
    if has_directory {
        command.current_dir(&pairing.directory);
    }
    // In a group of its own, so that it has no claim on the gateway's terminal.
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    command
}

fn forwards_a_port(option: &str) -> bool {
    let lower = option.to_lowercase();
    ["-L", "-R", "-D"].iter().any(|flag| option.starts_with(flag))
        || ["localforward", "remoteforward", "dynamicforward"].iter().any(|name| lower.contains(name))
}

/// One compound command, so that the shell has read all of it before anything else reads stdin.
fn script(pairing: &Pairing, run: u64) -> Result<String, String> {
    let home = pairing.node.home.as_deref().unwrap_or("~/.meanwhile");
    let quote = |text| shlex::try_quote(text).map_err(|error| format!("--home: {error}"));
    let home = match home.strip_prefix("~/").or((home == "~").then_some(".")).unwrap_or(home) {
        absolute if absolute.starts_with('/') => quote(absolute)?.into_owned(),
        relative => format!("\"$HOME\"/{}", quote(relative)?),
    };
    let id = &pairing.id;
    let grace = pairing.node.orphan_grace_ms;
    let spare_home = pairing.node.home.is_none().then(|| format!("${{TMPDIR:-/tmp}}/meanwhile-{id}"));
    Ok(format!(
        r#"{{
mw_mark='{MARK}' mw_wire={WIRE_VERSION} mw_unusable='{UNUSABLE_FOLDER}' mw_node={id} mw_run={run} mw_grace={grace}
mw_home={home} mw_spare_home={spare_home} mw_build={build} mw_attempt={attempt:08x}
{steps}}}
"#,
        spare_home = spare_home.unwrap_or_default(),
        build = copies::build_name(),
        attempt = fastrand::u32(..),
        steps = include_str!("login.sh"),
    ))
}

fn explain(complaint: String, otherwise: &str) -> String {
    let complaint = complaint.trim_start_matches("meanwhile: ");
    let remedy = REMEDIES
        .iter()
        .find(|(sign, _)| complaint.contains(sign))
        .map_or("Try the same login by hand.", |(_, remedy)| remedy);
    format!("{}. {remedy}", if complaint.is_empty() { otherwise } else { complaint.trim_end_matches('.') })
}
