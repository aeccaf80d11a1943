//! A repository's policy, `.github/labelwright.toml`.

use std::{collections::BTreeMap, fmt, time::Duration};

use jiff::SignedDuration;
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};

use crate::names;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    #[serde(deserialize_with = "branch")]
    pub base: Option<String>,
    pub setup: Vec<String>,
    #[serde(rename = "check")]
    pub checks: Vec<Check>,
    pub trace: Trace,
    /// Further paths that no patch may touch.
    pub protected: Vec<String>,
    agent: Agents,
    areas: BTreeMap<String, Vec<String>>,
    pub limits: Limits,
    /// How many further rounds `NEEDS_CHANGES` may start.
    pub revisions: u32,
    pub ci_summary: CiSummary,
    review_bots: Option<Vec<String>>,
}

/// Whose pull requests get a summary when their CI fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CiSummary {
    #[default]
    Own,
    All,
    Off,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub name: String,
    pub run: String,
    #[serde(default)]
    pub tests: bool,
}

/// Where the plan and the review are kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trace {
    #[default]
    Commit,
    Comment,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub model_requests: u32,
    #[serde(deserialize_with = "duration")]
    pub command_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { model_requests: 50, command_timeout: Duration::from_mins(15) }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Agents {
    engine: Option<EngineName>,
    models: Option<Vec<Model>>,
    command: Option<Vec<String>>,
    planner: Agent,
    generator: Agent,
    evaluator: Agent,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Agent {
    engine: Option<EngineName>,
    models: Option<Vec<Model>>,
    command: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum EngineName {
    Native,
    Command,
}

#[derive(Debug, PartialEq)]
pub enum Engine<'a> {
    /// With no models, the chain comes from `GEMINI_MODELS`.
    Native {
        models: &'a [Model],
    },
    Command(&'a [String]),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Planner,
    Generator,
    Evaluator,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Planner, Self::Generator, Self::Evaluator];

    pub fn may_write(self) -> bool {
        self == Self::Generator
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A Gemini model, named without its `gemini/` prefix.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Model(String);

impl Model {
    pub fn name(&self) -> &str {
        &self.0
    }

    /// Reads the comma-separated `GEMINI_MODELS`.
    pub fn chain(list: &str) -> Result<Vec<Self>, String> {
        list.split([',', '\n']).filter(|name| !name.trim().is_empty()).map(|name| name.to_owned().try_into()).collect()
    }
}

impl TryFrom<String> for Model {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = match text.trim().split_once('/') {
            Some(("gemini" | "models", name)) => name,
            Some((provider, _)) => {
                return Err(format!("the provider {provider:?} is not supported; use \"gemini/MODEL\""));
            }
            None => text.trim(),
        };
        match !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
            true => Ok(Self(name.to_owned())),
            false => Err(format!("{text:?} is not a model name")),
        }
    }
}

impl Policy {
    pub fn runs_tests(&self) -> bool {
        self.checks.iter().any(|check| check.tests)
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let policy: Self = toml::from_str(text).map_err(|error| error.to_string())?;
        if let Some(role) = Role::ALL.into_iter().find(|role| policy.engine(*role) == Engine::Command(&[])) {
            return Err(format!("the {role} uses the `command` engine, but no `command` is set"));
        }
        if let Some(check) = policy.checks.iter().find(|check| check.run.trim().is_empty()) {
            return Err(format!("the check {:?} has an empty `run`, so it could never fail", check.name));
        }
        Ok(policy)
    }

    pub fn engine(&self, role: Role) -> Engine<'_> {
        let shared = &self.agent;
        let own = match role {
            Role::Planner => &shared.planner,
            Role::Generator => &shared.generator,
            Role::Evaluator => &shared.evaluator,
        };
        let command = own.command.as_deref().or(shared.command.as_deref());
        // A `command` with no `engine` beside it can only mean the command engine.
        let implied = |command: &Option<_>| command.as_ref().map(|_| EngineName::Command);
        match own.engine.or(implied(&own.command)).or(shared.engine).or(implied(&shared.command)) {
            Some(EngineName::Command) => Engine::Command(command.unwrap_or_default()),
            _ => Engine::Native { models: own.models.as_deref().or(shared.models.as_deref()).unwrap_or_default() },
        }
    }

    pub fn review_bots(&self) -> Vec<String> {
        let known = ["coderabbitai", "gemini-code-assist", "copilot-pull-request-reviewer", "Copilot"];
        self.review_bots.clone().unwrap_or_else(|| known.map(str::to_owned).into())
    }

    /// The paths of an area, as its label names it.
    pub fn area(&self, name: &str) -> Option<&[String]> {
        self.areas.iter().find(|(key, _)| key.to_lowercase() == name).map(|(_, paths)| paths.as_slice())
    }
}

fn branch<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let name = String::deserialize(deserializer)?;
    match names::is_branch_name(&name) {
        true => Ok(Some(name)),
        false => Err(D::Error::custom(format!("{name:?} is not a branch name"))),
    }
}

/// Reads `"90s"`, `"15m"` or `"1h 30m"`.
pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(deserializer)?;
    let duration = text.trim().parse::<SignedDuration>().ok().and_then(|duration| duration.try_into().ok());
    duration.ok_or_else(|| D::Error::custom(format!("{text:?} is not a duration such as \"500ms\", \"1s\" or \"15m\"")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_role_overrides_the_shared_agent() {
        let text = "\u{feff}[agent]\r\nmodels = ['gemini/a']\r\n[agent.planner]\r\nmodels = ['b']\r\n\
                    [agent.evaluator]\r\ncommand = ['sh', 'x']\r\n";
        let policy = Policy::parse(text).unwrap();
        assert_eq!(policy.engine(Role::Planner), Engine::Native { models: &[Model("b".into())] });
        assert_eq!(policy.engine(Role::Generator), Engine::Native { models: &[Model("a".into())] });
        assert_eq!(policy.engine(Role::Evaluator), Engine::Command(&["sh".into(), "x".into()]));
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, expected) in [
            ("setup = []\nchecks = []", ["line 2", "unknown field `checks`"]),
            ("base = '--force'", ["line 1", "not a branch name"]),
            ("[agent]\nmodels = ['other/x']", ["line 2", "\"other\" is not supported"]),
            ("[limits]\ncommand_timeout = 'soon'", ["line 2", "not a duration"]),
            ("[agent]\nengine = 'command'", ["planner", "no `command` is set"]),
            ("[[check]]\nname = 'test'\nrun = ' '", ["\"test\"", "empty `run`"]),
        ] {
            let error = Policy::parse(text).unwrap_err();
            assert!(expected.iter().all(|part| error.contains(part)), "{error}");
        }
    }

    #[test]
    fn a_model_list_is_read_as_people_type_it() {
        assert_eq!(Model::chain(" a-1.5 , gemini/b,\r\n"), Ok(vec![Model("a-1.5".into()), Model("b".into())]));
        assert!(Model::chain("a?key=x").is_err());
    }
}
