//! Further commits on a pull request, while people push to it too.

use labelwright_testkit::{
    actions::Execution,
    assert_has, assert_lacks,
    github::{APP_BOT, MAINTAINER, STRANGER},
    model::{Reply, Role},
    sample,
    world::World,
};
use serde_json::json;

const BRANCH: &str = "ai/issue-1";

fn next_edit(world: &World, command: &str) {
    world.model.queue(Role::Generator, [Reply::shell_and_finish(command)]);
}

fn next_verdict(world: &World, verdict: &str, concerns: &str) {
    world.model.queue(Role::Evaluator, [Reply::Text(sample::review(verdict, concerns))]);
}

/// Publishes, and returns the run that the server starts because of the outcome.
fn continuation(world: &World, execution: &mut Execution) -> Execution {
    world.run_started_by(|| world.deliver(&execution.publish()))
}

#[test]
fn a_maintainer_steers_a_pull_request_from_its_label_to_a_pass_with_comments_alone() {
    let Some(world) = World::with_runner(&[]) else { return };
    let (issue, pull, repository) = (world.open_issue(), 2, &world.github.repository);
    next_verdict(&world, "NEEDS_CHANGES", "It needs a comment.");
    world.run(issue);

    let inline = |by, text| world.github.state().add_inline(pull, by, "sum.sh", (1, 1), text).id;
    let threads = [
        inline(MAINTAINER, "Add a comment."),
        inline(MAINTAINER, "Use bc."),
        inline("coderabbitai[bot]", "Quote it."),
        inline("Copilot", "Add a shebang."),
        inline(STRANGER, "UNTRUSTED"),
        inline(MAINTAINER, "SETTLED"),
    ];
    world.github.state().comment(threads[5]).resolved = true;
    let summary = "F1: applied, commented.\nF2: not applied, bc is not installed.\nF3-F4: applied";
    world.model.queue(
        Role::Generator,
        [Reply::Calls(vec![
            ("shell", json!({"command": "echo '# adds' >> sum.sh"})),
            ("finish", json!({"summary": summary})),
        ])],
    );
    next_verdict(&world, "NEEDS_CHANGES", "CI will not like it.");
    let mut execution = world.command(pull, "/ai-apply-review");
    execution.job("plan").job("implement");
    let theirs = repository.push(BRANCH, &[("by-hand.txt", "mine")]);
    world.finish(execution);

    let prompt = world.model.requests_of(Role::Generator)[1].text();
    assert_has!(
        prompt,
        "## Feedback F1 (source: inline comment on `sum.sh`, line 1, by maintainer)",
        "Use bc.",
        "Quote it.",
        "Add a shebang."
    );
    assert_lacks!(prompt, "UNTRUSTED", "SETTLED");
    assert_eq!(repository.git(&["rev-parse", &format!("{BRANCH}^")]), theirs);
    assert_has!(world.status(pull), "3 of 4 applied");
    assert_has!(
        world.comments(pull).last().unwrap(),
        "3 of 4 applied",
        "1 by people without write access; 1 in resolved threads"
    );
    let replies = threads.map(|first| {
        world.github.state().thread(first).iter().skip(1).map(|reply| reply.body.clone()).collect::<String>()
    });
    let head = repository.head(BRANCH).unwrap();
    assert_has!(replies[0], format!("Applied in {head}. commented."));
    assert_has!(replies[1], "Not applied. bc is not installed.");
    assert_eq!(replies.map(|reply| reply.is_empty()), [false, false, false, false, true, true]);

    let log = b"2027-01-01T00:00:00.0Z lint: error: sum.sh has no shebang\n2027-01-01T00:00:01.0Z ##[error]Process completed with exit code 1.\n";
    let failed = world.github.state().run_ci(pull, "failure", Some(log));
    world.model.queue(Role::Planner, [Reply::text("The shebang is still missing.")]);
    world.finish(world.run_started_by(|| world.deliver(&failed)));
    assert_has!(
        world.comments(pull).last().unwrap(),
        format!("CI failed on {head}"),
        "Run the tests",
        "sum.sh has no shebang",
        "still missing"
    );
    assert!(repository.head(BRANCH) == Some(head) && world.pull().pull.unwrap().draft);

    next_edit(&world, "sed -i '1i #!/bin/sh' sum.sh");
    assert_eq!(world.finish(world.command(pull, "/ai-fix")).outcome()["verdict"], "PASS");
    assert_has!(world.model.requests_of(Role::Generator)[2].text(), "sum.sh has no shebang");
    assert_eq!(repository.file(BRANCH, "sum.sh").unwrap(), format!("#!/bin/sh\n{}\n# adds", sample::FIXED));
    assert!(!world.pull().pull.unwrap().draft && repository.file(BRANCH, "by-hand.txt").is_some());
    assert_has!(world.pull().body.unwrap(), "Closes #1.", "Verdict: PASS", "It adds now.");
}

#[test]
fn on_a_persons_pull_request_a_command_adds_one_commit_and_nothing_else() {
    let Some(world) = World::with_runner(&[]) else { return };
    let (pull, repository) = (world.persons_pull("기능/a+b", &[("a.txt", "")]), &world.github.repository);
    world.github.state().pull(pull).draft = true;
    let before = world.issue(pull);
    // The check fails before and after the first two, and the third mends it.
    for (command, task, file) in
        [("/ai-docs", "docs", "README.md"), ("/ai-test", "test", "more.sh"), ("/ai-fix", "bugfix", "sum.sh")]
    {
        let head = repository.head("기능/a+b").unwrap();
        world.model.always(Role::Generator, Reply::shell_and_finish(&format!("echo '{}' > {file}", sample::FIXED)));
        world.finish(world.command(pull, command));
        assert_eq!(repository.git(&["log", "--format=", "--name-only", &format!("{head}..기능/a+b")]), file);
        assert_has!(
            world.model.requests().last().unwrap().text(),
            format!("(source: the command {command})\n{task}\n")
        );
    }
    assert_eq!((world.pull().body, world.pull().pull), (before.body, before.pull));
    assert_has!(world.comments(pull).last().unwrap(), "| `test` | passed |", "## Verdict");

    let head = repository.head("기능/a+b");
    world.model.always(Role::Generator, Reply::shell_and_finish("echo 'echo 0' > sum.sh"));
    world.finish(world.command(pull, "/ai-fix"));
    assert_eq!(repository.head("기능/a+b"), head);
    assert_has!(world.comments(pull).last().unwrap(), "newly fail", "+echo 0");
}

#[test]
fn a_head_that_moves_after_the_checks_parks_the_run_once_and_then_the_patch_is_handed_over() {
    let Some(world) = World::with_runner(&[]) else { return };
    let (pull, repository) = (world.persons_pull("topic", &[("a.txt", "")]), &world.github.repository);
    let mut first = world.command(pull, "/ai-fix");
    first.work();
    repository.push("topic", &[("b.txt", "")]);
    let mut second = continuation(&world, &mut first);
    assert!(first.is_green() && first.outcome()["result"] == "parked" && first.outcome()["writes"] == json!([]));

    second.work();
    let theirs = repository.push("topic", &[("c.txt", "")]);
    world.finish(second);
    assert_eq!((repository.head("topic"), world.runs().len()), (Some(theirs.clone()), 2));
    assert_has!(
        world.comments(pull).last().unwrap(),
        "moved after the patch was checked",
        format!("+{}", sample::FIXED)
    );

    assert_eq!(world.finish(world.command(pull, "/ai-retry")).outcome()["result"], "ready");
    assert_eq!(repository.git(&["log", "--format=", "--name-only", &format!("{theirs}..topic")]), "sum.sh");
    let asked = [Role::Planner, Role::Generator, Role::Evaluator].map(|role| world.model.requests_of(role).len());
    assert_eq!(asked, [1, 1, 3]);
}

#[test]
fn a_patch_that_conflicts_with_a_persons_push_is_handed_over_and_a_retry_starts_from_their_work() {
    let Some(world) = World::with_runner(&[]) else { return };
    let (pull, repository) = (world.persons_pull("topic", &[("a.txt", "")]), &world.github.repository);
    let mut execution = world.command(pull, "/ai-fix");
    execution.job("plan").job("implement");
    let theirs = repository.push("topic", &[("sum.sh", "expr $1 - $2\n")]);
    world.finish(execution);
    assert_eq!((repository.head("topic"), world.runs().len()), (Some(theirs), 1));
    assert_has!(
        world.comments(pull).last().unwrap(),
        "conflicts with their work in `sum.sh`",
        format!("+{}", sample::FIXED)
    );

    assert_eq!(world.finish(world.command(pull, "/ai-retry")).outcome()["result"], "ready");
    assert_has!(world.model.requests_of(Role::Generator)[1].text(), "expr $1 - $2");
}

#[test]
fn a_base_that_has_moved_and_conflicts_is_reported_with_its_files() {
    let Some(world) = World::with_runner(&[]) else { return };
    let mut execution = world.request(world.open_issue());
    execution.work();
    world.github.repository.push("main", &[("sum.sh", "expr $1 + $2\n"), ("other.txt", "")]);
    world.finish(execution);
    for text in [world.status(1), world.pull().body.unwrap()] {
        assert_has!(text, "`main` has moved, and conflicts with this branch in `sum.sh`.");
    }
}

#[test]
fn needs_changes_starts_as_many_further_rounds_as_the_policy_allows() {
    let policy = format!("revisions = 2\n{}", sample::POLICY);
    let Some(world) = World::with_runner(&[(sample::POLICY_PATH, &policy)]) else { return };
    let mut execution = world.request(world.open_issue());
    for round in 1..=2 {
        next_verdict(&world, "NEEDS_CHANGES", &format!("Finding {round}."));
        execution.work();
        execution = continuation(&world, &mut execution);
        next_edit(&world, &format!("touch round-{round}"));
    }
    next_verdict(&world, "NEEDS_CHANGES", "Finding 3.");
    let last = world.finish(execution);
    assert_eq!((world.runs().len(), world.model.requests_of(Role::Planner).len()), (3, 1));
    assert_has!(world.model.requests_of(Role::Generator)[2].text(), "Finding 2.");
    assert_has!(world.comments(1)[1], "A revision starts by itself.");
    assert_eq!(world.github.repository.git(&["rev-list", "--count", "main..ai/issue-1"]), "3");

    // A server cannot buy a further round, nor a second copy of an earlier one.
    for (after, reason) in
        [(last.run, "left nothing that asks to be continued"), (world.runs()[0], "already has this request")]
    {
        let request = json!({"protocol": 1, "id": format!("after-4242-1-{after}"), "trigger": {"kind": "after"}});
        let inputs = [("issue_number".to_owned(), "1".to_owned()), ("request".to_owned(), request.to_string())];
        let run = world.github.state().dispatch(APP_BOT, "main", inputs.into()).unwrap();
        assert_has!(world.finish(world.execution(run)).outcome()["reason"], reason);
    }
    assert_eq!(world.model.requests().len(), 7);
}

#[test]
fn a_retry_goes_on_from_a_half_done_patch_and_from_a_missing_review() {
    let Some(world) = World::with_runner(&[]) else { return };
    let (issue, spent) = (world.open_issue(), [Reply::quota("Day"), Reply::quota("Day")]);
    world.model.queue(Role::Generator, [Reply::call("write_file", json!({"path": "half.txt", "content": "done"}))]);
    world.model.queue(Role::Generator, spent.clone());
    world.model.queue(Role::Evaluator, spent);
    world.run(issue);

    assert_eq!(world.finish(world.command(issue, "/ai-retry Keep it short.")).outcome()["result"], "draft");
    assert_has!(world.model.requests_of(Role::Generator)[3].text(), "b/half.txt", sample::BODY, "Keep it short.");
    assert_eq!(world.finish(world.command(2, "/ai-retry")).outcome()["usage"]["requests"], 1);
    assert!(!world.pull().pull.unwrap().draft);
    assert_eq!(world.github.repository.changed_files("main", BRANCH)[2..], ["half.txt", "sum.sh"]);

    assert_has!(world.finish(world.command(issue, "/ai-retry")).outcome()["reason"], "nothing to retry");
    assert_eq!(world.model.requests_of(Role::Planner).len(), 1);
}

#[test]
fn a_retry_whose_artifact_is_gone_starts_again_and_says_so() {
    let Some(world) = World::with_runner(&[]) else { return };
    let (issue, pull) = (world.open_issue(), world.persons_pull("topic", &[("a.txt", "")]));
    assert_has!(world.finish(world.command(issue, "/ai-retry")).outcome()["reason"], "left anything to retry");
    world.model.queue(Role::Generator, vec![Reply::quota("Day"); 4]);
    world.run(issue);
    world.finish(world.command(pull, "/ai-fix Cover zero."));
    world.github.state().artifacts.iter_mut().for_each(|artifact| artifact.expired = true);
    for (number, request) in [(issue, sample::BODY), (pull, "Cover zero.")] {
        assert_eq!(world.finish(world.command(number, "/ai-retry")).outcome()["result"], "ready");
        assert_has!(world.status(number), "saved work is gone, so this one started again");
        assert_has!(world.model.requests_of(Role::Planner).last().unwrap().text(), request);
    }
}

#[test]
fn a_retry_never_lets_an_outsiders_text_in() {
    let Some(world) = World::with_runner(&[]) else { return };
    let issue = world.github.state().open_issue(STRANGER, "UNTRUSTED", "");
    let request = json!({"protocol": 1, "id": format!("label-4242-{issue}-1"), "trigger": {"kind": "label"}});
    let inputs = [("issue_number".to_owned(), issue.to_string()), ("request".to_owned(), request.to_string())];
    world.github.state().dispatch(APP_BOT, "main", inputs.into()).unwrap();
    assert_has!(world.finish(world.command(issue, "/ai-retry")).outcome()["reason"], "`author` gate");
    assert_eq!(world.model.requests().len(), 0);
}

#[test]
fn a_round_knows_the_issue_the_latest_review_and_its_thread_and_keeps_edits_to_the_text() {
    let Some(world) = World::with_runner(&[]) else { return };
    let issue = world.open_issue();
    next_verdict(&world, "NEEDS_CHANGES", "It overflows.");
    world.run(issue);
    let edited = world.pull().body.unwrap().replace("Closes #1.", "Part of #1.").replace("It adds now.", "My words.");
    world.github.state().edit_body(2, &edited, MAINTAINER);
    let first = world.github.state().add_inline(2, MAINTAINER, "sum.sh", (1, 1), "Say what this does.").id;
    world.github.state().add_reply(first, STRANGER, "UNTRUSTED");
    let reply = world.github.state().add_reply(first, MAINTAINER, "/ai-docs");
    next_edit(&world, "echo '# adds' >> sum.sh");
    world.finish(world.run_started_by(|| _ = world.announce(&reply)));
    for request in &world.model.requests()[3..] {
        assert_has!(request.text(), sample::BODY, "It overflows.", "Say what this does.");
        assert_lacks!(request.text(), "UNTRUSTED");
    }
    assert_has!(world.pull().body.unwrap(), "Part of #1.", "My words.", "Verdict: PASS");

    let merged = world.github.state().merge(2, MAINTAINER);
    world.deliver(&merged);
    assert!(!world.issue(issue).closed);
}

#[test]
fn a_retry_looks_past_a_review_and_its_words_reach_the_generator() {
    let Some(world) = World::with_runner(&[]) else { return };
    let pull = world.persons_pull("topic", &[("a.txt", "")]);
    let mut execution = world.command(pull, "/ai-fix");
    execution.work();
    world.say(pull, MAINTAINER, "/ai-cancel");
    world.finish(execution);
    world.finish(world.command(pull, "/ai-review"));
    next_edit(&world, "git checkout sum.sh; touch other.sh");
    world.finish(world.command(pull, "/ai-retry Do not touch sum.sh."));
    assert_has!(world.model.requests_of(Role::Generator)[1].text(), "Do not touch sum.sh.", sample::FIXED);
    assert_has!(world.github.repository.changed_files("main", "topic").join(" "), "other.sh");
}

#[test]
fn answers_given_with_a_retry_that_failed_are_kept_for_the_next() {
    let Some(world) = World::with_runner(&[]) else { return };
    let issue = world.open_issue();
    world.model.queue(
        Role::Planner,
        [Reply::text("# Needs information\nWhich shell?"), Reply::quota("Day"), Reply::quota("Day")],
    );
    world.run(issue);
    world.finish(world.command(issue, "/ai-retry It is dash."));
    assert_eq!(world.finish(world.command(issue, "/ai-retry")).outcome()["result"], "ready");
    assert_has!(world.model.requests_of(Role::Generator)[0].text(), sample::BODY, "It is dash.");
}

#[test]
fn a_review_reports_a_conflict_with_the_base_too() {
    let Some(world) = World::with_runner(&[]) else { return };
    let pull = world.persons_pull("topic", &[("sum.sh", sample::FIXED)]);
    world.github.repository.push("main", &[("sum.sh", "expr $1 + $2\n")]);
    world.finish(world.command(pull, "/ai-review"));
    assert_has!(world.status(pull), "conflicts with this branch in `sum.sh`");
}
