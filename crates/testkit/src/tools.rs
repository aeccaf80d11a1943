//! Outside tools that tests use. `tests/run` installs them.

use std::{
    env,
    io::{self, Write},
    path::PathBuf,
    process::Command,
};

pub fn program(name: &str) -> Option<PathBuf> {
    required(name, on_path(name))
}

/// A file or folder from one of the npm packages that `tests/run` unpacks.
pub fn package(path: &str) -> Option<PathBuf> {
    let found = env::var_os("LABELWRIGHT_TEST_PACKAGES").map(|folder| PathBuf::from(folder).join(path));
    required(path, found.filter(|path| path.exists()))
}

/// The address of a PostgreSQL server on which tests may create databases.
pub fn postgres() -> Option<String> {
    required("PostgreSQL", env::var("LABELWRIGHT_TEST_POSTGRES").ok())
}

pub fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// A missing tool skips its test and is named, except in CI, where that would hide a gap.
pub fn required<T>(name: &str, found: Option<T>) -> Option<T> {
    if found.is_none() {
        assert!(env::var("CI").as_deref() != Ok("true"), "{name} is missing, and CI may skip nothing");
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        // Straight to the stream, as the test harness hides what a passing test prints.
        let _ = writeln!(io::stderr(), "SKIPPED for want of {name}: {test}");
    }
    found
}

pub fn sandbox() -> Option<()> {
    required("a working bubblewrap", has_sandbox().then_some(()))
}

pub fn has_sandbox() -> bool {
    let probe = Command::new("bwrap").args(["--unshare-all", "--unshare-user", "--ro-bind", "/", "/", "true"]).output();
    probe.is_ok_and(|probe| probe.status.success())
}

/// One of the workspace's binaries, with an empty environment apart from what finds programs and toolchains.
pub fn binary(name: &str) -> Command {
    let mut command = Command::new(binary_path(name));
    let inherited = ["PATH", "HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"];
    command.env_clear().envs(env::vars_os().filter(|(name, _)| inherited.iter().any(|known| name == known)));
    command
}

pub fn binary_path(name: &str) -> PathBuf {
    let this = env::current_exe().unwrap();
    let found = this.ancestors().skip(1).take(2).map(|folder| folder.join(name)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{name} is not built; run `cargo build --workspace`"))
}

pub fn signal(child: &std::process::Child, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap().success());
}
