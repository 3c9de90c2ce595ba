//! The gate's line to Capsule, with its circuit breaker.
//!
//! Only silence is slow, so only silence opens the breaker. A verdict that times out proves nothing, since the most
//! suspicious input is judged slowest. It sends a bare probe, and the breaker opens only if that goes unanswered too.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, Message, ResponseActFuture, WrapFuture};

use crate::actors::supervision::{Node, Worker};
use crate::net::http::HttpClient;
use crate::protocols::capsule::{self, NoVerdict};
use crate::protocols::http::{Request, Response};

const MAX_OPEN_POSTS: usize = 1024;
const PROBE_EVERY: Duration = Duration::from_secs(1);

pub struct Line {
    node: Arc<Node>,
    client: Rc<HttpClient>,
    breaker: Breaker,
}

#[derive(Clone, Copy, PartialEq)]
enum Breaker {
    Closed,
    /// Calls still go through while a probe is out.
    Probing,
    Open,
}

#[derive(Debug, Clone)]
pub struct Post(pub Request);

impl Message for Post {
    type Result = Result<Response, NoVerdict>;
}

impl Line {
    pub fn new(node: Arc<Node>, client: HttpClient) -> Self {
        node.card.allow_errands(client.timeout);
        Self { node, client: Rc::new(client), breaker: Breaker::Closed }
    }

    fn probe(&mut self, ctx: &mut Context<Self>) {
        let client = self.client.clone();
        let silent = async move { client.send(capsule::probe()).await.is_err_and(|no_reply| no_reply.timed_out) };
        ctx.spawn(silent.into_actor(self).map(|silent, line, ctx| match line.breaker {
            _ if !silent => line.breaker = Breaker::Closed,
            Breaker::Probing => {
                line.breaker = Breaker::Open;
                line.probe_while_open(ctx);
            }
            Breaker::Closed | Breaker::Open => {}
        }));
    }

    /// Probes overlap, so that recovery is not noticed a whole timeout late.
    fn probe_while_open(&mut self, ctx: &mut Context<Self>) {
        if self.breaker == Breaker::Open {
            self.probe(ctx);
            ctx.run_later(PROBE_EVERY, Self::probe_while_open);
        }
    }
}

impl Handler<Post> for Line {
    type Result = ResponseActFuture<Self, Result<Response, NoVerdict>>;

    fn handle(&mut self, Post(request): Post, _: &mut Context<Self>) -> Self::Result {
        let refuse = |why| Box::pin(actix::fut::ready(Err(why)));
        if self.breaker == Breaker::Open {
            return refuse(NoVerdict::Unreachable("Capsule answers nothing at all".into()));
        }
        let Some(errand) = self.node.card.errands.wait_within(MAX_OPEN_POSTS) else {
            return refuse(NoVerdict::Ours(format!("{MAX_OPEN_POSTS} verdicts are awaited already")));
        };
        let client = self.client.clone();
        Box::pin(async move { client.send(request).await }.into_actor(self).map(move |reply, line, ctx| {
            drop(errand);
            match &reply {
                Ok(_) => line.breaker = Breaker::Closed,
                Err(no_reply) if no_reply.timed_out => {
                    line.node.card.count("timeouts");
                    if line.breaker == Breaker::Closed {
                        line.breaker = Breaker::Probing;
                        line.probe(ctx);
                    }
                }
                Err(_) => {}
            }
            reply.map_err(|no_reply| NoVerdict::Unreachable(no_reply.message))
        }))
    }
}

impl Actor for Line {
    type Context = Context<Self>;
}

impl Worker for Line {}
