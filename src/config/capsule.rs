//! The `capsule` plugin's settings, with the original plugin's keys.
//!
//! Each key stands or falls alone, so that a slip in one never switches the guard off. A switch that is mistyped
//! takes its stricter meaning.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use super::network::{Address, Endpoint};
use super::{Mistake, Secret};
use crate::protocols::capsule::DEFAULT_ROUTE;
use crate::protocols::text::{head, nearest};

pub const ROOT: &str = "plugins.entries.capsule.config";
const KEYS: [&str; 8] =
    ["endpoint", "token", "blockOnRisk", "failOpen", "timeoutMs", "user", "pluginVersion", "allowConversationAccess"];

#[derive(Debug, Clone, PartialEq)]
pub struct CapsuleConfig {
    pub access: Result<Access, Mistake>,
    /// False in shadow mode.
    pub block_on_risk: bool,
    pub fail_open: bool,
    pub user: String,
    pub plugin_version: String,
    /// Those that leave the guard running.
    pub mistakes: Vec<Mistake>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Access {
    pub endpoint: Endpoint,
    pub token: Secret,
    pub timeout: Duration,
}

impl CapsuleConfig {
    pub fn parse(config: &Value, env: &BTreeMap<String, String>) -> Self {
        let mistake = |key: &str, complaint: &str| Mistake::at(format!("{ROOT}.{}", head(key, 100)), complaint);
        let unknown =
            config.as_object().into_iter().flatten().map(|(key, _)| key).filter(|key| !KEYS.contains(&key.as_str()));
        let slips: Vec<_> = unknown.map(|key| (key, nearest(key, KEYS).unwrap_or_default())).collect();
        let mut mistakes: Vec<_> =
            slips.iter().map(|(key, meant)| mistake(key, &format!("is unknown; did you mean {meant}?"))).collect();
        let mut switch = |key: &str, default: bool, stricter: bool| match &config[key] {
            Value::Bool(on) => *on,
            Value::Null if slips.iter().all(|&(_, meant)| meant != key) => default,
            Value::Null => stricter,
            _ => {
                mistakes.push(mistake(key, "must be true or false"));
                stricter
            }
        };
        let (block_on_risk, fail_open) = (switch("blockOnRisk", true, true), switch("failOpen", true, false));
        switch("allowConversationAccess", false, false);
        let timeout_ms = config["timeoutMs"].as_u64().filter(|ms| (100..=120_000).contains(ms));
        if timeout_ms.is_none() && !config["timeoutMs"].is_null() {
            mistakes.push(mistake("timeoutMs", "must be between 100 and 120000"));
        }
        let access = || {
            let path = &format!("{ROOT}.endpoint");
            let url = config["endpoint"].as_str().ok_or_else(|| Mistake::at(path, "is required"))?;
            let mut endpoint =
                Endpoint::resolve(&Address { path, url, allow_insecure: false, allow_insecure_path: None }, env)?;
            if endpoint.base.path() == "/" {
                endpoint.base.set_path(DEFAULT_ROUTE);
            }
            let token = Secret::resolve(&format!("{ROOT}.token"), &config["token"])?;
            Ok(Access { endpoint, token, timeout: Duration::from_millis(timeout_ms.unwrap_or(5000)) })
        };
        Self {
            access: access(),
            block_on_risk,
            fail_open,
            user: config["user"].as_str().or(env.get("USER").map(String::as_str)).unwrap_or("unknown").to_owned(),
            plugin_version: config["pluginVersion"].as_str().unwrap_or(crate::VERSION).to_owned(),
            mistakes,
        }
    }
}
