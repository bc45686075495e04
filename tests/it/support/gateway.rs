//! `meanwhile serve` in a scratch home.

use std::ops::Deref;
use std::process::Command;

use serde_json::json;

use super::{Home, Program, wait_until};

pub struct Gateway {
    pub server: Program,
    home: Home,
}

impl Gateway {
    #[track_caller]
    pub fn start() -> Self {
        Self::with(json!({}))
    }

    /// With this as its `config.json5`.
    #[track_caller]
    pub fn with(config: impl ToString) -> Self {
        let home = Home::new();
        home.configure(config);
        Self::from_command(home.command(&["serve"]), home)
    }

    #[track_caller]
    pub fn from_command(mut serve: Command, home: Home) -> Self {
        let mut server = Program::spawn(serve.current_dir("/"));
        wait_until("gateway.sock", || {
            assert!(server.is_running(), "serve ended: {:#?}", server.finish());
            home.socket().exists()
        });
        Self { server, home }
    }
}

impl Deref for Gateway {
    type Target = Home;

    fn deref(&self) -> &Home {
        &self.home
    }
}
