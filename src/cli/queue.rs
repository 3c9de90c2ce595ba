use clap::Subcommand;

use super::table::table;
use super::{Failure, Session};
use crate::api::{DiscardItem, ListQueue, QueuePage, QueuedItem, RetryItems, ShowItem, ShownItem, name_of};
use crate::protocols::text::{age, counted, printable};

#[derive(Subcommand)]
pub enum Command {
    /// List undelivered items, oldest first
    List {
        /// Only those kept for you to retry or discard
        #[arg(long)]
        blocked: bool,
        /// Continue after this id
        #[arg(long, value_name = "ID")]
        after: Option<u64>,
    },
    /// Print an item with its payload
    Show { id: u64 },
    /// Try a blocked item again
    Retry {
        #[arg(required_unless_present = "all")]
        id: Option<u64>,
        /// Every blocked item
        #[arg(long, conflicts_with = "id")]
        all: bool,
    },
    /// Delete an item for good, printing it one last time
    Discard { id: u64 },
}

pub fn run(session: &Session, command: Command) -> Result<(), Failure> {
    match command {
        Command::List { blocked, after } => {
            session.print(&session.call(ListQueue { blocked_only: blocked, after })?, page)
        }
        Command::Show { id } => session.print(&session.call(ShowItem { id })?, shown),
        Command::Retry { id, .. } => {
            session.print(&session.call(RetryItems { id })?, |&count| format!("retrying {}", counted(count, "item")))
        }
        Command::Discard { id } => {
            session.print(&session.call(DiscardItem { id })?, |item| format!("{}\n\ndiscarded", shown(item)))
        }
    }
}

fn page(QueuePage { items, more }: &QueuePage) -> String {
    let Some(last) = items.last() else { return "no items".to_owned() };
    let mut text = rows(items);
    if items.iter().any(|item| item.state == crate::api::ItemState::Blocked) {
        text += "\nFor a blocked item, run: clawherd queue show|retry|discard <ID>\n";
    }
    if *more {
        text += &format!("\nMore follow; add --after {}", last.id);
    }
    text
}

fn shown(ShownItem { item, payload }: &ShownItem) -> String {
    format!("{}\n{}", rows(std::slice::from_ref(item)), printable(payload))
}

fn rows(items: &[QueuedItem]) -> String {
    let row = |item: &QueuedItem| {
        [
            item.id.to_string(),
            item.queue.clone(),
            name_of(item.state),
            age(crate::clock::now().saturating_sub(item.created_at_ms)),
            item.failures.to_string(),
            item.last_error.clone().unwrap_or_default(),
        ]
    };
    table(["ID", "QUEUE", "STATE", "AGE", "FAILURES", "LAST ERROR"], items.iter().map(row))
}
