//! An agent: one role, in one workspace, on the engine that the policy chose.

mod chain;
mod command;
mod gemini;
mod native;
mod tools;

use anyhow::Result;
pub use command::engine_scripts;
use labelwright_core::policy::{Engine, Role};

use self::{chain::Chain, command::CommandAgent, native::NativeAgent};
use crate::{journal::Journal, log::say, prompts, stages::Bench, workspace::Workspace};

pub enum Agent<'a> {
    Native(NativeAgent<'a>),
    Command(CommandAgent<'a>),
}

impl<'a> Agent<'a> {
    pub fn new(bench: &'a Bench, role: Role, workspace: &'a Workspace<'a>) -> Result<Self> {
        Ok(match bench.policy.engine(role) {
            Engine::Native { models } => Self::Native(NativeAgent::new(bench, role, workspace, Chain::new(models)?)),
            Engine::Command(command) => Self::Command(CommandAgent::new(bench, role, workspace, command)?),
        })
    }

    /// Goes on with the conversation until the agent answers.
    pub async fn ask(&mut self, message: &str, journal: &mut Journal) -> Result<String> {
        match self {
            Self::Native(agent) => agent.ask(message, journal).await,
            Self::Command(agent) => agent.ask(message, journal).await,
        }
    }

    /// Asks for an answer in a format, with one attempt to mend it. The inner error is what was still wrong.
    pub async fn ask_for<T>(
        &mut self,
        message: &str,
        parse: fn(&str) -> Result<T, String>,
        journal: &mut Journal,
    ) -> Result<Result<T, String>> {
        let problem = match parse(&self.ask(message, journal).await?) {
            Ok(parsed) => return Ok(Ok(parsed)),
            Err(problem) => problem,
        };
        say!("the answer cannot be used ({problem}); asking once more");
        Ok(parse(&self.ask(&prompts::mend(&problem), journal).await?))
    }
}

/// Finds a missing key before another role has spent requests.
pub fn check_ready(bench: &Bench, role: Role) -> Result<()> {
    match bench.policy.engine(role) {
        Engine::Native { models } => chain::Settings::read(models).map(drop),
        Engine::Command(_) => Ok(()),
    }
}
