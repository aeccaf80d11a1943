//! The runner's own bare repository. It reads no configuration but ours, so no hook or filter can ever run.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{Seek, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::{ExposeSecret, SecretString};
use tempfile::TempDir;

use crate::environment;

/// GitHub's own identity for what a workflow commits.
const AUTHOR: (&str, &str) = ("github-actions[bot]", "41898282+github-actions[bot]@users.noreply.github.com");

/// What tools leave behind, kept out of patches in projects that do not ignore it themselves.
const ALWAYS_IGNORED: &str = "__pycache__/\n*.pyc\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n.venv/\nnode_modules/\n";

/// `try` has none.
#[derive(Default)]
pub struct Remote {
    pub url: String,
    pub token: SecretString,
}

pub struct Git {
    folder: TempDir,
    remote: Remote,
}

pub fn command() -> Command {
    let mut git = Command::new("git");
    git.env_clear().envs(environment::variables("PATH TMPDIR")).envs(environment::network_settings());
    git.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ATTR_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0")]);
    git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.quotePath=false", "-c", "maintenance.auto=false"]);
    git.stdin(Stdio::null());
    git
}

pub trait Run {
    fn input(&mut self, bytes: &[u8]) -> Result<&mut Self>;
    fn bytes(&mut self) -> Result<Vec<u8>>;

    fn line(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end().to_owned())
    }
}

impl Run for Command {
    fn input(&mut self, bytes: &[u8]) -> Result<&mut Self> {
        let mut file = tempfile::tempfile()?;
        file.write_all(bytes)?;
        file.rewind()?;
        Ok(self.stdin(file))
    }

    fn bytes(&mut self) -> Result<Vec<u8>> {
        let output = self.output().context("running git")?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(output.stdout)
    }
}

/// The entries of a list that git printed with `-z`.
pub fn entries(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|byte| *byte == 0).filter(|entry| !entry.is_empty())
}

impl Git {
    pub fn new(remote: Remote) -> Result<Self> {
        let git = Self { folder: TempDir::with_prefix("labelwright-")?, remote };
        git.run(["init", "--quiet", "--bare", "--template="]).bytes()?;
        fs::create_dir(git.path().join("info"))?;
        fs::write(git.path().join("info/exclude"), ALWAYS_IGNORED)?;
        Ok(git)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn objects(&self) -> PathBuf {
        self.path().join("objects")
    }

    pub fn run(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut git = command();
        git.env("GIT_DIR", self.path()).current_dir(self.path()).args(arguments);
        git
    }

    /// The token travels in the environment of this one process, and is never stored.
    pub fn with_remote(&self, action: &[&str]) -> Command {
        let mut git = self.run(action);
        git.arg("--")
            .arg(&self.remote.url)
            .envs([("GIT_HTTP_LOW_SPEED_LIMIT", "1"), ("GIT_HTTP_LOW_SPEED_TIME", "120")]);
        let login = BASE64_STANDARD.encode(format!("x-access-token:{}", self.remote.token.expose_secret()));
        git.envs([("GIT_CONFIG_COUNT", "1"), ("GIT_CONFIG_KEY_0", "http.extraHeader")]);
        git.env("GIT_CONFIG_VALUE_0", format!("Authorization: Basic {login}"));
        git
    }

    pub fn remote_branch(&self, branch: &str) -> Result<Option<String>> {
        let name = format!("refs/heads/{branch}");
        let listed = self.with_remote(&["ls-remote"]).arg(&name).line().context("listing branches")?;
        let mut refs = listed.lines().filter_map(|line| line.split_once('\t'));
        Ok(refs.find(|(_, listed)| *listed == name).map(|(commit, _)| commit.to_owned()))
    }

    /// Fetches those of `commits` that are not here yet, without their history.
    pub fn fetch(&self, commits: &[&str]) -> Result<()> {
        let mut missing = Vec::new();
        for commit in commits {
            ensure!(
                commit.len() >= 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit()),
                "{commit:?} is not a commit id"
            );
            if !missing.contains(commit) && self.run(["cat-file", "-e", commit]).bytes().is_err() {
                missing.push(*commit);
            }
        }
        if !missing.is_empty() {
            // Kept as a pack, since unpacking a small repository takes longer than fetching it.
            let mut fetch = self.with_remote(&["fetch", "--quiet", "--depth=1", "--no-tags", "--keep"]);
            fetch.args(missing).bytes().context("fetching the repository")?;
        }
        Ok(())
    }

    /// Copies one commit out of a local repository. `source` is the user's git, which may have to fetch missing files.
    pub fn copy(&self, source: &mut Command, commit: &str) -> Result<()> {
        let mut pack = tempfile::tempfile()?;
        source.args(["pack-objects", "--quiet", "--revs", "--window=0", "--stdout"]).stdout(pack.try_clone()?);
        source.input(format!("--shallow {commit}\n{commit}\n").as_bytes())?.bytes()?;
        pack.rewind()?;
        self.run(["index-pack", "--stdin"]).stdin(pack).bytes()?;
        Ok(fs::write(self.path().join("shallow"), format!("{commit}\n"))?)
    }

    /// A file's content, or nothing if `tree` has no file at `path`.
    pub fn file(&self, tree: &str, path: &str) -> Result<Option<Vec<u8>>> {
        if path.contains('\n') || path.starts_with('.') && path.split('/').any(|part| matches!(part, "." | "..")) {
            return Ok(None);
        }
        let answer =
            self.run(["cat-file", "--batch=%(objecttype)"]).input(format!("{tree}:{path}\n").as_bytes())?.bytes()?;
        Ok(answer.strip_prefix(b"blob\n").and_then(|content| content.strip_suffix(b"\n")).map(<[u8]>::to_vec))
    }

    pub fn files(&self, tree: &str) -> Result<Vec<String>> {
        paths(self.run(["ls-tree", "-r", "-z", "--name-only", tree]))
    }

    pub fn changed_paths(&self, from: &str, to: &str) -> Result<Vec<String>> {
        paths(self.run(["diff-tree", "-r", "-z", "--name-only", "--no-renames", from, to]))
    }

    /// A diff for people and models to read, without plans and reviews.
    pub fn readable_diff(&self, from: &str, to: &str) -> Result<String> {
        self.run(["diff-tree", "-p", "--find-renames", from, to, "--", ":(exclude).harness"]).line()
    }

    /// A diff that [`Self::apply`] turns back into exactly `to`.
    pub fn write_patch(&self, from: &str, to: &str, file: File) -> Result<()> {
        self.run(["diff-tree", "-p", "--binary", "--no-renames", from, to]).stdout(file).bytes().map(drop)
    }

    /// The tree that `patch` makes of `start`. No file is checked out.
    pub fn apply(&self, start: &str, patch: &Path) -> Result<String> {
        let mut apply = self.run(["apply", "--cached", "--allow-empty", "--whitespace=nowarn"]);
        apply.stdin(File::open(patch).with_context(|| format!("opening {}", patch.display()))?);
        self.edit_tree(start, &mut apply).context("applying the patch")
    }

    /// `tree` with each path set to its content, or removed.
    pub fn with_files(&self, tree: &str, files: &[(String, Option<Vec<u8>>)]) -> Result<String> {
        let mut changes = String::new();
        for (path, content) in files {
            changes += &match content {
                Some(content) => {
                    format!("100644 {}\t{path}\0", self.run(["hash-object", "-w", "--stdin"]).input(content)?.line()?)
                }
                None => format!("0 {:040}\t{path}\0", 0),
            };
        }
        self.edit_tree(tree, self.run(["update-index", "-z", "--index-info"]).input(changes.as_bytes())?)
    }

    /// `tree` with each of `paths` as `other` has it, or lacks it.
    pub fn with_files_of(&self, tree: &str, other: &str, paths: &[String]) -> Result<String> {
        if paths.is_empty() {
            return self.tree_of(tree);
        }
        let mut changes: Vec<u8> =
            paths.iter().flat_map(|path| format!("0 {:040}\t{path}\0", 0).into_bytes()).collect();
        changes.extend(self.run(["--literal-pathspecs", "ls-tree", "-r", "-z", other, "--"]).args(paths).bytes()?);
        self.edit_tree(tree, self.run(["update-index", "-z", "--index-info"]).input(&changes)?)
    }

    /// The tree with the changes from `common` to both `one` and `other`, or the paths in which they conflict.
    pub fn merge(&self, common: &str, one: &str, other: &str) -> Result<Result<String, Vec<String>>> {
        // No history is fetched, so the three trees are given one.
        let parent = self.commit(&self.tree_of(common)?, &[], "common")?;
        let side = |tree| self.commit(&self.tree_of(tree)?, &[&parent], "side");
        let merged = self
            .run(["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", &side(one)?, &side(other)?])
            .output()?;
        let mut lines = entries(&merged.stdout).map(|entry| String::from_utf8_lossy(entry).into_owned());
        match (merged.status.code(), lines.next()) {
            (Some(0), Some(tree)) => Ok(Ok(tree)),
            (Some(1), Some(_)) => Ok(Err(lines.collect())),
            _ => bail!("merging: {}", String::from_utf8_lossy(&merged.stderr).trim()),
        }
    }

    /// Read from the commit itself, since no history is fetched.
    pub fn first_parent(&self, commit: &str) -> Result<Option<String>> {
        Ok(self
            .run(["cat-file", "commit", commit])
            .line()?
            .lines()
            .nth(1)
            .and_then(|line| line.strip_prefix("parent "))
            .map(str::to_owned))
    }

    pub fn tree_of(&self, commit: &str) -> Result<String> {
        self.run(["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).line()
    }

    pub fn commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let mut commit = self.run(["commit-tree", tree]);
        commit.args(parents.iter().flat_map(|parent| ["-p", parent]));
        for who in ["AUTHOR", "COMMITTER"] {
            commit.env(format!("GIT_{who}_NAME"), AUTHOR.0).env(format!("GIT_{who}_EMAIL"), AUTHOR.1);
        }
        commit.input(message.as_bytes())?.line()
    }

    fn edit_tree(&self, tree: &str, edit_index: &mut Command) -> Result<String> {
        self.run(["read-tree", tree]).bytes()?;
        edit_index.bytes()?;
        self.run(["write-tree"]).line()
    }
}

fn paths(mut list: Command) -> Result<Vec<String>> {
    Ok(entries(&list.bytes()?).map(|path| String::from_utf8_lossy(path).into_owned()).collect())
}
