//! The native engine: ask the model, run its tool calls, repeat.

use anyhow::{Result, bail};
use labelwright_core::policy::Role;

use super::{
    chain::Chain,
    gemini::{Call, Conversation},
    tools::{self, Done, Tools},
};
use crate::{journal::Journal, log::say, prompts, stages::Bench, workspace::Workspace};

pub struct NativeAgent<'a> {
    bench: &'a Bench,
    role: Role,
    workspace: &'a Workspace<'a>,
    chain: Chain,
    conversation: Conversation,
}

impl<'a> NativeAgent<'a> {
    pub fn new(bench: &'a Bench, role: Role, workspace: &'a Workspace<'a>, chain: Chain) -> Self {
        let conversation = Conversation::new(prompts::instructions(role), tools::declarations(role));
        Self { bench, role, workspace, chain, conversation }
    }

    pub async fn ask(&mut self, message: &str, journal: &mut Journal) -> Result<String> {
        let max_turns = match self.role {
            Role::Planner => 8,
            Role::Generator => 20,
            Role::Evaluator => 5,
        };
        self.conversation.tell(message);
        for turn in 1..=max_turns {
            let may_call_tools = turn < max_turns;
            if !may_call_tools {
                self.conversation.tell("You have no tool calls left. Give your answer now.");
            }
            let reply = self.chain.ask(self.role, &self.conversation, may_call_tools, self.bench, journal).await?;
            self.conversation.hear(&reply);
            if reply.calls.is_empty() {
                return Ok(reply.text);
            }
            if let Some(summary) = self.run_calls(&reply.calls).await {
                return Ok(summary);
            }
            if self.role.may_write() {
                journal.checkpoint(self.workspace)?;
            }
        }
        bail!("the {} gave no answer in {max_turns} turns", self.role)
    }

    /// Runs the calls of one turn in order. Returns the summary if they finish the work.
    async fn run_calls(&mut self, calls: &[Call]) -> Option<String> {
        let tools = Tools { bench: self.bench, role: self.role, workspace: self.workspace };
        let (mut results, mut summary) = (Vec::new(), None);
        for call in calls {
            say!("{}: {}", self.role, tools::describe(call));
            results.push(tools.run(call).await.map(|done| match done {
                Done::Output(output) => output,
                Done::Finished(text) => {
                    summary = Some(text);
                    "Noted.".to_owned()
                }
            }));
        }
        let all_worked = results.iter().all(Result::is_ok);
        self.conversation.answer_calls(calls, results);
        if summary.is_some() && !all_worked {
            self.conversation.tell("A call failed, so you have not finished. Mend it, then call `finish` again.");
        }
        summary.filter(|_| all_worked)
    }
}
