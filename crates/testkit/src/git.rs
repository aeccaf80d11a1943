//! Real git repositories.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

pub type Files<'a> = &'a [(&'a str, &'a str)];

#[derive(Clone)]
pub struct Repository(pub PathBuf);

impl Repository {
    pub fn init(path: &Path, branch: &str, bare: bool) -> Self {
        fs::create_dir_all(path).unwrap();
        let repository = Self(path.to_owned());
        repository.git(&["init", if bare { "--bare" } else { "--no-bare" }, "--initial-branch", branch]);
        repository
    }

    pub fn command(&self) -> Command {
        let mut git = Command::new("git");
        git.env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .current_dir(&self.0);
        git.args([
            "-c",
            "user.name=maintainer",
            "-c",
            "user.email=maintainer@example.com",
            "-c",
            "core.quotePath=false",
        ]);
        git
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        self.try_git(arguments).unwrap_or_else(|error| panic!("git {arguments:?}: {error}"))
    }

    pub fn try_git(&self, arguments: &[&str]) -> Result<String, String> {
        let output = self.command().args(arguments).output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).trim_end().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    pub fn head(&self, branch: &str) -> Option<String> {
        self.try_git(&["rev-parse", "--verify", &format!("refs/heads/{branch}")]).ok()
    }

    pub fn file(&self, revision: &str, path: &str) -> Option<String> {
        self.try_git(&["show", &format!("{revision}:{path}")]).ok()
    }

    /// What a pull request from `head` into `base` changes.
    pub fn changed_files(&self, base: &str, head: &str) -> Vec<String> {
        self.git(&["diff", "--name-only", "--no-renames", &format!("{base}...{head}")])
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// Writes and commits files in a repository that has a working tree.
    pub fn commit(&self, files: Files<'_>) {
        for (path, content) in files {
            let path = self.0.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        self.git(&["add", "--all", "--force"]);
        self.git(&["commit", "--allow-empty", "--message", "A person's commit"]);
    }

    /// Pushes a person's commit to `branch` of this bare repository. A new branch starts at the default one.
    pub fn push(&self, branch: &str, files: Files<'_>) -> String {
        let folder = TempDir::new().unwrap();
        let clone = Self(folder.path().to_owned());
        clone.git(&["clone", "--", self.0.to_str().unwrap(), "."]);
        if let Some(head) = self.head(branch) {
            clone.git(&["checkout", &head]);
        }
        clone.commit(files);
        clone.git(&["push", "origin", &format!("HEAD:refs/heads/{branch}")]);
        self.head(branch).unwrap()
    }
}
