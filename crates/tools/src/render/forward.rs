//! The results of `forward`.

use meanwhile_session::{Error, Snapshot};

use super::Voice;
use super::error::error;
use super::fields::details;
use super::output::{PORTS_UNKNOWN, named_ports};
use crate::profile::Profile;
use crate::refusal::Refusal;
use crate::reply::Reply;

/// Picks the port among those that the session listens on. On this machine, that is all there is to do.
pub(super) fn pick_port(
    voice: Voice,
    profile: &Profile,
    snapshot: &Snapshot,
    wanted: Option<u16>,
    ports: Option<&[u16]>,
) -> Result<Reply, Refusal> {
    let id = &profile.id;
    let refuse = |why: String| Err(Refusal::new(format!("Nothing was forwarded. {why}")));
    let port = match (wanted, ports, snapshot.life.outcome()) {
        (_, None | Some([]), Some(end)) => return Err(error(voice, id, Error::Finished(end.clone().into()))),
        (_, None, _) => return refuse(PORTS_UNKNOWN.into()),
        (_, Some([]), _) => {
            let wait = voice.pick("until: \"listening\"", "--until listening");
            return refuse(format!("Session {id} listens on no port. Wait for it with {wait}."));
        }
        (None, Some(&[only]), _) => only,
        (Some(port), Some(ports), _) if ports.contains(&port) => port,
        (Some(port), Some(ports), _) => {
            return refuse(format!("Session {id} does not listen on port {port}, only on {}.", named_ports(ports)));
        }
        (None, Some(ports), _) => {
            return refuse(format!("Session {id} listens on {}. Give `port`.", named_ports(ports)));
        }
    };
    let mut reply = Reply::saying(format!("Port {port} is on this machine already."), details(profile, snapshot));
    reply.details.port = Some(port);
    reply.details.local_port = Some(port);
    Ok(reply)
}

/// Says where a port of another host now is.
pub fn forwarded(port: u16, local_port: u16) -> String {
    format!("Port {port} is forwarded to 127.0.0.1:{local_port} until the session ends.")
}
