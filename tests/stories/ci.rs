//! The summary of a failed CI run.

use labelwright_testkit::{
    assert_has, assert_lacks, eventually,
    github::{ACTIONS_BOT, MAINTAINER},
    model::{Reply, Role},
    sample,
    world::World,
};

const LOG: &[u8] = b"test sums ... FAILED\n##[error]Process completed with exit code 1.\n";

/// A pull request as Labelwright opens it.
fn our_pull(world: &World) -> u64 {
    let branch = format!("ai/issue-{}", world.open_issue());
    world.github.repository.push(&branch, &[("a.txt", &branch)]);
    world.github.state().open_pull(ACTIONS_BOT, &branch, "main", sample::TITLE, "")
}

/// Returns whether the server started a run for it.
fn ci_ends(world: &World, pull: u64, conclusion: &str, log: Option<&[u8]>) -> bool {
    let (before, delivery) = (world.runs().len(), world.github.state().run_ci(pull, conclusion, log));
    world.deliver(&delivery);
    world.runs().len() > before
}

#[test]
fn the_policy_says_whose_failures_are_summarised_and_a_forks_never_are() {
    let world = World::start();
    for (setting, expected) in [
        ("", [true, false]),
        ("ci_summary = 'all'", [true, true]),
        ("ci_summary = 'off'", [false, false]),
        ("?", [false, false]),
    ] {
        world.github.repository.push("main", &[(sample::POLICY_PATH, setting)]);
        let (ours, forks) = (our_pull(&world), our_pull(&world));
        let theirs = world.persons_pull(&format!("topic-{ours}"), &[("a", "")]);
        world.github.state().pull(forks).from_fork = true;
        assert_eq!([ours, theirs].map(|pull| ci_ends(&world, pull, "failure", None)), expected);
        assert!(!ci_ends(&world, forks, "failure", None));
    }
    assert!(!ci_ends(&world, our_pull(&world), "success", None));
    assert_eq!(world.github.state().comments.len(), 0);
}

#[test]
fn each_head_commit_gets_one_comment_and_nothing_is_fixed() {
    let Some(world) = World::with_runner(&[]) else { return };
    let (pull, repository) = (our_pull(&world), &world.github.repository);
    world
        .model
        .queue(Role::Planner, [Reply::text("@admin: the sign is wrong."), Reply::quota("Day"), Reply::quota("Day")]);
    assert!(ci_ends(&world, pull, "failure", Some(LOG)));
    world.github.state().ci_workflow = "lint.yml";
    assert!(!ci_ends(&world, pull, "timed_out", None));
    world.finish(world.execution(world.runs()[0]));
    assert!(!ci_ends(&world, pull, "failure", None));
    assert_has!(
        world.comments(pull)[0],
        "Job `build`, step `Run the tests`",
        "test sums ... FAILED",
        "the sign is wrong",
        "no longer has its log"
    );
    assert_lacks!(world.model.requests()[0].body["tools"], "write_file", "shell");

    // With no model to ask, the facts are still posted.
    let head = repository.push("ai/issue-1", &[("b.txt", "")]);
    assert!(ci_ends(&world, pull, "failure", Some(LOG)));
    world.finish(world.execution(world.runs()[1]));
    assert_has!(world.comments(pull)[1], head, "No model could be asked", "test sums ... FAILED");

    // A failure that a newer commit has overtaken gets none.
    repository.push("ai/issue-1", &[("c.txt", "")]);
    assert!(ci_ends(&world, pull, "failure", Some(LOG)));
    let head = repository.push("ai/issue-1", &[("d.txt", "")]);
    world.finish(world.execution(world.runs()[2]));
    assert_eq!((world.comments(pull).len(), repository.head("ai/issue-1")), (2, Some(head)));
}

#[test]
fn b9_ci_that_is_held_or_never_ran_is_said_to_be_so_and_starts_nothing() {
    let Some(world) = World::with_runner(&[]) else { return };
    let pull = our_pull(&world);
    world.finish(world.command(pull, "/ai-fix"));
    assert_has!(world.status(pull), "No CI ran");

    let comments = world.comments(pull).len();
    assert!(!ci_ends(&world, pull, "action_required", None) && !ci_ends(&world, pull, "action_required", None));
    assert_eq!(world.comments(pull).len(), comments + 1);
    assert_has!(world.status(pull), "CI needs approval");
    world.finish(world.command(pull, "/ai-fix"));
    assert_has!(
        world.model.requests().last().unwrap().text(),
        "CI needs approval, so it has neither passed nor failed"
    );

    // Once approved, the same commit can still fail.
    assert!(ci_ends(&world, pull, "failure", Some(LOG)));
}

#[test]
fn b20_a_log_of_100_mb_is_fetched_without_the_token_and_reduced_in_bounded_memory() {
    let Some(world) = World::with_runner(&[]) else { return };
    let noise = format!("2027-01-01T00:00:00.0000000Z {}\n", "compiling ".repeat(18)).repeat(200_000);
    let log =
        [noise.as_bytes(), b"error: the needle\n", noise.as_bytes(), &vec![b'x'; 20_000_000], b"\n", LOG].concat();
    assert!(log.len() > 100_000_000);
    let pull = our_pull(&world);
    assert!(ci_ends(&world, pull, "failure", Some(&log)));

    // The model holds the job still once the log has been read.
    world.model.queue(Role::Planner, [Reply::Silence]);
    let mut execution = world.execution(world.runs()[0]);
    let mut job = execution.start("plan");
    let prompt = eventually("the model request", || world.model.requests().pop()).text();
    let status = std::fs::read_to_string(format!("/proc/{}/status", job.child.id())).unwrap();
    job.child.kill().unwrap();
    execution.wait(job);
    let peak_kib: u64 = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak_kib < 60 << 10, "{peak_kib} KiB");
    assert!(prompt.len() < 30_000);
    assert_has!(prompt, "error: the needle", "test sums ... FAILED", "[200000 lines cut]");
}

#[test]
fn summaries_do_not_use_up_a_persons_runs() {
    let world = World::start();
    let pull = our_pull(&world);
    for push in 0..=10 {
        world.github.repository.push("ai/issue-1", &[("a.txt", &push.to_string())]);
        assert_eq!(ci_ends(&world, pull, "failure", None), push < 10);
        let run = *world.runs().last().unwrap();
        let completed = world.github.state().complete_run(run, "success");
        world.deliver(&completed);
    }
    world.command(pull, "/ai-fix");
}

#[test]
fn only_a_workflows_latest_run_counts_and_a_cancel_does_not_stop_a_later_summary() {
    let Some(world) = World::with_runner(&[]) else { return };
    let pull = our_pull(&world);
    let failed = world.github.state().run_ci(pull, "failure", Some(LOG));
    world.say(pull, MAINTAINER, "/ai-cancel");
    world.finish(world.run_started_by(|| world.deliver(&failed)));
    assert_has!(world.comments(pull).last().unwrap(), "CI failed on");

    ci_ends(&world, pull, "cancelled", None);
    world.finish(world.command(pull, "/ai-fix"));
    assert_has!(world.status(pull), "CI was cancelled or could not start");
    assert_lacks!(world.model.requests().last().unwrap().text(), "FAILED");
}
