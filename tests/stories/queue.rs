//! One run at a time for a branch, and the ways to stop one.

use labelwright_testkit::{
    assert_has, assert_lacks,
    github::{ADMIN, Delivery, MAINTAINER, STRANGER},
    model::{Reply, Role},
    sample,
    world::World,
};

fn end_latest_run(world: &World) {
    let run = *world.runs().last().unwrap();
    let completed = world.github.state().complete_run(run, "cancelled");
    world.deliver(&completed);
}

fn statuses(world: &World, number: u64) -> Vec<String> {
    world.comments(number).into_iter().filter(|body| body.starts_with("<!-- labelwright:status")).collect()
}

#[test]
fn b7_quick_commands_run_one_at_a_time_in_order_or_are_visibly_superseded() {
    let world = World::start();
    let (pull, other) = (world.persons_pull("topic", &[("a", "")]), world.persons_pull("other", &[("a", "")]));
    world.command(other, "/ai-fix");
    world.command(pull, "/ai-fix first");
    let later =
        ["/ai-test", "/ai-docs", "/ai-test"].map(|body| world.github.state().add_comment(pull, Some(MAINTAINER), body));
    // The deliveries come out of order.
    for index in [1, 0, 2] {
        world.announce(&later[index]);
    }
    for started in 2..=4 {
        assert_eq!(world.runs().len(), started);
        end_latest_run(&world);
    }
    let tasks: Vec<_> = world.github.state().runs.iter().map(|run| run.inputs["task_type"].clone()).collect();
    assert_eq!(tasks, ["bugfix", "bugfix", "docs", "test"]);
    let statuses = statuses(&world, pull);
    assert_has!(statuses[2], "Cancelled", "For `/ai-test`", "superseded");
    assert_eq!(statuses.iter().filter(|status| status.contains("ended as `cancelled` without reporting")).count(), 3);
}

#[test]
fn a_command_on_the_pull_request_waits_for_the_run_of_its_issue() {
    let world = World::start();
    let issue = world.open_issue();
    let pull = world.persons_pull("ai/issue-1", &[("a", "")]);
    world.request(issue);
    world.say(pull, MAINTAINER, "/ai-fix");
    assert_has!(world.status(pull), "Waiting");
    world.run_started_by(|| end_latest_run(&world));
}

#[test]
fn each_way_of_withdrawing_cancels_the_run_and_publish_checks_for_itself() {
    let Some(world) = World::with_runner(&[]) else { return };
    let cancel = |issue| {
        let comment = world.github.state().add_comment(issue, Some(ADMIN), "/ai-cancel");
        world.github.state().commented(&comment)
    };
    let withdrawals: [(_, &dyn Fn(u64) -> Delivery); 4] = [
        ("A maintainer commented `/ai-cancel`", &cancel),
        ("`ai:ready` was removed", &|issue| world.github.state().unlabel(issue, "ai:ready", ADMIN)),
        ("`ai:blocked` was added", &|issue| world.github.state().label(issue, "ai:blocked", ADMIN)),
        ("was closed", &|issue| world.github.state().close_by(issue, ADMIN)),
    ];
    for (reason, withdraw) in withdrawals {
        let issue = world.open_issue();
        let mut execution = world.request(issue);
        execution.work();
        world.deliver(&withdraw(issue));
        assert!(world.github.state().run(execution.run).asked_to_cancel);
        // The cancellation comes too late to stop the jobs.
        assert_eq!(world.finish(execution).outcome()["writes"], serde_json::json!([]));
        assert_has!(statuses(&world, issue)[0], "Cancelled", reason);
    }
    assert_eq!(world.github.repository.git(&["for-each-ref", "refs/heads/ai"]), "");

    assert_eq!(world.finish(world.command(1, "/ai-retry")).outcome()["usage"]["requests"], 1);
    assert_eq!(world.github.repository.file("ai/issue-1", "sum.sh").unwrap(), sample::FIXED);
}

#[test]
fn cancel_also_ends_waiting_requests_and_only_a_maintainer_may_give_it() {
    let Some(world) = World::with_runner(&[]) else { return };
    let pull = world.persons_pull("topic", &[("a", "")]);
    let execution = world.command(pull, "/ai-fix");
    world.say(pull, STRANGER, "/ai-cancel");
    assert_eq!(world.finish(execution).outcome()["result"], "ready");

    world.command(pull, "/ai-test");
    world.say(pull, MAINTAINER, "/ai-docs");
    world.say(pull, MAINTAINER, "/ai-cancel");
    end_latest_run(&world);
    let statuses = statuses(&world, pull);
    assert!(statuses[1..3].iter().all(|status| status.contains("Labelwright: Cancelled")), "{statuses:#?}");
    assert_has!(statuses[3], "Cancelled 2 requests.");
    assert_eq!(world.runs().len(), 2);
}

#[test]
fn closing_or_vetoing_a_pull_request_cancels_its_run() {
    let world = World::start();
    for (branch, closes) in [("closed", true), ("vetoed", false)] {
        let pull = world.persons_pull(branch, &[("a", "")]);
        let run = world.command(pull, "/ai-fix").run;
        let delivery = if closes {
            world.github.state().close_by(pull, ADMIN)
        } else {
            world.github.state().label(pull, "AI:Dangerous", ADMIN)
        };
        world.deliver(&delivery);
        assert!(world.github.state().run(run).asked_to_cancel);
    }
}

#[test]
fn late_word_of_a_removal_does_not_cancel_the_label_that_followed_it() {
    let world = World::start();
    let issue = world.open_issue();
    let removed = world.github.state().unlabel(issue, "ai:ready", MAINTAINER);
    let run = world.request(issue).run;
    world.deliver(&removed);
    assert!(!world.github.state().run(run).asked_to_cancel);
}

#[test]
fn commands_under_the_servers_own_token_end_at_the_cap() {
    let world = World::start();
    let pull = world.persons_pull("topic", &[("a", "")]);
    for _ in 0..10 {
        world.command(pull, "/ai-fix");
        end_latest_run(&world);
    }
    world.say(pull, MAINTAINER, "/ai-fix");
    assert_has!(world.status(pull), "the cap is 10");
    assert_eq!(world.runs().len(), 10);
}

#[test]
fn closing_or_vetoing_the_pull_request_ends_what_was_asked_for_on_its_issue() {
    let Some(world) = World::with_runner(&[]) else { return };
    for act in ["close", "veto", "unlabel"] {
        let issue = world.open_issue();
        world.github.state().label(issue, "ai:plan", MAINTAINER);
        world.run(issue);
        let (pull, mut execution) = (issue + 1, world.command(issue, "/ai-approve"));
        execution.work();
        let delivery = match act {
            "close" => world.github.state().close_by(pull, ADMIN),
            "veto" => world.github.state().label(pull, "ai:blocked", ADMIN),
            _ => world.github.state().unlabel(issue, "ai:ready", ADMIN),
        };
        world.deliver(&delivery);
        assert!(world.github.state().run(execution.run).asked_to_cancel, "{act}");
        assert_eq!(world.finish(execution).outcome()["writes"], serde_json::json!([]), "{act}");
    }
}

#[test]
fn a_cancel_that_comes_after_publishing_stops_the_revision_and_says_so() {
    let policy = format!("revisions = 1\n{}", sample::POLICY);
    let Some(world) = World::with_runner(&[(sample::POLICY_PATH, &policy)]) else { return };
    world.model.always(Role::Evaluator, Reply::Text(sample::review("NEEDS_CHANGES", "No.")));
    let mut execution = world.request(world.open_issue());
    execution.work().job("publish");
    world.say(1, MAINTAINER, "/ai-cancel");
    end_latest_run(&world);
    assert_eq!(world.runs().len(), 1);
    assert_has!(statuses(&world, 1)[0], "/pull/2)", "nothing follows it");
    assert_lacks!(statuses(&world, 1)[0], "starts by itself");
}
