//! From the gates to a run, and on to its end.

use std::time::Duration;

use labelwright_testkit::{
    assert_has, assert_lacks, eventually,
    github::{APP_BOT, APP_ID, Fault, MAINTAINER},
    workflow,
    world::World,
};

fn dispatches(world: &World) -> usize {
    world.writes().iter().filter(|write| write.ends_with("/dispatches")).count()
}

fn cancel(world: &World, run: u64) {
    let completed = world.github.state().complete_run(run, "cancelled");
    world.deliver(&completed);
}

#[test]
fn invariant_3_one_request_one_run() {
    let mut world = World::start();
    let issue = world.open_issue();
    let mut delivery = world.ready(issue);
    // The server is killed while GitHub, which has started the run, sits on its answer.
    world.github.state().faults.push(Fault::new("POST", "/dispatches", 502).after_the_effect().delayed(15));
    world.github.state().run_list_lag = Duration::from_secs(3);
    assert_eq!(world.server.deliver(&delivery), 202);
    eventually("the run", || world.runs().pop());
    world.server.kill();
    world.server.start();

    assert_eq!(world.server.deliver(&delivery), 200);
    delivery.guid = "altered".into();
    assert_eq!(world.server.deliver(&delivery), 200);
    delivery.payload["repository"]["stargazers_count"] = 1.into();
    world.deliver(&delivery);
    assert_has!(world.status(issue), "Working", world.runs()[0]);
    cancel(&world, world.runs()[0]);
    world.deliver(&delivery);
    assert_eq!((dispatches(&world), world.comments(issue).len()), (1, 1));
}

#[test]
fn b3_a_dispatch_that_worked_but_failed_to_say_so_is_not_sent_again() {
    let world = World::start();
    world.github.state().faults.push(Fault::new("POST", "/dispatches", 500).after_the_effect());
    world.github.state().run_list_lag = Duration::from_secs(5);
    let issue = world.open_issue();
    let run = world.request(issue).run;
    assert_eq!((dispatches(&world), world.comments(issue).len()), (1, 1));
    assert_has!(world.status(issue), run);
}

#[test]
fn b3_a_dispatch_that_was_lost_is_sent_again() {
    let world = World::start();
    world.github.state().faults.push(Fault::new("POST", "/dispatches", 503));
    world.request(world.open_issue());
    assert_eq!(dispatches(&world), 2);
}

#[test]
fn b3_when_the_list_hides_a_run_for_too_long_the_runner_lets_only_the_first_work() {
    let Some(world) = World::with_runner(&[]) else { return };
    world.github.state().faults.push(Fault::new("POST", "/dispatches", 500).after_the_effect());
    world.github.state().run_list_lag = Duration::from_secs(3600);
    let issue = world.open_issue();
    world.deliver(&world.ready(issue));
    let [first, second] = world.runs()[..] else { panic!("expected two runs") };

    // The loser waits for the list before it decides.
    let (mut loser, writes) = (world.execution(second), world.writes());
    let lists = || world.github.state().traffic.iter().filter(|exchange| exchange.path.ends_with("/runs")).count();
    let (before, plan) = (lists(), loser.start("plan"));
    eventually("a look at the list", || (lists() > before).then_some(()));
    world.github.state().runs.iter_mut().for_each(|run| run.listed_from = std::time::Instant::now());
    let completed = loser.wait(plan).publish();
    assert_eq!((world.writes(), world.model.requests().len()), (writes, 0));
    assert!(loser.is_green() && loser.outcome()["lost_to"] == first);

    world.deliver(&completed);
    assert_has!(world.status(issue), "Working", first);
    world.finish(world.execution(first));
    assert_has!(world.status(issue), "Ready for your review", first);
}

#[test]
fn b12_a_rejected_dispatch_is_final_and_comes_with_a_remedy() {
    let world = World::start();
    let outdated = workflow::SHIPPED.replace("      request:\n", "      reqest:\n");
    let demanding = workflow::SHIPPED.replace("    inputs:\n", "    inputs:\n      extra:\n        required: true\n");
    let rejected_with = |expected: [&str; 2]| {
        let (issue, before) = (world.open_issue(), dispatches(&world));
        world.deliver(&world.ready(issue));
        assert_has!(world.status(issue), "Not started", expected[0], expected[1]);
        assert_eq!(dispatches(&world), before + 1);
    };
    world.github.repository.push("main", &[(workflow::PATH, &outdated)]);
    rejected_with(["Unexpected inputs provided", "Replace `.github/workflows/ai-dev.yml`"]);
    world.github.repository.push("main", &[(workflow::PATH, &demanding)]);
    rejected_with(["Required input 'extra'", "Replace `.github/workflows/ai-dev.yml`"]);
    for (status, remedy) in [(403, "Actions: read and write"), (404, "on the default branch"), (422, "Replace")] {
        world.github.state().faults.push(Fault::new("POST", "/dispatches", status).saying("new wording"));
        rejected_with(["new wording", remedy]);
    }
    assert_eq!((world.runs().len(), world.server.query("SELECT subject FROM job").len()), (0, 0));
}

#[test]
fn b12_a_korean_issue_of_200_kb_reaches_the_model_whole() {
    let Some(world) = World::with_runner(&[]) else { return };
    let body = format!("{}끝", "합계가 틀립니다. ".repeat(8_500));
    assert!(body.len() > 200_000);
    let issue = world.github.state().open_issue(MAINTAINER, "합계", &body);
    assert_eq!(world.run(issue).outcome()["result"], "ready");
    assert!(world.model.requests().iter().all(|request| request.text().contains(&body)));
}

#[test]
fn a_rate_limited_dispatch_waits_and_goes_again() {
    let world = World::start();
    world.github.state().faults.push(Fault::new("POST", "/dispatches", 403).rate_limited(2));
    world.request(world.open_issue());
    assert_eq!(dispatches(&world), 2);
}

#[test]
fn a_run_is_found_by_its_title_where_github_does_not_name_it() {
    let world = World::configured("return_run_details = false");
    world.github.state().run_list_lag = Duration::from_secs(2);
    let issues = [world.open_issue(), world.open_issue()];
    let runs = issues.map(|issue| world.request(issue).run);
    assert_has!(world.status(issues[0]), runs[0]);
    assert_has!(world.status(issues[1]), runs[1]);
    assert!(world.github.state().traffic.iter().all(|exchange| exchange.request.get("return_run_details").is_none()));
}

#[test]
fn an_app_dispatches_with_its_installations_token_and_renews_it() {
    let mut world = World::unstarted("main", &[], &format!("app_id = {APP_ID}"));
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap();
    world.github.state().app_public_key = Some(key.public_key_pem());
    world.server.variables[1] = ("LABELWRIGHT_APP_KEY", key.serialize_pem().replace('\n', "\r\n"));
    world.server.start();
    for _ in 0..2 {
        let run = world.request(world.open_issue()).run;
        assert_eq!(world.github.state().run(run).actor, APP_BOT);
        world.github.state().revoke_tokens();
    }
}

#[test]
fn a_request_over_a_limit_waits_visibly_and_starts_by_itself() {
    let world = World::configured("[limits]\nactive_runs = 1\nruns_per_day = 2");
    let issues = [world.open_issue(), world.open_issue(), world.open_issue()];
    issues.iter().for_each(|issue| world.deliver(&world.ready(*issue)));
    assert_has!(world.status(issues[1]), "Waiting", "active runs");
    cancel(&world, world.runs()[0]);
    assert_has!(world.status(issues[1]), "Working");
    cancel(&world, world.runs()[1]);
    assert_has!(world.status(issues[2]), "Waiting", "its 2 runs for 24 hours");
    assert_eq!(issues.map(|issue| world.comments(issue).len()), [1; 3]);
}

#[test]
fn a_label_added_again_during_a_run_waits_for_it_and_is_not_lost() {
    let world = World::start();
    let issue = world.open_issue();
    let first = world.request(issue).run;
    world.github.state().unlabel(issue, "ai:ready", MAINTAINER);
    world.deliver(&world.ready(issue));
    assert_has!(world.status(issue), "An earlier request for this branch");
    cancel(&world, first);
    assert_has!(world.status(issue), "Working", world.runs()[1]);
}

#[test]
fn the_end_of_a_run_is_noticed_without_a_webhook() {
    let world = World::start();
    let issue = world.open_issue();
    let run = world.request(issue).run;
    world.github.state().complete_run(run, "startup_failure");
    eventually("the final comment", || world.status(issue).contains("ended as `startup_failure`").then_some(()));
}

#[test]
fn the_status_comment_is_posted_once_through_unclear_answers_and_again_if_deleted() {
    let world = World::start();
    let issue = world.open_issue();
    world.github.state().max_page_size = 2;
    for author in [None, None, Some(MAINTAINER)] {
        world.github.state().add_comment(issue, author, "Any news?");
    }
    let lost_answer = Fault::new("POST", "/comments", 502).after_the_effect();
    world.github.state().faults.extend([Fault::new("POST", "/comments", 500), lost_answer]);
    let run = world.request(issue).run;
    assert_eq!(world.comments(issue).len(), 4);

    world.github.state().comments.clear();
    cancel(&world, run);
    assert_eq!(world.comments(issue).len(), 1);
    assert_lacks!(world.status(issue), "Working");
}
