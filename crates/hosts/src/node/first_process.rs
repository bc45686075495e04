//! A pod's first process: a shell that reaps orphans, and ends the pod when the gateway has been silent for the grace.
//!
//! It needs nothing of ours, so a pod that was never reached ends too. The daemon signals it while the gateway speaks.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tokio::time::{Instant, sleep};

/// Its exit code at the orphan grace.
pub(super) const ORPHANED: i32 = 75;

/// Holds its process id, beside the daemon's folder.
const FILE: &str = "first-process";

/// The least that a new pod waits for its first login, and how much longer if a copy of our program is then on its way.
const FIRST_PATIENCE_SECONDS: u64 = 20;
const COPY_PATIENCE_SECONDS: u64 = 120;

/// Beyond the grace, for the daemon to stop the commands in good order.
const MARGIN_SECONDS: u64 = 3;

const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(super) fn words(home: &str, orphan_grace_ms: u64) -> [String; 5] {
    let grace = if orphan_grace_ms == 0 { i32::MAX as u64 } else { orphan_grace_ms.div_ceil(1000) + MARGIN_SECONDS };
    let first = grace.max(FIRST_PATIENCE_SECONDS);
    // A signal ends `wait` early, as does a command that kills the timer. Either begins the wait anew.
    let script = format!(
        r#"trap 'exit 0' TERM; trap : USR1; echo $$ >"$1/{FILE}"; seconds={first}; copy=$1/bin
while :; do
    sleep $seconds & wait $!
    case $? in
    0) [ -d "$copy" ] || exit {ORPHANED}; seconds={COPY_PATIENCE_SECONDS};;
    126|127) exit 127;;
    *) kill -9 $! 2>/dev/null; seconds={grace};;
    esac
    copy=
done"#
    );
    ["sh", "-c", &script, "meanwhile-pod", home].map(Into::into)
}

/// The first process of the pod that a daemon runs in.
pub(super) struct FirstProcess(Pid);

impl FirstProcess {
    pub fn beside(folder: &Path) -> Option<Self> {
        Pid::from_raw(
            std::fs::read_to_string(folder.with_file_name(FILE)).ok()?.trim().parse::<u32>().ok()?.try_into().ok()?,
        )
        .map(Self)
    }

    /// The directory that the image or the template gives, if either does.
    pub fn directory(&self) -> Option<PathBuf> {
        std::fs::read_link(format!("/proc/{}/cwd", self.0.as_raw_nonzero())).ok().filter(|path| path != Path::new("/"))
    }

    /// Signals it whenever the gateway has been heard again.
    pub async fn reassure(self, orphan_grace_ms: u64, last_heard: impl Fn() -> Instant) {
        let pause = LONGEST_PAUSE.min(Duration::from_millis(orphan_grace_ms / 4));
        let mut told = None;
        while !pause.is_zero() {
            if told.replace(last_heard()) != told {
                let _ = kill_process(self.0, Signal::USR1);
            }
            sleep(pause).await;
        }
    }
}
