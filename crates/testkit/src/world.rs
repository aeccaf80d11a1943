//! The real server between the fake GitHub and the scripted model: the stage for a story.

use std::collections::BTreeSet;

use crate::{
    actions::Execution,
    conformance::Description,
    git::Files,
    github::{Comment, Delivery, GitHub, Issue, MAINTAINER},
    model::{self, Model},
    sample,
    server::Server,
    tools, workflow,
};

pub struct World {
    pub github: GitHub,
    pub model: Model,
    pub server: Server,
}

impl World {
    /// For stories in which no job runs.
    pub fn start() -> Self {
        Self::configured("")
    }

    pub fn configured(server_config: &str) -> Self {
        let mut world = Self::unstarted("main", &[], server_config);
        world.server.start();
        world
    }

    /// The sample project with `files` on top. There is none where jobs cannot run.
    pub fn with_runner(files: Files<'_>) -> Option<Self> {
        tools::sandbox()?;
        let mut world = Self::unstarted("main", files, "");
        world.server.start();
        Some(world)
    }

    /// The server acts with the maintainer's own token.
    pub fn unstarted(default_branch: &str, files: Files<'_>, server_config: &str) -> Self {
        let github = GitHub::start(
            default_branch,
            &[&sample::FILES[..], &[(workflow::PATH, workflow::SHIPPED)], files].concat(),
        );
        let token = github.state().issue_server_token(MAINTAINER);
        Self { server: Server::new(&github.url, token, server_config), github, model: sample::model() }
    }

    /// The maintainer reports the sample's bug.
    pub fn open_issue(&self) -> u64 {
        self.github.state().open_issue(MAINTAINER, sample::TITLE, sample::BODY)
    }

    /// The delivery for the maintainer's `ai:ready`, not delivered yet.
    pub fn ready(&self, issue: u64) -> Delivery {
        self.github.state().label(issue, "ai:ready", MAINTAINER)
    }

    #[track_caller]
    pub fn deliver(&self, delivery: &Delivery) {
        let status = self.server.deliver(delivery);
        assert!((200..300).contains(&status), "the server answered {status}");
        self.server.settle();
    }

    /// Labels the issue anew, and returns the run that the server starts for it.
    #[track_caller]
    pub fn request(&self, issue: u64) -> Execution {
        if self.issue(issue).labels.iter().any(|label| label == "ai:ready") {
            self.github.state().unlabel(issue, "ai:ready", MAINTAINER);
        }
        self.run_started_by(|| self.deliver(&self.ready(issue)))
    }

    /// Someone comments on the conversation tab, and the server hears of it. Returns the comment's id.
    #[track_caller]
    pub fn say(&self, number: u64, by: &str, body: &str) -> u64 {
        let comment = self.github.state().add_comment(number, Some(by), body);
        self.announce(&comment)
    }

    #[track_caller]
    pub fn announce(&self, comment: &Comment) -> u64 {
        let delivery = self.github.state().commented(comment);
        self.deliver(&delivery);
        comment.id
    }

    /// The maintainer gives a command, and the server starts a run for it.
    #[track_caller]
    pub fn command(&self, number: u64, body: &str) -> Execution {
        self.run_started_by(|| _ = self.say(number, MAINTAINER, body))
    }

    /// The one run that the server starts during `act`.
    #[track_caller]
    pub fn run_started_by(&self, act: impl FnOnce()) -> Execution {
        let before = self.runs().len();
        act();
        assert_eq!(self.runs().len(), before + 1, "runs started");
        self.execution(self.runs()[before])
    }

    /// A maintainer's own pull request from a new branch with `files`.
    pub fn persons_pull(&self, branch: &str, files: Files<'_>) -> u64 {
        self.github.repository.push(branch, files);
        self.github.state().open_pull(MAINTAINER, branch, "main", "My change", "My text.")
    }

    pub fn execution(&self, run: u64) -> Execution {
        Execution::new(&self.github, run, self.model.variables())
    }

    /// Runs the remaining jobs, and tells the server.
    #[track_caller]
    pub fn finish(&self, mut execution: Execution) -> Execution {
        self.deliver(&execution.work().publish());
        execution
    }

    /// From the label to the end of its run.
    #[track_caller]
    pub fn run(&self, issue: u64) -> Execution {
        self.finish(self.request(issue))
    }

    pub fn runs(&self) -> Vec<u64> {
        self.github.state().runs.iter().filter(|run| run.ci.is_none()).map(|run| run.id).collect()
    }

    pub fn issue(&self, number: u64) -> Issue {
        self.github.state().issue(number).clone()
    }

    pub fn comments(&self, issue: u64) -> Vec<String> {
        self.github.state().comments_on(issue)
    }

    /// The issue's latest status comment.
    #[track_caller]
    pub fn status(&self, issue: u64) -> String {
        self.comments(issue)
            .into_iter()
            .rfind(|body| body.starts_with("<!-- labelwright:status"))
            .expect("a status comment")
    }

    /// The only pull request.
    #[track_caller]
    pub fn pull(&self) -> Issue {
        let pulls = self.github.state().pulls();
        assert_eq!(pulls.len(), 1, "pull requests");
        pulls[0].clone()
    }

    pub fn writes(&self) -> Vec<String> {
        self.github.state().writes()
    }
}

impl Model {
    /// What a runner needs in order to reach this model, as a chain of two.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        vec![
            ("GEMINI_API_KEY", model::KEY.into()),
            ("GOOGLE_GEMINI_BASE_URL", self.url.clone()),
            ("GEMINI_MODELS", "first, second".into()),
        ]
    }
}

/// Every story ends by holding its traffic against GitHub's description, and by checking that its faults struck.
impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let github = self.github.state();
        assert!(github.faults.is_empty(), "these faults never struck: {:?}", github.faults);
        if let Some(description) = Description::load() {
            let calls = github.traffic.iter().flat_map(|exchange| description.exchange_problems(exchange));
            let problems: BTreeSet<_> = calls
                .chain(github.deliveries.iter().flat_map(|delivery| description.delivery_problems(delivery)))
                .collect();
            assert!(problems.is_empty(), "{problems:#?}");
        }
    }
}
