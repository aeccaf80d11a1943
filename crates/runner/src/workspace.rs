//! A disposable copy of the tree for the sandbox to work in.
//!
//! The copy has a `.git` for the project's own tools, which the runner never reads: it tracks the files with its own
//! repository and index, and with commands that never descend into another repository.

use std::{
    cell::RefCell,
    collections::HashMap,
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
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
    /// Files that setup made.
    installed: Vec<Vec<u8>>,
    /// Those, and the files that git takes for changed as soon as they are checked out, as it does when their line
    /// ends disagree with `.gitattributes`. They stay out of the patch until an agent writes to them.
    untouched: RefCell<HashMap<Vec<u8>, Option<Stamp>>>,
}

/// A file's inode and the time of its last change, which no program can set.
type Stamp = (u64, i64, i64);

impl<'a> Workspace<'a> {
    pub fn new(git: &'a Git, start: &'a str) -> Result<Self> {
        let workspace = Self {
            git,
            folder: TempDir::with_prefix("labelwright-")?,
            start,
            installed: Vec::new(),
            untouched: RefCell::default(),
        };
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
        self.run(["read-tree", "--reset", "-u", tree]).bytes()?;
        let differing = self.changed("--diff-filter=d")?;
        let paths = entries(&differing).chain(self.installed.iter().map(Vec::as_slice));
        self.untouched.replace(paths.map(|path| (path.to_vec(), self.stamp(path))).collect());
        Ok(())
    }

    /// Leaves what setup added in place, out of the patch, and undoes what it changed.
    pub fn settle_after_setup(&mut self) -> Result<()> {
        self.installed = self.new_files()?;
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
        let update = |how: &[&str], paths: &[u8]| match paths.is_empty() {
            true => Ok(()),
            false => self.run(["update-index"]).args(how).args(["-z", "--stdin"]).input(paths)?.bytes().map(drop),
        };
        update(&["--force-remove"], &self.changed("--diff-filter=D")?)?;
        let (changed, new) = (self.changed("--diff-filter=d")?, self.new_files()?);
        let paths = entries(&changed).filter(|path| !self.is_untouched(path)).chain(new.iter().map(Vec::as_slice));
        let paths: Vec<u8> = paths.flat_map(|path| path.iter().copied().chain([0])).collect();
        update(&["--add", "--replace"], &paths).context("reading the changed files")?;
        self.run(["write-tree"]).line()
    }

    fn new_files(&self) -> Result<Vec<Vec<u8>>> {
        let listed = self.run(["ls-files", "-z", "--others", "--exclude-standard"]).bytes()?;
        // An entry that ends in a slash is another repository.
        let is_new = |path: &&[u8]| !path.ends_with(b"/") && !self.is_untouched(path);
        Ok(entries(&listed).filter(is_new).map(<[u8]>::to_vec).collect())
    }

    fn changed(&self, filter: &str) -> Result<Vec<u8>> {
        self.run(["diff-files", "-z", "--name-only", "--ignore-submodules=all", filter]).bytes()
    }

    fn is_untouched(&self, path: &[u8]) -> bool {
        self.untouched.borrow().get(path).is_some_and(|stamp| *stamp == self.stamp(path))
    }

    fn stamp(&self, path: &[u8]) -> Option<Stamp> {
        let file = self.tree().join(OsStr::from_bytes(path)).symlink_metadata().ok()?;
        Some((file.ino(), file.ctime(), file.ctime_nsec()))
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
