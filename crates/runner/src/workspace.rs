//! A disposable copy of the tree for the sandbox to work in.
//!
//! The copy has a `.git` for the project's own tools, which the runner never reads: it tracks the files with its own
//! repository and index, and with commands that never descend into another repository.

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::git::{self, Git, Run, entries};

pub struct Workspace<'a> {
    git: &'a Git,
    folder: TempDir,
    start: &'a str,
    /// Files that setup made, which belong to no patch.
    installed: HashSet<Vec<u8>>,
}

impl<'a> Workspace<'a> {
    pub fn new(git: &'a Git, start: &'a str) -> Result<Self> {
        let workspace = Self { git, folder: TempDir::with_prefix("labelwright-")?, start, installed: HashSet::new() };
        fs::create_dir(workspace.tree())?;
        fs::create_dir(workspace.home())?;
        workspace.check_out(start).context("copying the tree")?;

        git::command().args(["init", "--quiet", "--template="]).arg(workspace.tree()).bytes()?;
        let own = workspace.tree().join(".git");
        fs::write(own.join("objects/info/alternates"), git.objects().as_os_str().as_bytes())?;
        fs::write(own.join("shallow"), format!("{start}\n"))?;
        fs::write(own.join("HEAD"), format!("{start}\n"))?;
        fs::copy(workspace.index(), own.join("index"))?;
        Ok(workspace)
    }

    pub fn tree(&self) -> PathBuf {
        self.folder.path().join("tree")
    }

    /// Lasts as long as the tree, so that what setup downloads is there for the checks.
    pub fn home(&self) -> PathBuf {
        self.folder.path().join("home")
    }

    pub fn repository(&self) -> &'a Git {
        self.git
    }

    pub fn start(&self) -> &str {
        self.start
    }

    /// Makes the tracked files those of `tree`, whatever was done to them.
    pub fn check_out(&self, tree: &str) -> Result<()> {
        self.run(["read-tree", "--reset", "-u", tree]).bytes().map(drop)
    }

    /// Leaves what setup added in place, out of every later patch, and undoes what it changed.
    pub fn settle_after_setup(&mut self) -> Result<()> {
        self.installed = self.new_files()?.into_iter().collect();
        self.check_out(self.start)
    }

    /// Removes the files that appeared since the last snapshot or checkout, unless the project ignores them.
    pub fn remove_new_files(&self) -> Result<()> {
        // Git lists no path that leads through a link, so each of these is inside the tree.
        for path in self.new_files()? {
            fs::remove_file(self.tree().join(OsStr::from_bytes(&path)))?;
        }
        Ok(())
    }

    /// Stores the files as they are now, and returns the id of that tree.
    pub fn snapshot(&self) -> Result<String> {
        let changed = |filter| self.run(["diff-files", "-z", "--name-only", "--ignore-submodules=all", filter]).bytes();
        let update = |how: &[&str], paths: &[u8]| match paths.is_empty() {
            true => Ok(()),
            false => self.run(["update-index"]).args(how).args(["-z", "--stdin"]).input(paths)?.bytes().map(drop),
        };
        update(&["--force-remove"], &changed("--diff-filter=D")?)?;
        let mut paths = changed("--diff-filter=d")?;
        paths.extend(self.new_files()?.into_iter().flat_map(|path| path.into_iter().chain([0])));
        update(&["--add", "--replace"], &paths).context("reading the changed files")?;
        self.run(["write-tree"]).line()
    }

    fn new_files(&self) -> Result<Vec<Vec<u8>>> {
        let listed = self.run(["ls-files", "-z", "--others", "--exclude-standard"]).bytes()?;
        // An entry that ends in a slash is another repository.
        let is_new = |path: &&[u8]| !path.ends_with(b"/") && !self.installed.contains(*path);
        Ok(entries(&listed).filter(is_new).map(<[u8]>::to_vec).collect())
    }

    fn index(&self) -> PathBuf {
        self.folder.path().join("index")
    }

    fn run<const N: usize>(&self, arguments: [&str; N]) -> Command {
        let mut git = self.git.run(arguments);
        git.env("GIT_WORK_TREE", self.tree()).env("GIT_INDEX_FILE", self.index()).current_dir(self.tree());
        git
    }
}

impl Drop for Workspace<'_> {
    fn drop(&mut self) {
        // Go, for one, leaves folders that nobody may delete from.
        if fs::remove_dir_all(&self.folder).is_err() {
            let _ = Command::new("chmod").args([Path::new("-R"), Path::new("u+rwX"), self.folder.path()]).output();
        }
    }
}
