//! The native engine: ask the model, run its tool calls, repeat.

use anyhow::{Result, bail, ensure};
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
        let conversation =
            Conversation::new(prompts::instructions(role, bench.assignment.task()), tools::declarations(role));
        Self { bench, role, workspace, chain, conversation }
    }

    pub async fn ask(&mut self, message: &str, journal: &mut Journal) -> Result<String> {
        let max_turns = match self.role {
            Role::Planner => 8,
            Role::Generator => 20,
            Role::Evaluator => 5,
        };
        self.conversation.tell(message);
        let (mut has_edited, mut was_prodded) = (false, false);
        for turn in 1..=max_turns {
            let may_call_tools = turn < max_turns;
            if !may_call_tools {
                self.conversation.tell("You have no tool calls left. Give your answer now.");
            }
            let reply = self.chain.ask(self.role, &self.conversation, may_call_tools, self.bench, journal).await?;
            self.conversation.hear(&reply);
            if reply.calls.is_empty() {
                // Models fall silent, or announce an edit and stop. Neither means that there is nothing to change.
                let is_silent = reply.text.trim().is_empty();
                if has_edited || !(is_silent || (self.role.may_write() && !was_prodded && may_call_tools)) {
                    return Ok(reply.text);
                }
                ensure!(!was_prodded, "the {} twice sent an empty reply.", self.role);
                was_prodded = true;
                self.conversation.tell(prompts::prod(self.role));
                continue;
            }
            has_edited |= self.role.may_write() && reply.calls.iter().any(tools::can_change_files);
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
