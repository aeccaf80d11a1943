//! Runs a program in bubblewrap: the workspace, the toolchains read-only, and nothing else of this machine.

mod capture;
mod mounts;

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
pub use capture::Captured;
use tokio::{io::AsyncWriteExt, process::Command};

use self::mounts::Mounts;
use crate::{environment, workspace::Workspace};

const TREE: &str = "/workspace";
const HOME: &str = "/sandbox-home";
/// Where the default branch is shown to a `command` engine.
pub const TRUSTED: &str = "/default-branch";

#[derive(Clone, Copy, PartialEq)]
pub enum Rights {
    Read,
    Write,
    /// Writing and the network. Only for commands from the policy, on a tree that no model has touched.
    Setup,
}

pub struct Program<'a> {
    pub arguments: &'a [&'a str],
    pub rights: Rights,
    pub input: &'a [u8],
    pub timeout: Duration,
    /// How much of each stream to keep.
    pub output_bytes: usize,
    pub variables: &'a [(&'a str, &'a str)],
    pub trusted: Option<&'a Path>,
}

impl<'a> Program<'a> {
    pub fn new(arguments: &'a [&'a str], rights: Rights, timeout: Duration) -> Self {
        Self { arguments, rights, input: &[], timeout, output_bytes: 24 << 10, variables: &[], trusted: None }
    }
}

pub struct Finished {
    /// Missing if the deadline killed it.
    pub code: Option<i32>,
    pub stdout: Captured,
    pub stderr: Captured,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    pub fn ending(&self) -> String {
        self.code.map_or("timed out".to_owned(), |code| format!("exited with {code}"))
    }

    pub fn output(&self) -> String {
        format!("{}{}", self.stdout.text(), self.stderr.text())
    }
}

/// There is no way to run without one: it exists only once bubblewrap has been seen to work.
pub struct Sandbox {
    mounts: Mounts,
}

impl Sandbox {
    /// `private` folders stay hidden even where a toolchain's folder holds them.
    pub async fn new(private: &[PathBuf]) -> Result<Self> {
        const REMEDY: &str = "No agent runs without a sandbox; see docs/setup.md, under Bubblewrap";
        let sandbox = Self { mounts: Mounts::discover(private) };
        let probe = sandbox.bubblewrap().args(["--", "bash", "-c", ":"]).output().await;
        let probe = probe.with_context(|| format!("{REMEDY}. Starting `bwrap` failed"))?;
        ensure!(probe.status.success(), "{REMEDY}. Bubblewrap said: {}", String::from_utf8_lossy(&probe.stderr).trim());
        Ok(sandbox)
    }

    pub async fn run(&self, workspace: &Workspace<'_>, program: Program<'_>) -> Result<Finished> {
        let mut bwrap = self.bubblewrap();
        let objects = workspace.repository().objects();
        bwrap.arg(if program.rights == Rights::Read { "--ro-bind" } else { "--bind" }).arg(workspace.tree()).arg(TREE);
        bwrap.arg("--bind").arg(workspace.home()).arg(HOME).arg("--ro-bind").args([&objects, &objects]);
        if let Some(trusted) = program.trusted {
            bwrap.arg("--ro-bind").arg(trusted).arg(TRUSTED);
        }
        if program.rights == Rights::Setup {
            // A proxy's address can hold a password.
            bwrap.envs(environment::network_settings().filter(|(_, value)| !value.contains('@')));
            bwrap.args(["--share-net", "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf"]);
        }
        bwrap.envs(program.variables.iter().copied()).args(["--chdir", TREE, "--"]).args(program.arguments);

        let mut child = bwrap.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (mut stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async {
            // A program need not read its input.
            let _ = stdin.take().expect("piped").write_all(program.input).await;
        };
        let wait = async {
            match tokio::time::timeout(program.timeout, child.wait()).await {
                Ok(status) => status.map(|status| status.code().or(Some(-1))),
                // The end of bubblewrap is the end of its process namespace, and of all that it holds.
                Err(_) => child.kill().await.map(|()| None),
            }
        };
        let capture_stdout = Captured::read(stdout.expect("piped"), program.output_bytes);
        let capture_stderr = Captured::read(stderr.expect("piped"), program.output_bytes);
        let ((), code, stdout, stderr) = tokio::join!(feed, wait, capture_stdout, capture_stderr);
        Ok(Finished { code: code?, stdout: stdout?, stderr: stderr? })
    }

    /// Runs a command line as an Actions step would, with both streams in their order.
    pub async fn script(
        &self,
        workspace: &Workspace<'_>,
        script: &str,
        rights: Rights,
        timeout: Duration,
    ) -> Result<Finished> {
        let script = format!("exec 2>&1; {script}");
        self.run(workspace, Program::new(&["bash", "-e", "-c", &script], rights, timeout)).await
    }

    fn bubblewrap(&self) -> Command {
        let mut bwrap = Command::new("bwrap");
        // Cleared for bubblewrap itself, since its environment can be read from inside, as that of process 1.
        bwrap.env_clear().envs(self.mounts.variables.iter().cloned());
        // Toolchains are read-only, so what setup installs lands in the home folder.
        let installed = [".local/bin", ".cargo/bin", "go/bin"].map(|folder| format!("{HOME}/{folder}:")).concat();
        bwrap
            .env("PATH", installed + &environment::variable("PATH").unwrap_or_default())
            .env("NPM_CONFIG_PREFIX", format!("{HOME}/.local"));
        bwrap.envs([("HOME", HOME), ("LANG", "C.UTF-8"), ("CI", "true"), ("NO_COLOR", "1")]);
        bwrap.args(["--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session"]);
        bwrap.args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]).args(self.mounts.arguments());
        bwrap.kill_on_drop(true);
        bwrap
    }
}
