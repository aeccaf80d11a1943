//! Runs the workflow's jobs with the real runner, without `act`: each job in a fresh folder, with a token that has
//! the permissions which the workflow gives it, and with only an artifact passing between them.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, File},
    path::Path,
    process::Child,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    github::{ACTIONS_BOT, Delivery, GitHub, REPOSITORY},
    report, tools,
    workflow::{self, Workflow},
};

pub struct Execution {
    github: GitHub,
    pub run: u64,
    workflow: Workflow,
    /// The model's key and address. A job gets those that the workflow passes to it.
    pub model_variables: Vec<(&'static str, String)>,
    /// Prepended to each job's `PATH`.
    pub programs: Option<std::path::PathBuf>,
    /// Whether the jobs print to this process's terminal instead of to [`Self::log`].
    pub echo: bool,
    pub log: String,
    finished: HashMap<&'static str, Finished>,
}

struct Finished {
    succeeded: bool,
    proceed: bool,
    artifact: u64,
}

pub struct Started {
    name: &'static str,
    folder: TempDir,
    pub child: Child,
}

impl Started {
    /// Whether the agent has made this file in its copy of the tree.
    pub fn has_written(&self, file: &str) -> bool {
        fs::read_dir(self.folder.path().join("tmp"))
            .unwrap()
            .flatten()
            .any(|entry| entry.path().join("tree").join(file).exists())
    }
}

const WORK: [&str; 3] = ["plan", "implement", "evaluate"];

impl Execution {
    pub fn new(github: &GitHub, run: u64, model_variables: Vec<(&'static str, String)>) -> Self {
        let commit = github.state().run(run).head_sha.clone();
        let workflow = Workflow::parse(&github.repository.file(&commit, workflow::PATH).unwrap());
        let github = github.clone();
        Self {
            github,
            run,
            workflow,
            model_variables,
            programs: None,
            echo: false,
            log: String::new(),
            finished: HashMap::new(),
        }
    }

    /// Runs the jobs before `publish` that have not succeeded yet, as far as the workflow would.
    pub fn work(&mut self) -> &mut Self {
        for name in WORK {
            if !self.finished.get(name).is_some_and(|job| job.succeeded) {
                self.job(name);
            }
            if !(self.finished[name].succeeded && self.finished[name].proceed) {
                break;
            }
        }
        self
    }

    /// Runs `publish`, and completes the run.
    pub fn publish(&mut self) -> Delivery {
        self.job("publish");
        let succeeded = self.finished.values().all(|job| job.succeeded);
        self.github.state().complete_run(self.run, if succeeded { "success" } else { "failure" })
    }

    pub fn job(&mut self, name: &'static str) -> &mut Self {
        let started = self.start(name);
        self.wait(started)
    }

    pub fn start(&mut self, name: &'static str) -> Started {
        let folder = TempDir::new().unwrap();
        let path = |name| folder.path().join(name);
        let inputs = self.github.state().run(self.run).inputs.clone();
        fs::write(path("event.json"), json!({"inputs": inputs}).to_string()).unwrap();
        ["labelwright", "tmp"].into_iter().for_each(|name| fs::create_dir(path(name)).unwrap());
        if let Some(previous) =
            WORK.iter().take_while(|job| **job != name).filter_map(|job| self.finished.get(job)).last()
        {
            let files = self
                .github
                .state()
                .artifacts
                .iter()
                .find(|artifact| artifact.id == previous.artifact)
                .unwrap()
                .files
                .clone();
            files.iter().for_each(|(name, content)| fs::write(path("labelwright").join(name), content).unwrap());
        }

        let mut runner = tools::binary("labelwright-runner");
        runner.args([name, "--dir", "labelwright"]).current_dir(&folder).env("TMPDIR", path("tmp"));
        runner.env("GITHUB_TOKEN", self.github.state().issue_token(ACTIONS_BOT, self.workflow.permissions(name)));
        runner.env("GITHUB_REPOSITORY", REPOSITORY).env("GITHUB_RUN_ID", self.run.to_string());
        runner.env("GITHUB_API_URL", &self.github.url).env("GITHUB_SERVER_URL", &self.github.url);
        runner
            .env("GITHUB_EVENT_PATH", path("event.json"))
            .env("GITHUB_OUTPUT", path("output"))
            .env("GITHUB_WORKSPACE", folder.path());
        runner.envs(
            self.model_variables.iter().filter(|(variable, _)| self.workflow.job_mentions(name, variable)).cloned(),
        );
        if let Some(programs) = &self.programs {
            runner.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        }
        if !self.echo {
            let log = File::create(path("log")).unwrap();
            runner.stdout(log.try_clone().unwrap()).stderr(log);
        }
        Started { name, child: runner.spawn().unwrap(), folder }
    }

    pub fn wait(&mut self, Started { name, folder, mut child }: Started) -> &mut Self {
        let succeeded = child.wait().unwrap().success();
        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap_or_default();
        self.log += &read("log");
        let file = |path: &Path| (path.file_name().unwrap().to_str().unwrap().to_owned(), fs::read(path).unwrap());
        let files = fs::read_dir(folder.path().join("labelwright")).unwrap().map(|entry| file(&entry.unwrap().path()));
        let files: BTreeMap<_, _> = files.collect();

        let mut github = self.github.state();
        let attempt = github.run(self.run).attempt;
        if name == "publish" {
            let outcome = files.clone().into_iter().filter(|(file, _)| file == "outcome.json").collect();
            github.upload_artifact(self.run, &format!("labelwright-outcome-{attempt}"), outcome);
        }
        let artifact = github.upload_artifact(
            self.run,
            &format!("labelwright-{}-{attempt}", name.replace("publish", "work")),
            files,
        );
        drop(github);
        self.finished.insert(name, Finished { succeeded, proceed: read("output").contains("proceed=true"), artifact });
        self
    }

    /// A file in the artifact of a job's latest attempt.
    pub fn file(&self, job: &str, name: &str) -> String {
        let github = self.github.state();
        let artifact = github.artifacts.iter().find(|artifact| artifact.id == self.finished[job].artifact).unwrap();
        String::from_utf8_lossy(&artifact.files[name]).into_owned()
    }

    /// Changes a file in a job's artifact, as a compromised job could.
    pub fn doctor(&self, job: &str, name: &str, content: String) {
        let mut github = self.github.state();
        let artifact = github.artifacts.iter_mut().find(|artifact| artifact.id == self.finished[job].artifact).unwrap();
        artifact.files.insert(name.to_owned(), content.into());
    }

    pub fn outcome(&self) -> Value {
        serde_json::from_str(&self.file("publish", "outcome.json")).unwrap()
    }

    pub fn is_green(&self) -> bool {
        self.github.state().run(self.run).conclusion.as_deref() == Some("success")
    }
}

impl Drop for Execution {
    fn drop(&mut self) {
        if std::thread::panicking() {
            report(&format!("the log of run {}:\n{}", self.run, self.log));
        }
    }
}
