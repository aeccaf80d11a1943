//! `labelwright`: receives GitHub's webhooks and starts workflow runs.

mod config;
mod ingress;
mod metrics;
mod outward;
mod pacer;
mod replies;
mod secrets;
mod serve;
mod store;
mod work;

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    process::ExitCode,
};

use clap::{Parser, Subcommand};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// Label an issue `ai:ready`, get a pull request.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Receive webhooks, start runs and follow them
    #[command(after_help = "Secrets come from LABELWRIGHT_WEBHOOK_SECRET, and from LABELWRIGHT_GITHUB_TOKEN or \
                            LABELWRIGHT_APP_KEY.\nEach may name a file instead, as LABELWRIGHT_WEBHOOK_SECRET_FILE.")]
    Serve {
        /// The server's configuration
        #[arg(long, value_name = "FILE", default_value = "labelwright.toml")]
        config: PathBuf,
        /// error, warn, info or debug
        #[arg(long, value_name = "LEVEL", default_value = "info")]
        log_level: LevelFilter,
    },
}

#[tokio::main]
async fn main() -> ExitCode {
    let Command::Serve { config, log_level } = Cli::parse().command;
    start_logging(log_level);
    match serve::run(&config).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn start_logging(level: LevelFilter) {
    // Libraries stay silent, because theirs are the logs that could quote a header or a payload.
    let logs = tracing_subscriber::registry().with(Targets::new().with_target(env!("CARGO_CRATE_NAME"), level));
    let format = fmt::layer().with_writer(io::stderr).with_target(false);
    match io::stderr().is_terminal() {
        true => logs.with(format).init(),
        false => logs.with(format.json().flatten_event(true)).init(),
    }
}
