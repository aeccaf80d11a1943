//! `try`, and the local project that other stories use through it.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use labelwright_testkit::{
    assert_has, assert_lacks,
    git::{Files, Repository},
    model::{Model, Reply, Role},
    sample, tools,
};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Project {
    pub folder: TempDir,
    pub repository: Repository,
    pub model: Model,
}

pub struct Tried {
    pub succeeded: bool,
    pub log: String,
    pub outcome: Value,
    pub patch: String,
}

impl Project {
    /// The sample with `files` on top.
    pub fn new(files: Files<'_>) -> Option<Self> {
        tools::sandbox()?;
        let folder = TempDir::new().unwrap();
        let repository = Repository::init(&folder.path().join("내 project"), "main", false);
        repository.commit(&[&sample::FILES[..], files].concat());
        Some(Self { folder, repository, model: sample::model() })
    }

    pub fn with_policy(policy: &str) -> Option<Self> {
        Self::new(&[(sample::POLICY_PATH, policy)])
    }

    pub fn command(&self) -> Command {
        let mut runner = tools::binary("labelwright-runner");
        runner
            .args(["try", "--out", "out", "--repo"])
            .arg(&self.repository.0)
            .current_dir(&self.folder)
            .envs(self.model.variables());
        runner
    }

    pub fn try_change(&self) -> Tried {
        self.run(self.command().args(["--task", "feature", sample::BODY]))
    }

    pub fn run(&self, command: &mut Command) -> Tried {
        let output = command.output().unwrap();
        let log = String::from_utf8_lossy(&output.stderr).into_owned();
        // Shown only if the test fails.
        eprintln!("{log}");
        let outcome = serde_json::from_str(&self.output("outcome.json").unwrap()).unwrap();
        Tried { succeeded: output.status.success(), log, outcome, patch: self.output("patch.diff").unwrap() }
    }

    pub fn output(&self, name: &str) -> Option<String> {
        fs::read(self.folder.path().join("out").join(name))
            .ok()
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }
}

#[test]
fn try_works_on_a_copy_of_head_and_touches_nothing() {
    let Some(project) = Project::new(&[]) else { return };
    let root = &project.repository.0;
    fs::write(root.join("test.sh"), "exit 1 # uncommitted").unwrap();
    fs::write(root.join(".env"), "UNTRACKED=1").unwrap();
    for hook in ["post-checkout", "reference-transaction"] {
        fs::create_dir_all(root.join(".git/hooks")).unwrap();
        fs::write(root.join(".git/hooks").join(hook), "#!/bin/sh\ntouch hooked").unwrap();
        fs::set_permissions(root.join(".git/hooks").join(hook), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let listing = || Command::new("find").arg(root).args(["-printf", "%p %s %T@\n"]).output().unwrap().stdout;
    let (before, scratch) = (listing(), TempDir::new().unwrap());

    let tried = project.run(project.command().env("TMPDIR", scratch.path()).args(["--task", "feature", sample::BODY]));
    assert!(tried.succeeded && listing() == before);
    assert_eq!(fs::read_dir(&scratch).unwrap().count(), 0);
    assert_has!(tried.log, "== plan", "== implement", "check test: passed", "== evaluate", "== ready", "git apply");
    assert_lacks!(project.model.requests()[0].text(), ".env");

    let mut written: Vec<_> =
        fs::read_dir(project.folder.path().join("out")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    written.sort();
    assert_eq!(written, ["outcome.json", "patch.diff", "plan.md", "review.md"]);
    for (field, value) in [
        ("result", json!("ready")),
        ("verdict", json!("PASS")),
        ("proof", json!("no_new_tests")),
        ("violations", json!([])),
    ] {
        assert_eq!(tried.outcome.get(field), Some(&value));
    }
    assert_eq!(
        (&tried.outcome["checks"][0]["status"], &tried.outcome["usage"]["models"]),
        (&json!("passed"), &json!({"first": 3}))
    );
    project.repository.git(&["apply", "../out/patch.diff"]);
    assert_eq!(fs::read_to_string(root.join("sum.sh")).unwrap().trim(), sample::FIXED);
}

#[test]
fn try_exits_0_only_for_ready_and_no_change_and_leaves_nothing_of_an_earlier_run() {
    let Some(project) = Project::new(&[]) else { return };
    let ends = |result: &str, succeeded: bool| {
        let tried = project.try_change();
        assert_eq!((&tried.outcome["result"], tried.succeeded), (&json!(result), succeeded));
        tried.patch
    };
    project.model.queue(Role::Evaluator, [Reply::Text(sample::review("NEEDS_CHANGES", "No."))]);
    ends("draft", false);
    project.model.queue(Role::Planner, [Reply::text("# No change\nIt works.")]);
    assert_eq!(ends("no_change", true), "");
    assert_eq!((project.output("plan.md"), project.output("review.md")), (None, None));
    project.model.always(Role::Generator, Reply::shell_and_finish("touch id.pem"));
    ends("refused", false);
    project.model.always(Role::Planner, Reply::text("No idea."));
    ends("failed", false);
}

#[test]
fn try_says_what_is_missing() {
    let Some(project) = Project::new(&[]) else { return };
    let reason = |command: &mut Command| project.run(command).outcome["reason"].to_string();
    assert_has!(reason(project.command().env_remove("GEMINI_API_KEY").arg("Fix it")), "GEMINI_API_KEY is not set");
    assert_has!(
        reason(project.command().env("GEMINI_API_KEY", "wrong-key").arg("Fix it")),
        "API key not valid",
        "Check the secret"
    );
    assert_has!(reason(project.command().arg(" \n")), "the request is empty");
    assert_has!(reason(project.command().args(["--policy", "missing.toml", "Fix it"])), "missing.toml", "No such file");
    fs::remove_dir_all(project.repository.0.join(".git")).unwrap();
    assert_has!(reason(project.command().arg("Fix it")), "not a git repository");
    project.repository.git(&["init"]);
    assert_has!(reason(project.command().arg("Fix it")), "no commit yet");
    assert_eq!(project.model.requests().len(), 0);
}

#[test]
fn with_no_checks_the_outcome_says_that_nothing_was_checked() {
    let Some(project) = Project::with_policy("") else { return };
    assert_has!(project.try_change().outcome["reason"], "nothing was checked");
}

#[test]
fn a_shallow_clone_with_a_submodule_and_crlf_files_gives_a_patch_of_only_the_edit() {
    let Some(mut project) = Project::new(&[
        (".gitattributes", "*.bat text eol=crlf\n*.bin filter=lfs\n"),
        ("a.bat", "one\r\ntwo\r\n"),
        ("b.bin", "pointer"),
    ]) else {
        return;
    };
    project.repository.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},vendor/lib", "1".repeat(40))]);
    project.repository.git(&["commit", "-m", "Add a submodule"]);
    project.repository.git(&["clone", "--depth=1", "--no-local", ".", "../shallow"]);
    project.repository.0.set_file_name("shallow");
    project.model.queue(
        Role::Generator,
        [Reply::call("edit_file", json!({"path": "a.bat", "old_text": "one\ntwo", "new_text": "one\n2"}))],
    );
    assert_eq!(project.try_change().outcome["violations"], json!([{"rule": "outside_plan", "path": "a.bat"}]));
    assert_eq!(project.repository.git(&["apply", "--numstat", "../out/patch.diff"]), "1\t1\ta.bat\n1\t1\tsum.sh");
}

#[test]
fn a_file_whose_line_ends_disagree_with_its_attributes_stays_out_of_the_patch() {
    let Some(project) = Project::new(&[(".github/run.bat", "one\r\n")]) else { return };
    fs::write(project.repository.0.join(".gitattributes"), "*.bat text eol=crlf\n").unwrap();
    project.repository.git(&["add", ".gitattributes"]);
    project.repository.git(&["commit", "-m", "Add attributes"]);
    let tried = project.try_change();
    assert!(tried.succeeded);
    assert_lacks!(tried.patch, "run.bat");
}

#[test]
fn try_overwrites_no_file_that_is_not_its_own() {
    let Some(project) = Project::new(&[]) else { return };
    fs::create_dir(project.folder.path().join("out")).unwrap();
    fs::write(project.folder.path().join("out/plan.md"), "Mine.").unwrap();
    let output = project.command().arg(sample::BODY).output().unwrap();
    assert_has!(String::from_utf8_lossy(&output.stderr), "plan.md is not from an earlier run");
    assert_eq!((output.status.success(), project.output("plan.md").unwrap().as_str()), (false, "Mine."));
}

#[test]
fn try_works_on_a_partial_and_sparse_clone() {
    let Some(mut project) = Project::new(&[("deep/file.txt", "text")]) else { return };
    project.repository.git(&["config", "uploadpack.allowFilter", "true"]);
    project.repository.git(&["clone", "--no-local", "--filter=blob:none", "--sparse", ".", "../partial"]);
    project.repository.0.set_file_name("partial");
    assert!(project.try_change().succeeded);
}
