//! The work branch and its pull request, from one run to the next.

use labelwright_testkit::{
    assert_has, assert_lacks,
    github::{MAINTAINER, STRANGER},
    model::{Reply, Role},
    sample, tools,
    world::World,
};

const BRANCH: &str = "ai/issue-1";

fn is_ancestor(world: &World, commit: &str) -> bool {
    world.github.repository.try_git(&["merge-base", "--is-ancestor", commit, BRANCH]).is_ok()
}

fn add_file(world: &World, name: &str) {
    world.model.queue(Role::Generator, [Reply::shell_and_finish(&format!("echo new > {name}"))]);
}

#[test]
fn b19_a_second_run_updates_the_open_pull_request_and_keeps_what_people_did() {
    let Some(world) = World::with_runner(&[]) else { return };
    let issue = world.open_issue();
    world.model.queue(Role::Evaluator, [Reply::Text(sample::review("NEEDS_CHANGES", "Add a note."))]);
    world.run(issue);
    let theirs = world.github.repository.push(BRANCH, &[("by-hand.txt", "mine")]);
    world.github.repository.push("main", &[("unrelated.txt", "later")]);
    let edited = format!("Before.\r\n{}\r\nAfter.", world.pull().body.unwrap().replace('\n', "\r\n"));
    world.github.state().edit_body(2, &edited, MAINTAINER);
    world.github.state().retitle(2, "A better title", MAINTAINER);

    add_file(&world, "note.txt");
    world.run(issue);
    let (pull, body) = (world.pull(), world.pull().body.unwrap());
    assert!(is_ancestor(&world, &theirs) && !pull.pull.unwrap().draft);
    assert!(body.starts_with("Before.\r\n") && body.ends_with("\r\nAfter.") && pull.title == "A better title");
    assert_has!(body, "Verdict: PASS");
    assert_lacks!(body, "NEEDS_CHANGES");
    // The verdict is on the whole pull request, so the evaluator saw all of it.
    let reviewed = world.model.requests_of(Role::Evaluator)[1].text();
    assert_has!(reviewed, format!("+{}", sample::FIXED), "b/by-hand.txt", "b/note.txt");
    assert_lacks!(reviewed, "unrelated.txt");

    world.model.queue(Role::Evaluator, [Reply::Text(sample::review("NEEDS_CHANGES", "On second thought."))]);
    world.run(issue);
    assert!(world.pull().pull.unwrap().draft);
}

#[test]
fn b19_after_a_closed_pull_request_the_branch_goes_on_and_after_a_merged_one_the_base_does() {
    let Some(world) = World::with_runner(&[]) else { return };
    let (issue, repository) = (world.open_issue(), &world.github.repository);
    world.run(issue);
    world.github.state().close_by(2, MAINTAINER);
    add_file(&world, "second.txt");
    assert_eq!(world.run(issue).outcome()["pull_request"]["number"], 3);
    assert_eq!(repository.changed_files("main", BRANCH)[2..], ["second.txt", "sum.sh"]);

    let merged_head = repository.head(BRANCH).unwrap();
    world.github.state().merge(3, MAINTAINER);
    world.github.state().issue(issue).closed = false;
    add_file(&world, "third.txt");
    assert_eq!(world.run(issue).outcome()["pull_request"]["number"], 4);
    assert_eq!(repository.changed_files("main", BRANCH), ["third.txt"]);
    assert!(is_ancestor(&world, &merged_head));
}

#[test]
fn b19_a_commit_pushed_during_the_run_is_never_overwritten() {
    let Some(world) = World::with_runner(&[]) else { return };
    let mut execution = world.request(world.open_issue());
    execution.work();
    let theirs = world.github.repository.push(BRANCH, &[("by-hand.txt", "mine")]);
    let continuation = world.run_started_by(|| world.deliver(&execution.publish()));
    assert_eq!(world.github.repository.head(BRANCH), Some(theirs.clone()));
    assert_eq!(world.finish(continuation).outcome()["result"], "ready");
    assert!(is_ancestor(&world, &theirs));
}

#[test]
fn a_base_that_moves_during_the_run_is_no_obstacle() {
    let Some(world) = World::with_runner(&[]) else { return };
    let mut execution = world.request(world.open_issue());
    execution.job("plan");
    world.github.repository.push("main", &[("unrelated.txt", "later")]);
    assert_eq!(world.finish(execution).outcome()["result"], "ready");
    assert_eq!(world.github.repository.changed_files("main", BRANCH)[2..], ["sum.sh"]);
}

#[test]
fn a_plans_pull_request_goes_on_to_hold_the_implementation() {
    let Some(world) = World::with_runner(&[]) else { return };
    let issue = world.open_issue();
    world.github.state().label(issue, "ai:plan", MAINTAINER);
    world.run(issue);
    world.github.state().unlabel(issue, "ai:plan", MAINTAINER);
    world.model.queue(Role::Evaluator, [Reply::Text(sample::review("NEEDS_CHANGES", "Not yet."))]);
    world.run(issue);
    let implemented = world.pull();
    assert_eq!(implemented.title, sample::TITLE);
    assert_has!(implemented.body.as_ref().unwrap(), "Closes #1.");

    // A further plan must not make the unfinished code look ready.
    world.github.state().label(issue, "ai:plan", MAINTAINER);
    world.run(issue);
    assert_eq!((world.pull().body, world.pull().pull), (implemented.body, implemented.pull));
}

#[test]
fn a_persons_pull_request_gets_no_trace_no_draft_change_and_no_failing_patch() {
    let Some(world) = World::with_runner(&[]) else { return };
    let (issue, repository) = (world.open_issue(), &world.github.repository);
    repository.push(BRANCH, &[("by-hand.txt", "mine")]);
    let pull = world.github.state().open_pull(MAINTAINER, BRANCH, "main", "Mine", "My text.");
    world.model.queue(Role::Evaluator, [Reply::Text(sample::review("NEEDS_CHANGES", "Not yet."))]);
    world.run(issue);
    assert_eq!(repository.changed_files("main", BRANCH), ["by-hand.txt", "sum.sh"]);
    assert!(!world.github.state().pull(pull).draft && world.pull().body.unwrap().starts_with("My text.\n\n"));

    let head = repository.head(BRANCH);
    world.model.always(Role::Generator, Reply::shell_and_finish("echo 'echo 0' > sum.sh"));
    world.run(issue);
    assert_eq!(repository.head(BRANCH), head);
    assert_has!(world.comments(issue).last().unwrap(), "checks newly fail", "`patch.diff`");
}

#[test]
fn a_forks_pull_request_from_a_branch_of_the_same_name_is_left_alone() {
    let Some(world) = World::with_runner(&[]) else { return };
    let issue = world.open_issue();
    world.github.repository.push(BRANCH, &[]);
    let forks = world.github.state().open_pull(STRANGER, BRANCH, "main", "Theirs", "Their text.");
    world.github.state().pull(forks).from_fork = true;
    let before = world.issue(forks);
    assert_eq!(world.run(issue).outcome()["pull_request"]["number"], forks + 1);
    assert_eq!(world.issue(forks), before);
}

#[test]
fn b18_branch_names_and_titles_stay_text() {
    let Some(()) = tools::sandbox() else { return };
    let (default, base) = ("릴리스/1.x+a@b,c", "fix#1/$(touch${IFS}pwned);'`id`'");
    let policy = format!("base = \"{base}\"\n{}", sample::POLICY);
    let mut world = World::unstarted(default, &[(sample::POLICY_PATH, &policy)], "");
    world.server.start();
    world.github.repository.push(base, &[("on-base.txt", "")]);
    let title = "--amend $(id) `id` \"; exit 1; ${{ secrets.GEMINI_API_KEY }}";
    let issue = world.github.state().open_issue(MAINTAINER, title, title);
    world.github.state().actions_may_open_pulls = false;
    let execution = world.run(issue);
    assert_has!(
        world.status(issue),
        "/compare/fix%231/%24%28touch%24%7BIFS%7Dpwned%29%3B%27%60id%60%27...ai/issue-1?expand=1"
    );

    world.github.state().actions_may_open_pulls = true;
    world.github.state().rerun(execution.run);
    world.finish(execution);
    assert_eq!((world.pull().title.as_str(), world.pull().pull.unwrap().base.as_str()), (title, base));
    assert_eq!(world.github.repository.git(&["log", "-1", "--format=%s", BRANCH]), title);
}
