//! One presence under one token: the unit that is parked, paused and reconfigured.

use std::sync::Arc;

use actix::{Actor, Context};
use parking_lot::Mutex;

use super::client::{Client, SharedQuotas};
use super::courier::MusubiCourier;
use crate::actors::board::Trouble;
use crate::actors::outbox::Outbox;
use crate::actors::supervision::{Link, Node, Role, Thread, Worker};
use crate::config::Mistake;
use crate::config::musubi::Access;
use crate::store::Store;

/// What the account's actors read at the start of each life.
#[derive(Clone)]
pub struct Credentials {
    pub access: Result<Access, Mistake>,
    pub quotas: SharedQuotas,
}

pub struct Account {
    pub name: String,
    pub link: Link<AccountActor>,
    credentials: Arc<Mutex<Credentials>>,
}

pub struct AccountActor;

impl Credentials {
    fn client(&self) -> Result<Client, Trouble> {
        Ok(Client::new(&self.access.clone()?, self.quotas.clone())?)
    }
}

impl Account {
    pub fn start(
        group: &Arc<Node>,
        thread: &Thread,
        store: &Store,
        name: String,
        queue: &str,
        credentials: Credentials,
    ) -> Self {
        let credentials = Arc::new(Mutex::new(credentials));
        let current = credentials.clone();
        let link = group.spawn(&name, Role::Boundary, thread, move |_| {
            current.lock().access.clone()?;
            Ok(AccountActor)
        });
        let current = credentials.clone();
        Outbox::spawn(&link.node, ("outbox", Role::Part), thread, store, queue, move || {
            let credentials = current.lock().clone();
            credentials.client().map(MusubiCourier::new)
        });
        Self { name, link, credentials }
    }

    pub fn credentials(&self) -> Credentials {
        self.credentials.lock().clone()
    }

    /// Restarts the account if, and only if, its own settings have changed.
    pub fn update(&self, credentials: Credentials) {
        let former = std::mem::replace(&mut *self.credentials.lock(), credentials.clone());
        if former.access != credentials.access {
            tracing::info!("{}: restarting with new settings", self.link.node.path());
            self.link.node.restart();
        }
    }
}

impl Actor for AccountActor {
    type Context = Context<Self>;
}

impl Worker for AccountActor {}
