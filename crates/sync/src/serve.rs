//! The node's end of a stream.

use std::io::{self, Read, Write};

use crate::pulse::Pulse;
use crate::store::Store;
use crate::wire::{Request, Wire};
use crate::{mirror, offer};

/// Serves one sync or one fetch. An error is one that the gateway could not be told of.
pub fn serve(stream: impl Read + Write, store: &Store, pulse: &Pulse) -> io::Result<()> {
    let mut wire = Wire::new(stream, pulse);
    let outcome = match wire.receive()? {
        Request::Sync { agent, root } => pulse
            .await_peer(|| store.take(&agent, root.as_ref()))
            .and_then(|place| mirror::receive(&mut wire, &place))
            .and_then(|synced| wire.answer(&synced)),
        Request::Fetch { agent, path } => offer::offer(&mut wire, path.as_ref(), store.last_synced(&agent)),
    };
    outcome.or_else(|error| wire.fail(&error))?;
    wire.flush()
}
