//! The `[[rules]]` of `config.toml`. One mistake spoils them all: the gate then blocks rather than guess.

use std::collections::BTreeMap;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::strict::{Mistake, section};
use crate::protocols::rules::{Rule, RuleAction};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawRule {
    name: String,
    action: RuleAction,
    #[serde(default)]
    observe: bool,
    reason: Option<String>,
    tool: Option<Value>,
    agent: Option<Value>,
    channel: Option<Value>,
    args: Option<BTreeMap<String, Value>>,
}

pub fn parse(rules: &Value) -> Result<Vec<Rule>, Mistake> {
    match rules {
        Value::Null => Ok(Vec::new()),
        Value::Array(rules) => {
            rules.iter().zip(1..).map(|(rule, n)| parse_rule(&format!("config.toml: rules[{n}]"), rule)).collect()
        }
        _ => Err(Mistake::at("config.toml: rules", "must be written as [[rules]]")),
    }
}

fn parse_rule(path: &str, rule: &Value) -> Result<Rule, Mistake> {
    let RawRule { name, action, observe, reason, tool, agent, channel, args } = section(path, rule)?;
    if name.trim().is_empty() {
        return Err(Mistake::at(format!("{path}.name"), "is empty"));
    }
    let globs = |key: &str, value: Option<Value>| {
        let list = match value {
            None => return Ok(Vec::new()),
            Some(Value::Array(list)) => list,
            Some(one) => vec![one],
        };
        let globs: Option<Vec<_>> = list.iter().map(|glob| Some(glob.as_str()?.trim().to_lowercase())).collect();
        globs
            .filter(|globs| !globs.is_empty() && !globs.iter().any(String::is_empty))
            .ok_or_else(|| Mistake::at(format!("{path}.{key}"), "must be a name or a list of names"))
    };
    let mut arguments = Vec::new();
    for (key, value) in args.unwrap_or_default() {
        patterns(&format!("{path}.args"), Vec::new(), &key, &value, &mut arguments)?;
    }
    let (tools, agents, channels) = (globs("tool", tool)?, globs("agent", agent)?, globs("channel", channel)?);
    if tools.iter().any(|tool| tool.starts_with("group:")) {
        return Err(Mistake::at(format!("{path}.tool"), "takes tools' own names; the host's groups would never match"));
    }
    Ok(Rule { name, action, observe, reason, tools, agents, channels, arguments })
}

/// TOML reads `a.b = "x"` as nested tables and `"a.b" = "x"` as one key, and both mean the same here.
fn patterns(
    at: &str,
    mut path: Vec<String>,
    key: &str,
    value: &Value,
    into: &mut Vec<(Vec<String>, Regex)>,
) -> Result<(), Mistake> {
    let at = format!("{at}.{key}");
    path.extend(key.split('.').map(str::to_owned));
    match value {
        Value::Object(inner) => inner.iter().try_for_each(|(key, value)| patterns(&at, path.clone(), key, value, into)),
        Value::String(pattern) => {
            let why = |error: regex::Error| error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
            let pattern = Regex::new(pattern)
                .map_err(|error| Mistake::at(at, format!("is not a valid pattern: {}", why(error))))?;
            into.push((path, pattern));
            Ok(())
        }
        _ => Err(Mistake::at(at, "must be a regular expression, in quotes")),
    }
}
