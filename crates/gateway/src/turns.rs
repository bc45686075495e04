//! Turns: groups of calls that end together.

use tokio_util::sync::CancellationToken;

/// One turn of one agent.
pub(crate) struct Turn {
    /// Fires when it is finished, is cancelled or expires.
    #[allow(dead_code)]
    pub ended: CancellationToken,
}
