//! Bearer tokens. A token is shown once; `state.db` holds its hash, and memory a copy of the table.
//!
//! The copy changes on the store's thread, together with the table, so a client that hangs up cannot part the two.

use std::collections::HashMap;
use std::sync::Arc;

use meanwhile_policy::AgentId;
use meanwhile_session::clock::now_ms;
use meanwhile_tools::words::{label, span, table};
use meanwhile_tools::{Refusal, Reply};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use crate::report::report;
use crate::setup::Setup;
use crate::store::{Store, now};

/// What a token that is not in the table is told.
pub const UNKNOWN_TOKEN: &str = "This token is wrong or has been revoked. `meanwhile token create` makes one.";

/// A token has 256 random bits, so a fast hash is as good as a slow one.
pub type Hash = [u8; 32];

type Table = Arc<Mutex<HashMap<Hash, Arc<Token>>>>;

pub(crate) struct Tokens {
    store: Arc<Store>,
    /// It is read at its first use.
    table: OnceCell<Table>,
}

/// What is kept of a token.
pub struct Token {
    pub id: String,
    /// Absent for an admin.
    pub agent: Option<AgentId>,
    created_at: i64,
    pub revoked: CancellationToken,
}

/// What can be done with tokens.
#[derive(Debug, Serialize, Deserialize)]
pub enum TokenOp {
    /// Makes one for this agent, or else for an admin.
    Create(Option<String>),
    /// Lists them, without their secrets.
    List,
    /// Ends the one with this id, and all that it has open.
    Revoke(String),
}

impl Token {
    fn new(id: String, agent: Option<String>, created_at: i64) -> Arc<Self> {
        Arc::new(Self { id, agent: agent.as_deref().map(AgentId::from), created_at, revoked: CancellationToken::new() })
    }
}

impl Tokens {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, table: OnceCell::new() }
    }

    /// The token with this secret, if there is one.
    pub async fn find(&self, secret: &str) -> Result<Option<Arc<Token>>, Refusal> {
        Ok(self.table().await?.lock().get(&hash(secret.trim())).cloned())
    }

    pub async fn manage(&self, op: TokenOp, setup: &Setup) -> Result<Reply, Refusal> {
        match op {
            TokenOp::Create(agent) => self.create(agent, setup).await,
            TokenOp::List => self.list().await,
            TokenOp::Revoke(id) => self.revoke(id.trim()).await,
        }
    }

    async fn table(&self) -> Result<&Table, Refusal> {
        let load = || {
            self.store.read(|db| {
                let mut query = db.prepare("SELECT hash, id, agent, created_at FROM tokens")?;
                let rows =
                    query.query_map([], |row| Ok((row.get(0)?, Token::new(row.get(1)?, row.get(2)?, row.get(3)?))));
                Ok(Arc::new(Mutex::new(rows?.collect::<Result<_, _>>()?)))
            })
        };
        self.table.get_or_try_init(load).await
    }

    async fn create(&self, agent: Option<String>, setup: &Setup) -> Result<Reply, Refusal> {
        agent.as_deref().map(AgentId::checked).transpose()?;
        let id = random_hex::<4>()?;
        let secret = format!("mw_{id}_{}", random_hex::<32>()?);
        let mut reply = report(&secret, json!({"token": secret, "id": id, "agent": agent, "admin": agent.is_none()}));
        reply.details.warnings.extend(match &agent {
            None => Some("an admin token runs commands as any agent, and manages the gateway".into()),
            Some(agent) => setup.policy(&agent.as_str().into()).sandbox().is_none().then(|| {
                format!(
                    "the agent {} has no sandbox, so whoever holds this token can run any command as you. \
                     Set its sandbox.mode to \"all\" to confine it",
                    label(agent, 200)
                )
            }),
        });
        let cache = self.table().await?.clone();
        let hash = hash(&secret);
        let token = Token::new(id, agent, now());
        let insert = self.store.run(move |db| {
            let row = (&token.id, hash, token.agent.as_deref(), token.created_at);
            db.execute("INSERT INTO tokens (id, hash, agent, created_at) VALUES (?, ?, ?, ?)", row)?;
            cache.lock().insert(hash, token);
            Ok(())
        });
        insert.await.map(|()| reply)
    }

    async fn list(&self) -> Result<Reply, Refusal> {
        let mut tokens: Vec<_> = self.table().await?.lock().values().cloned().collect();
        tokens.sort_by_key(|token| token.created_at);
        let row = |token: &Arc<Token>| {
            let holder = token.agent.as_ref().map_or("admin".into(), |agent| format!("agent {}", label(agent, 200)));
            let age = span(now_ms().saturating_sub(token.created_at.cast_unsigned()));
            [token.id.clone(), holder, format!("made {age} ago")]
        };
        let fields = |token: &Arc<Token>| {
            let Token { id, agent, created_at, .. } = &**token;
            json!({"id": id, "agent": agent.as_deref(), "admin": agent.is_none(), "createdAt": created_at})
        };
        let rows: Vec<_> = tokens.iter().map(row).collect();
        let text = if rows.is_empty() { "No tokens.".into() } else { table(&rows) };
        Ok(report(text, json!({"tokens": tokens.iter().map(fields).collect::<Vec<_>>()})))
    }

    async fn revoke(&self, id_or_secret: &str) -> Result<Reply, Refusal> {
        let cache = self.table().await?.clone();
        let of_secret = hash(id_or_secret);
        let found = {
            let tokens = cache.lock();
            let found = tokens.iter().find(|(hash, token)| **hash == of_secret || token.id == id_or_secret);
            found.map(|(hash, token)| (*hash, token.clone()))
        };
        // What was given is not repeated, since it may be a secret.
        let (hash, token) =
            found.ok_or(Refusal::new("There is no such token. `meanwhile token list` gives the ids."))?;
        let reply = report(format!("The token {} is revoked.", token.id), json!({"id": token.id, "revoked": true}));
        let delete = self.store.run(move |db| {
            db.execute("DELETE FROM tokens WHERE id = ?", [&token.id])?;
            cache.lock().remove(&hash);
            token.revoked.cancel();
            Ok(())
        });
        delete.await.map(|()| reply)
    }
}

/// What is stored in place of a secret.
pub fn hash(secret: &str) -> Hash {
    Sha256::digest(secret).into()
}

/// This many bytes that nobody can guess.
pub fn random_hex<const BYTES: usize>() -> Result<String, Refusal> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|error| Refusal::new(format!("The system gave no random bytes: {error}.")))?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}
