//! A link's single-use code, and the token that a page trades it for. Both live in memory alone, as hashes.

use std::collections::HashMap;
use std::time::Duration;

use meanwhile_gateway::{Access, Client, Hash, hash, random_hex};
use meanwhile_tools::{Refusal, RefusalKind};
use parking_lot::Mutex;
use tokio::time::Instant;

/// Enough to set up a tunnel and paste the link.
pub(super) const CODE_LIFE: Duration = Duration::from_secs(5 * 60);

/// From its last use. A hidden tab may be let run only once a minute, or be frozen for a while.
const TOKEN_LIFE: Duration = Duration::from_secs(60 * 60);

/// Of each kind. Beyond them, the one that is nearest its end goes.
const MAX_PASSES: usize = 256;

/// Who asked for the link. The page is shut when their own token is revoked.
pub(super) struct Holder {
    pub client: Client,
    pub access: Access,
    /// What makes another such link.
    pub command: String,
}

#[derive(Default)]
pub(super) struct Passes {
    codes: Mutex<Table>,
    tokens: Mutex<Table>,
}

#[derive(Default)]
struct Table(HashMap<Hash, (Holder, Instant)>);

impl Table {
    fn live(&mut self, now: Instant) -> &mut HashMap<Hash, (Holder, Instant)> {
        self.0.retain(|_, (holder, end)| {
            let token = holder.access.token();
            now < *end && !token.is_some_and(|token| token.revoked.is_cancelled())
        });
        &mut self.0
    }

    fn add(&mut self, holder: Holder, now: Instant, life: Duration) -> Result<String, Refusal> {
        let secret = random_hex::<16>()?;
        let passes = self.live(now);
        if passes.len() >= MAX_PASSES
            && let Some(oldest) = passes.iter().min_by_key(|(_, (_, end))| *end).map(|(hash, _)| *hash)
        {
            passes.remove(&oldest);
        }
        passes.insert(hash(&secret), (holder, now + life));
        Ok(secret)
    }
}

impl Passes {
    /// A new code.
    pub fn issue(&self, holder: Holder, now: Instant) -> Result<String, Refusal> {
        self.codes.lock().add(holder, now, CODE_LIFE)
    }

    /// Spends a code on a token, and gives that with its holder's command.
    pub fn trade(&self, code: &str, now: Instant) -> Result<(String, String), Refusal> {
        let spent = || {
            Refusal::of(
                RefusalKind::Unauthorized,
                "This link has been used, or has expired. `meanwhile ui` makes a new one.",
            )
        };
        let (holder, _) = self.codes.lock().live(now).remove(&hash(code)).ok_or_else(spent)?;
        let command = holder.command.clone();
        Ok((self.tokens.lock().add(holder, now, TOKEN_LIFE)?, command))
    }

    /// The client that a token stands for. This use prolongs it.
    pub fn admit(&self, token: &str, now: Instant) -> Result<Client, Refusal> {
        let ended =
            || Refusal::of(RefusalKind::Unauthorized, "This page's access has ended. `meanwhile ui` makes a new link.");
        let mut tokens = self.tokens.lock();
        let (holder, end) = tokens.live(now).get_mut(&hash(token)).ok_or_else(ended)?;
        *end = now + TOKEN_LIFE;
        Ok(holder.client.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(passes: &Passes, now: Instant) -> String {
        let client = Client::new("main".into(), Default::default());
        passes.issue(Holder { client, access: Access::new(None, None).unwrap(), command: String::new() }, now).unwrap()
    }

    #[test]
    fn a_code_expires() {
        let passes = Passes::default();
        let start = Instant::now();
        let early = code(&passes, start);
        let late = code(&passes, start);
        assert!(passes.trade(&early, start + CODE_LIFE / 2).is_ok());
        assert!(passes.trade(&late, start + CODE_LIFE).is_err());
    }

    #[test]
    fn a_token_lasts_while_it_is_used() {
        let passes = Passes::default();
        let start = Instant::now();
        let (token, _) = passes.trade(&code(&passes, start), start).unwrap();
        assert!((1..=4).all(|halves| passes.admit(&token, start + TOKEN_LIFE / 2 * halves).is_ok()));
        assert!(passes.admit(&token, start + TOKEN_LIFE * 3).is_err());
    }

    #[test]
    fn the_oldest_code_makes_room() {
        let passes = Passes::default();
        let start = Instant::now();
        let oldest = code(&passes, start);
        let later = start + Duration::from_secs(1);
        let others: Vec<_> = (0..MAX_PASSES).map(|_| code(&passes, later)).collect();
        assert!(passes.trade(&oldest, later).is_err());
        assert!(others.iter().all(|code| passes.trade(code, later).is_ok()));
    }
}
