//! Runs an agent's tool, and words each failure so that the model does the right thing next.

use serde::de::DeserializeOwned;

use super::Musubi;
use super::agent::invalid;
use crate::api::{Error, ErrorCode, ToolOutput, UseTool};
use crate::config::strict::section;
use crate::protocols::musubi::tools::{TOOLS, Tool};

impl Musubi {
    pub async fn use_tool(&self, call: UseTool) -> Result<ToolOutput, Error> {
        let known = TOOLS.iter().find(|(name, _)| *name == call.tool);
        let &(_, tool) = known.ok_or_else(|| ErrorCode::NotFound.because("no tool has that name"))?;
        Ok(match self.run(tool, &call).await {
            Ok(text) => ToolOutput { text, is_error: false },
            Err(error) => ToolOutput { text: explain(tool, &error), is_error: true },
        })
    }

    async fn run(&self, tool: Tool, call: &UseTool) -> Result<String, Error> {
        let agent = self.agent(call.caller.agent_id.as_deref()).await?;
        match tool {
            Tool::Search => agent.search(arguments(call)?).await,
            Tool::Get => agent.get(arguments(call)?).await,
            Tool::Recent => agent.recent(arguments(call)?).await,
            Tool::Store | Tool::Think if call.caller.incognito => Err(invalid("this session is incognito".into())),
            Tool::Store => agent.store(&self.store, &call.call_id, arguments(call)?).await,
            Tool::Think => agent.think(arguments(call)?).await,
            Tool::Forget => agent.forget(&self.store, arguments(call)?).await,
        }
    }
}

fn arguments<T: DeserializeOwned>(call: &UseTool) -> Result<T, Error> {
    section("arguments", &call.arguments).map_err(|mistake| invalid(mistake.to_string()))
}

fn explain(tool: Tool, error: &Error) -> String {
    let is_the_callers = matches!(error.code, ErrorCode::Invalid | ErrorCode::NotFound);
    match tool {
        Tool::Search | Tool::Get | Tool::Recent if is_the_callers => format!("Cannot look that up: {error}."),
        Tool::Search | Tool::Get | Tool::Recent => {
            format!("Memory is unavailable: {error}. This does not mean that there is no such memory.")
        }
        Tool::Think if error.code == ErrorCode::Interrupted => {
            format!("The thought may or may not have been sent: {error}. Do not send it again, or it may arrive twice.")
        }
        Tool::Think => format!("Not sent: {error}."),
        Tool::Store if error.code == ErrorCode::Interrupted => format!("It may or may not be queued: {error}."),
        Tool::Store => format!("Not stored: {error}."),
        Tool::Forget => format!("Could not finish forgetting it: {error}."),
    }
}
