//! The `command` engine: any program, with the prompt on its input and its answer on its output.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use labelwright_core::{
    policy::{Engine, Policy, Role},
    text::{excerpt, fenced},
};

use crate::{
    git::Git,
    journal::Journal,
    log::say,
    prompts,
    sandbox::{Program, Rights, TRUSTED},
    stages::Bench,
    workspace::Workspace,
};

const MAX_ANSWER_BYTES: usize = 1 << 20;

pub struct CommandAgent<'a> {
    bench: &'a Bench,
    role: Role,
    workspace: &'a Workspace<'a>,
    arguments: Vec<String>,
    default_branch: Option<Workspace<'a>>,
    /// The program has no memory, so each run gets everything said so far.
    transcript: String,
}

impl<'a> CommandAgent<'a> {
    pub fn new(bench: &'a Bench, role: Role, workspace: &'a Workspace<'a>, command: &[String]) -> Result<Self> {
        let trusted = &bench.assignment.trusted;
        let (mut arguments, mut default_branch) = (command.to_vec(), None);
        if let Some((index, script)) = script(&bench.git, trusted, command)? {
            arguments[index] = format!("{TRUSTED}/{script}");
            default_branch = Some(Workspace::new(&bench.git, trusted)?);
        }
        Ok(Self {
            bench,
            role,
            workspace,
            arguments,
            default_branch,
            transcript: prompts::instructions(role, bench.assignment.task()).to_owned(),
        })
    }

    pub async fn ask(&mut self, message: &str, journal: &mut Journal) -> Result<String> {
        let limits = &self.bench.policy.limits;
        journal.check_budget(limits.model_requests)?;
        say!("{}: running the command engine", self.role);
        self.transcript += &format!("\n{message}\n");
        let finished = self.run(limits.command_timeout).await?;
        journal.progress().usage.count("command", 0, 0);
        journal.save()?;
        let complaint = excerpt(finished.stderr.text().trim(), 2_000);
        ensure!(
            finished.succeeded(),
            "the {}'s command {}:\n\n{}",
            self.role,
            finished.ending(),
            fenced("text", &complaint)
        );
        let answer = finished.stdout.whole().with_context(|| format!("the {}'s answer is above 1 MiB", self.role))?;
        let answer = String::from_utf8_lossy(&answer).into_owned();
        self.transcript += &format!("\n# Your answer\n{}\n", fenced("text", &answer));
        Ok(answer)
    }

    async fn run(&self, timeout: Duration) -> Result<crate::sandbox::Finished> {
        let arguments: Vec<_> = self.arguments.iter().map(String::as_str).collect();
        let rights = if self.role.may_write() { Rights::Write } else { Rights::Read };
        let (role, trusted) = (self.role.to_string(), self.default_branch.as_ref().map(Workspace::tree));
        let program = Program {
            input: self.transcript.as_bytes(),
            output_bytes: MAX_ANSWER_BYTES,
            variables: &[("LABELWRIGHT_ROLE", &role)],
            trusted: trusted.as_deref(),
            ..Program::new(&arguments, rights, timeout)
        };
        self.bench.sandbox.run(self.workspace, program).await
    }
}

/// The files that the policy's commands run. A patch that changed one could write its own review.
pub fn engine_scripts(git: &Git, trusted: &str, policy: &Policy) -> Result<Vec<String>> {
    let mut scripts = Vec::new();
    for role in Role::ALL {
        if let Engine::Command(command) = policy.engine(role) {
            scripts.extend(script(git, trusted, command)?.map(|(_, path)| path.to_owned()));
        }
    }
    Ok(scripts)
}

/// The first word of `command` that is a file of the default branch, with its place.
fn script<'c>(git: &Git, trusted: &str, command: &'c [String]) -> Result<Option<(usize, &'c str)>> {
    for (index, word) in command.iter().enumerate() {
        // A program without a slash comes from PATH, whatever files the repository has.
        let is_path = index > 0 || word.contains('/');
        let path = word.trim_start_matches("./");
        if is_path && git.file(trusted, path)?.is_some() {
            return Ok(Some((index, path)));
        }
    }
    Ok(None)
}
