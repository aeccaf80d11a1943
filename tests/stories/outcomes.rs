//! Each way in which a run can end, as a maintainer sees it.

use labelwright_testkit::{
    assert_has, assert_lacks, eventually,
    github::MAINTAINER,
    model::{Reply, Role},
    sample, tools,
    world::World,
};
use serde_json::{Value, json};

fn status_of_head(world: &World) -> Value {
    let (commit, status) = world.github.state().statuses.last().unwrap().clone();
    assert_eq!(Some(commit), world.github.repository.head(&world.pull().pull.unwrap().head));
    status["state"].clone()
}

#[test]
fn a_label_becomes_a_pull_request_in_three_model_requests() {
    let Some(world) = World::with_runner(&[]) else { return };
    let issue = world.open_issue();
    let execution = world.run(issue);
    assert!(execution.is_green());

    let (pull, repository) = (world.pull(), &world.github.repository);
    let branches = pull.pull.clone().unwrap();
    assert_eq!((branches.head.as_str(), branches.base.as_str(), branches.draft), ("ai/issue-1", "main", false));
    assert_eq!(
        repository.changed_files("main", "ai/issue-1"),
        [".harness/1/plan.md", ".harness/1/review.md", "sum.sh"]
    );
    assert_eq!(repository.file("ai/issue-1", "sum.sh").unwrap(), sample::FIXED);
    assert_eq!(repository.file("ai/issue-1", ".harness/1/plan.md").unwrap(), sample::PLAN.trim_end());
    assert_has!(
        pull.body.unwrap(),
        "Closes #1.",
        "**Verdict: PASS.**",
        "| `test` | passed |",
        "3 to `first`",
        "It adds now."
    );
    assert_has!(world.comments(pull.number)[0], sample::review("PASS", "None.").trim_end());
    assert_eq!(status_of_head(&world), "success");

    assert_eq!(world.comments(issue).len(), 1);
    assert_has!(world.status(issue), "Ready for your review", "/pull/2)", format!("/actions/runs/{})", execution.run));
    let evaluator = world.model.requests_of(Role::Evaluator)[0].text();
    assert_has!(evaluator, sample::BODY, sample::PLAN, format!("+{}", sample::FIXED), "`test`: passed");
}

#[test]
fn needs_changes_is_a_green_draft_and_blocked_a_red_one() {
    for (verdict, is_green) in [("NEEDS_CHANGES", true), ("BLOCKED", false)] {
        let Some(world) = World::with_runner(&[]) else { return };
        world.model.always(Role::Evaluator, Reply::Text(sample::review(verdict, "It overflows.")));
        let execution = world.run(world.open_issue());
        assert_eq!((execution.is_green(), &execution.outcome()["verdict"]), (is_green, &json!(verdict)));
        assert!(world.pull().pull.unwrap().draft);
        assert_has!(world.comments(2)[0], verdict, "It overflows.");
        assert_eq!(status_of_head(&world), "failure");
        assert_has!(world.status(1), "Draft", "/pull/2)");
    }
}

#[test]
fn invariant_11_fail_closed() {
    let Some(world) = World::with_runner(&[]) else { return };
    let issue = world.open_issue();
    world.model.queue(Role::Evaluator, [Reply::text("Looks great, PASS!"), Reply::text("## Verdict\nPASS, probably")]);
    let outcome = world.run(issue).outcome();
    assert_eq!(
        (&outcome["result"], &outcome["verdict"], status_of_head(&world)),
        (&json!("draft"), &Value::Null, json!("error"))
    );
    assert_has!(world.comments(2)[0], "could not be reviewed");

    world.model.always(Role::Generator, Reply::shell_and_finish("echo 'echo 0' > sum.sh"));
    let outcome = world.run(issue).outcome();
    assert_eq!((&outcome["result"], &outcome["verdict"]), (&json!("draft"), &json!("NEEDS_CHANGES")));
    assert_has!(world.comments(2)[1], "## Verdict\n\nNEEDS_CHANGES", "expected 2 + 3 to be 5");
    assert!(world.pull().pull.unwrap().draft);

    let (requests, head) = (world.model.requests().len(), world.github.repository.head("ai/issue-1"));
    let programs = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(tools::on_path("false").unwrap(), programs.path().join("bwrap")).unwrap();
    let mut execution = world.request(issue);
    execution.programs = Some(programs.path().to_owned());
    assert_eq!(world.finish(execution).outcome()["result"], "failed");
    assert_has!(world.status(issue), "No agent runs without a sandbox");
    assert_eq!((world.model.requests().len(), world.github.repository.head("ai/issue-1")), (requests, head));
}

#[test]
fn nothing_to_change_and_needs_information_are_green_and_open_nothing() {
    let Some(world) = World::with_runner(&[]) else { return };
    let answers = ["# No change\nIt adds already.", "# Needs information\n1. Which shell?"];
    world.model.queue(Role::Planner, answers.map(Reply::text));
    world.model.queue(Role::Generator, [Reply::call("finish", json!({"summary": "The plan is mistaken."}))]);
    for (expected, requests) in [
        (["Nothing to change.", "It adds already."], 1),
        (["More information is needed.", "1. Which shell?"], 1),
        (["Nothing to change.", "The plan is mistaken."], 2),
    ] {
        let issue = world.open_issue();
        let execution = world.run(issue);
        let outcome = execution.outcome();
        assert!(execution.is_green());
        assert_eq!((&outcome["result"], &outcome["usage"]["requests"]), (&json!("no_change"), &json!(requests)));
        assert_has!(world.comments(issue)[1], expected[0], expected[1], "`/ai-retry`");
        assert_has!(world.status(issue), expected[0], "#issuecomment-");
    }
    assert_eq!(world.github.repository.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
}

#[test]
fn a_plan_closes_nothing_and_its_implementation_closes_the_issue_on_any_base() {
    let policy = format!("base = 'develop'\n{}", sample::POLICY);
    let Some(world) = World::with_runner(&[(sample::POLICY_PATH, &policy)]) else { return };
    world.github.repository.push("develop", &[("notes.txt", "only on develop")]);
    let issue = world.open_issue();
    world.github.state().label(issue, "ai:plan", MAINTAINER);
    world.model.queue(Role::Planner, [Reply::Text(sample::PLAN.replace("Add instead", "Fixes #1: add instead"))]);
    assert_eq!(world.run(issue).outcome()["usage"]["requests"], 1);
    assert_eq!(world.github.repository.changed_files("develop", "ai/issue-1"), [".harness/1/plan.md"]);
    assert_eq!(world.pull().title, "Plan: Sums are wrong");
    assert_lacks!(world.pull().body.unwrap(), "Closes", "Fixes #1");
    let merged = world.github.state().merge(2, MAINTAINER);
    world.deliver(&merged);
    assert!(!world.issue(issue).closed);

    world.github.state().unlabel(issue, "ai:plan", MAINTAINER);
    world.run(issue);
    let merged = world.github.state().merge(3, MAINTAINER);
    assert!(!world.issue(issue).closed);
    world.deliver(&merged);
    assert!(world.issue(issue).closed);

    world.github.state().issue(issue).closed = false;
    world.deliver(&merged);
    assert!(!world.issue(issue).closed);
}

#[test]
fn a_forks_branch_of_the_same_name_and_an_unmerged_pull_request_close_nothing() {
    let world = World::start();
    let issue = world.open_issue();
    world.github.repository.push("ai/issue-1", &[("a", "b")]);
    let open = || world.github.state().open_pull(MAINTAINER, "ai/issue-1", "main", "Title", "");
    let (forks, unmerged) = (open(), open());
    world.github.state().pull(forks).from_fork = true;
    let closed = world.github.state().close_by(unmerged, MAINTAINER);
    let mut merged = world.github.state().merge(forks, MAINTAINER);
    world.deliver(&closed);
    world.deliver(&merged);
    merged.payload["pull_request"]["head"]["repo"] = Value::Null;
    world.deliver(&merged);
    assert!(!world.issue(issue).closed && world.writes().is_empty());
}

#[test]
fn invariant_10_nothing_ends_in_silence_and_no_work_is_lost() {
    let Some(world) = World::with_runner(&[]) else { return };
    let edit = Reply::call("write_file", json!({"path": "sum.sh", "content": sample::FIXED}));

    // The quota runs out after an edit; the job is cancelled in the middle of a command; the job is killed outright.
    world.model.queue(Role::Generator, [edit.clone(), Reply::quota("Day"), Reply::quota("Day")]);
    world.model.queue(
        Role::Generator,
        [edit.clone(), Reply::call("shell", json!({"command": "echo late > late.txt; sleep 600"}))],
    );
    world.model.queue(Role::Generator, [edit, Reply::Silence]);
    for (signal, reason) in [
        (None, "has used its daily quota"),
        (Some("INT"), "it was cancelled"),
        (Some("KILL"), "the `implement` job was cancelled"),
    ] {
        let issue = world.open_issue();
        let mut execution = world.request(issue);
        let (asked, job) = (world.model.requests_of(Role::Generator).len(), execution.job("plan").start("implement"));
        if let Some(signal) = signal {
            eventually("the second turn", || {
                (world.model.requests_of(Role::Generator).len() == asked + 2).then_some(())
            });
            if signal == "INT" {
                eventually("the command", || job.has_written("late.txt").then_some(()));
            }
            tools::signal(&job.child, signal);
        }
        world.deliver(&execution.wait(job).publish());
        assert!(!execution.is_green());
        assert_eq!(execution.file("implement", "plan.md"), sample::PLAN);
        assert_has!(
            execution.file("implement", "patch.diff"),
            sample::FIXED,
            if signal == Some("INT") { "+late" } else { "" }
        );
        assert_has!(world.status(issue), "Failed", reason);
        assert_has!(world.comments(issue)[1], reason, "`/ai-retry`", "`patch.diff` in the run's artifacts");
    }

    // No job but `publish` could even start.
    let issue = world.open_issue();
    world.deliver(&world.request(issue).publish());
    assert_has!(world.status(issue), "the `plan` job was cancelled, timed out or could not start");
    assert_eq!(world.github.repository.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
}

#[test]
fn b15_a_rerun_of_the_failed_jobs_reuses_the_plan_and_revives_the_request() {
    let Some(world) = World::with_runner(&[]) else { return };
    world.model.queue(Role::Generator, [Reply::quota("Day"), Reply::quota("Day")]);
    let issue = world.open_issue();
    let execution = world.run(issue);
    assert_has!(world.status(issue), "Failed");

    let restarted = world.github.state().rerun(execution.run);
    world.deliver(&restarted);
    assert_has!(world.status(issue), "Working");
    assert!(world.finish(execution).is_green());
    assert_has!(world.status(issue), "Ready for your review");
    assert_eq!(world.model.requests_of(Role::Planner).len(), 1);
}

#[test]
fn an_outcome_that_is_expired_or_unreadable_still_ends_the_request() {
    let world = World::start();
    for (content, expired) in [("{", false), (r#"{"result": "ready", "reason": ""}"#, true)] {
        let issue = world.open_issue();
        let run = world.request(issue).run;
        let completed = {
            let mut github = world.github.state();
            github.upload_artifact(run, "labelwright-outcome-1", [("outcome.json".to_owned(), content.into())].into());
            github.artifacts.last_mut().unwrap().expired = expired;
            github.complete_run(run, "success")
        };
        world.deliver(&completed);
        assert_has!(world.status(issue), "without reporting an outcome", run);
    }
}

#[test]
fn a_broken_policy_is_explained_before_any_model_call() {
    let Some(world) = World::with_runner(&[(sample::POLICY_PATH, "setup = []\n\n[[checks]]\n")]) else { return };
    let issue = world.open_issue();
    world.run(issue);
    assert_has!(world.comments(issue)[1], ".github/labelwright.toml", "line 3", "unknown field `checks`");
    assert_eq!(world.model.requests().len(), 0);
}
