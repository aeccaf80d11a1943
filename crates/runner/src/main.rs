//! `labelwright-runner`: plans, implements, evaluates and publishes a request.

mod actions;
mod assignment;
mod checks;
mod engine;
mod environment;
mod git;
mod guards;
mod journal;
mod local;
mod log;
mod prompts;
mod proof;
mod publish;
mod sandbox;
mod stages;
mod workspace;

use std::{path::PathBuf, process::ExitCode};

use clap::{Args, Parser, Subcommand};

use crate::{log::say, stages::Stage};

/// Turns a request into a checked and reviewed patch: here with `try`, or as the four jobs of ai-dev.yml.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the whole pipeline on a copy of a repository's HEAD, with no GitHub
    Try(local::Options),
    /// Job: authorise the request from GitHub, then plan
    Plan(Job),
    /// Job: carry out the plan, run the checks and repair what fails
    Implement(Job),
    /// Job: check the patch on a clean tree, then review it
    Evaluate(Job),
    /// Job: open or update the pull request, or say why there is none
    Publish(Job),
}

#[derive(Args)]
struct Job {
    /// The folder that one job hands to the next
    #[arg(long, value_name = "DIR", default_value = "labelwright")]
    dir: PathBuf,
}

// One thread, because the sandbox dies with the thread that started it.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let succeeded = match Cli::parse().command {
        Command::Try(options) => local::run(options).await,
        Command::Plan(job) => actions::work(Stage::Plan, &job.dir).await,
        Command::Implement(job) => actions::work(Stage::Implement, &job.dir).await,
        Command::Evaluate(job) => actions::work(Stage::Evaluate, &job.dir).await,
        Command::Publish(job) => publish::run(&job.dir).await,
    };
    match succeeded {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            say!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
