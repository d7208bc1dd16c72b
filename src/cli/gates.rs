//! `--fail-on`. What cannot be seen trips a gate too, as it is not known to be well.

use std::str::FromStr;

use crate::api::{ConditionType, Duration, Policy, Status, Truth, text};

#[derive(Clone, Copy, Debug)]
pub enum Gate {
    FailingWebhook,
    Crash,
    Storage,
    ApiService,
    NotBootstrapped,
    SlowerThan(Duration),
    ReadyLaterThan(Duration),
}

impl FromStr for Gate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration = |text| Duration::positive(text).map_err(|error| error.to_string());
        Ok(match text.split_once('=').unwrap_or((text, "")) {
            ("failing-webhook", "") => Self::FailingWebhook,
            ("crash", "") => Self::Crash,
            ("storage", "") => Self::Storage,
            ("apiservice", "") => Self::ApiService,
            ("not-bootstrapped", "") => Self::NotBootstrapped,
            ("slower-than", limit) => Self::SlowerThan(duration(limit)?),
            ("ready-later-than", limit) => Self::ReadyLaterThan(duration(limit)?),
            _ => return Err("expected failing-webhook, crash, storage, apiservice, not-bootstrapped, slower-than=DURATION or ready-later-than=DURATION".into()),
        })
    }
}

impl Gate {
    /// Why it trips, if it does.
    pub fn tripped(self, status: &Status) -> Option<String> {
        let unless = |r#type: ConditionType, good: Truth| {
            let message = status.condition(&r#type).map_or("", |condition| &condition.message);
            (status.truth(&r#type) != good).then(|| format!("{type} is {}. {message}", status.truth(&r#type).as_str()))
        };
        let over = |what: &str, measured: Option<Duration>, limit: Duration| match measured {
            Some(measured) => (measured > limit).then(|| format!("{what} is {measured}, over {limit}.")),
            None => Some(format!("{what} is not known.")),
        };
        let (name, why) = match self {
            Self::FailingWebhook => {
                let failing = text::list(status.all_webhooks().filter(|it| it.is_failing()).map(|it| it.name), 5);
                let unknown =
                    || [Policy::Closed, Policy::Open].into_iter().find_map(|it| unless(it.condition(), Truth::False));
                ("failing-webhook", Some(failing).filter(|names| !names.is_empty()).or_else(unknown))
            }
            // Any crash counts, however long ago.
            Self::Crash => {
                let crash = status.crashes().last().map(|(_, exit)| format!("{}: {}", exit.reason, exit.message));
                ("crash", crash.or_else(|| unless(ConditionType::APIServerCrashing, Truth::False)))
            }
            Self::Storage => ("storage", unless(ConditionType::StorageDegraded, Truth::False)),
            Self::ApiService => ("apiservice", unless(ConditionType::APIServiceUnavailable, Truth::False)),
            Self::NotBootstrapped => ("not-bootstrapped", unless(ConditionType::Bootstrapped, Truth::True)),
            Self::SlowerThan(limit) => ("slower-than", over("total", status.total, limit)),
            Self::ReadyLaterThan(limit) => ("ready-later-than", over("readyIn", status.ready_in, limit)),
        };
        why.map(|why| format!("--fail-on {name}: {why}"))
    }
}
