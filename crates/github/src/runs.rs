//! Reading workflow runs, their artifacts and their logs.

use std::{
    collections::BTreeMap,
    io::{Cursor, Read},
};

use jiff::Timestamp;
use labelwright_core::{
    ci::{self, Ci, Failure, Reducer},
    entities::Run,
    names,
};
use serde::Deserialize;

use crate::{Error, GitHub, reads::query};

const MAX_ARTIFACT_BYTES: usize = 16 << 20;
/// A log is read this far, and never held in memory.
const MAX_LOG_BYTES: usize = 512 << 20;
/// The jobs of a matrix mostly fail alike.
const MAX_FAILED_JOBS: usize = 3;

/// An artifact's files, by name.
pub type Files = BTreeMap<String, Vec<u8>>;

impl GitHub {
    /// A filtered list of runs stops here, however many more there are.
    pub const MAX_LISTED_RUNS: usize = 1_000;

    pub async fn run(&self, repository: &str, run: u64) -> Result<Run, Error> {
        self.0.get(repository, &format!("/actions/runs/{run}")).await
    }

    /// Our workflow's runs from the Unix second `since` on. A new run can be missing for some seconds.
    pub async fn runs_since(&self, repository: &str, since: i64) -> Result<Vec<Run>, Error> {
        let created = format!(">={}", Timestamp::from_second(since).unwrap_or_default());
        let query = query(&[("event", "workflow_dispatch"), ("created", &created)]);
        self.runs(repository, &format!("/actions/workflows/{}/runs?{query}", names::WORKFLOW)).await
    }

    /// The latest run of each workflow for one commit.
    pub async fn runs_of_commit(&self, repository: &str, commit: &str) -> Result<Vec<Run>, Error> {
        self.runs(repository, &format!("/actions/runs?{}", query(&[("head_sha", commit)]))).await.map(ci::latest)
    }

    /// Nothing if the artifact is missing, expired, too large or damaged, since no retry would mend that.
    pub async fn artifact(&self, repository: &str, run: u64, name: &str) -> Result<Option<Files>, Error> {
        #[derive(Deserialize)]
        struct Page {
            artifacts: Vec<Artifact>,
        }
        #[derive(Deserialize)]
        struct Artifact {
            id: u64,
            name: String,
            expired: bool,
        }
        let page: Page =
            self.0.get(repository, &format!("/actions/runs/{run}/artifacts?{}", query(&[("name", name)]))).await?;
        let Some(artifact) = page.artifacts.iter().find(|artifact| artifact.name == name && !artifact.expired) else {
            return Ok(None);
        };
        let (mut zip, path) = (Vec::new(), format!("/actions/artifacts/{}/zip", artifact.id));
        let is_whole =
            self.0.download(repository, &path, MAX_ARTIFACT_BYTES, |piece| zip.extend_from_slice(piece)).await;
        Ok(Error::unless_gone(is_whole)?.filter(|is_whole| *is_whole).and_then(|_| unpack(zip)))
    }

    /// The first failed jobs of `runs`, each with its log reduced.
    pub async fn ci_failures(&self, repository: &str, runs: &[Run]) -> Result<Vec<Failure>, Error> {
        #[derive(Deserialize)]
        struct Page {
            jobs: Vec<Job>,
        }
        #[derive(Deserialize)]
        struct Job {
            id: u64,
            html_url: Option<String>,
            #[serde(flatten)]
            whole: Step,
            #[serde(default)]
            steps: Vec<Step>,
        }
        #[derive(Deserialize)]
        struct Step {
            name: String,
            conclusion: Option<String>,
        }
        let failed = |step: &Step| matches!(step.conclusion.as_deref(), Some("failure" | "timed_out"));
        let mut failures = Vec::new();
        for run in runs.iter().filter(|run| Ci::of_run(run) == Ci::Failed).take(MAX_FAILED_JOBS) {
            let pages = self.0.pages::<Page>(repository, &format!("/actions/runs/{}/jobs", run.id)).await?;
            for job in pages
                .into_iter()
                .flat_map(|page| page.jobs)
                .filter(|job| failed(&job.whole))
                .take(MAX_FAILED_JOBS - failures.len())
            {
                let (mut reducer, path) = (Reducer::default(), format!("/actions/jobs/{}/logs", job.id));
                let read = self.0.download(repository, &path, MAX_LOG_BYTES, |piece| reducer.feed(piece)).await;
                let unread = |is_whole| if is_whole { "" } else { "\n[the log goes on, and was not read further]" };
                failures.push(Failure {
                    job: job.whole.name,
                    step: job.steps.into_iter().find(failed).map(|step| step.name),
                    url: job.html_url.unwrap_or_else(|| run.html_url.clone()),
                    log: Error::unless_gone(read)?.map(|is_whole| reducer.finish() + unread(is_whole)),
                });
            }
        }
        Ok(failures)
    }

    async fn runs(&self, repository: &str, path: &str) -> Result<Vec<Run>, Error> {
        #[derive(Deserialize)]
        struct Page {
            workflow_runs: Vec<Run>,
        }
        Ok(self.0.pages::<Page>(repository, path).await?.into_iter().flat_map(|page| page.workflow_runs).collect())
    }
}

fn unpack(zip: Vec<u8>) -> Option<Files> {
    let (mut archive, mut room) = (zip::ZipArchive::new(Cursor::new(zip)).ok()?, MAX_ARTIFACT_BYTES);
    let count = archive.len();
    let read = |index| {
        let (file, mut content) = (archive.by_index(index).ok()?, Vec::new());
        let name = String::from_utf8_lossy(file.name_raw()).into_owned();
        room = room.checked_sub(file.take(room as u64 + 1).read_to_end(&mut content).ok()?)?;
        Some((name, content))
    };
    (0..count).map(read).collect()
}
