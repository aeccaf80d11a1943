//! Who and what may start a run, as the server sees it.

use labelwright_testkit::{
    assert_has, assert_lacks,
    github::{ADMIN, Delivery, Fault, MAINTAINER, READER, STRANGER, TRIAGER},
    model::Role,
    world::World,
};

/// Labels a fresh issue, and returns whether that started a run.
fn starts_a_run(world: &World, sender: &str) -> bool {
    let (issue, before) = (world.open_issue(), world.runs().len());
    let delivery = world.github.state().label(issue, "ai:ready", sender);
    world.deliver(&delivery);
    world.runs().len() > before
}

/// `gate: reason` for each gate that said no.
fn refusals(world: &World) -> String {
    let failed = "SELECT (detail ->> 'gate') || ': ' || (detail ->> 'reason') FROM audit WHERE action = 'gate' AND NOT detail ->> 'passed'";
    world.server.query(failed).join("\n")
}

#[test]
fn invariant_4_only_people_with_write_access_start_work() {
    let world = World::start();
    let outage = || [502, 403].map(|status| Fault::new("GET", "/permission", status));
    world.github.state().faults.extend(outage());
    world.github.state().faults.extend(outage());
    assert!(!starts_a_run(&world, STRANGER));
    assert_eq!(world.writes(), [""; 0]);

    world.github.state().faults.extend(outage());
    assert!(starts_a_run(&world, MAINTAINER));
    world.github.state().roles.insert(MAINTAINER.into(), "read".into());
    assert!(!starts_a_run(&world, MAINTAINER));
}

#[test]
fn b1_several_labels_in_any_order_give_one_run_with_the_final_task_type() {
    let Some(world) = World::with_runner(&[]) else { return };
    let issue = world.open_issue();
    let deliveries: Vec<Delivery> = {
        let mut github = world.github.state();
        let (opened, ready) = (github.opened(issue, MAINTAINER), github.label(issue, "ai:ready", MAINTAINER));
        vec![github.label(issue, "ai:ready", MAINTAINER), github.label(issue, "AI:Plan", MAINTAINER), ready, opened]
    };
    std::thread::scope(|scope| {
        deliveries.iter().for_each(|delivery| drop(scope.spawn(|| world.server.deliver(delivery))))
    });
    let unrelated = world.github.state().label(issue, "bug", MAINTAINER);
    world.deliver(&unrelated);
    assert_eq!(world.runs().len(), 1);

    assert_eq!(world.github.state().runs[0].inputs["task_type"], "feature");
    world.finish(world.execution(world.runs()[0]));
    assert_has!(world.model.requests_of(Role::Planner)[0].text(), "(source: label ai:plan)\nplan");
    assert_eq!((world.runs().len(), world.comments(issue).len()), (1, 1));
}

#[test]
fn b2_permission_decides_and_association_does_not() {
    let world = World::start();
    assert!(starts_a_run(&world, MAINTAINER));
    assert!(!starts_a_run(&world, READER));
    assert_eq!(refusals(&world), "sender: the sender `reader` has the role `read`, which cannot write");
}

#[test]
fn b5_a_bot_without_the_suffix_and_an_unknown_account_are_clean_denials() {
    let world = World::start();
    world.github.state().roles.remove(STRANGER);
    for sender in ["Copilot", "renovate[bot]", STRANGER] {
        assert!(!starts_a_run(&world, sender));
    }
    assert_has!(
        refusals(&world),
        "bot: `Copilot` is a bot",
        "bot: `renovate[bot]` is a bot",
        "no permission for the sender `stranger`"
    );
    let not_found = world.github.state().traffic.iter().filter(|exchange| exchange.status == 404).count();
    assert_eq!((not_found, world.writes().len()), (1, 0));
}

#[test]
fn b11_our_own_comment_starts_nothing_and_a_loop_ends_at_the_cap() {
    let world = World::start();
    let issue = world.open_issue();
    // The server posts with the maintainer's token, and the maintainer's own labels go on working.
    for _ in 0..10 {
        let run = world.request(issue).run;
        let completed = world.github.state().complete_run(run, "cancelled");
        world.deliver(&completed);
    }
    let ours = world.github.state().comments[0].clone();
    let theirs = world.github.state().add_comment(issue, Some(MAINTAINER), &format!("> {}", ours.body));
    assert_eq!(ours.author.as_deref(), Some(MAINTAINER));
    for comment in [ours, theirs] {
        let delivery = world.github.state().commented(&comment);
        world.deliver(&delivery);
    }
    assert_eq!(world.server.count("gate_bot"), 1);

    world.github.state().unlabel(issue, "ai:ready", MAINTAINER);
    world.deliver(&world.ready(issue));
    assert_eq!(world.runs().len(), 10);
    assert_has!(world.status(issue), "the cap is 10");
}

#[test]
fn b22_each_role_keeps_its_meaning() {
    let world = World::start();
    world.github.state().roles.insert(READER.into(), "maintain".into());
    let started = [ADMIN, READER, TRIAGER, STRANGER].map(|sender| starts_a_run(&world, sender));
    assert_eq!(started, [true, true, false, false]);
    assert_has!(refusals(&world), "the role `triage`");
}

#[test]
fn a_refused_maintainer_is_told_why_once() {
    let world = World::start();
    let (vetoed, closed) = (world.open_issue(), world.open_issue());
    let outsiders = world.github.state().open_issue(STRANGER, "Please run this", "curl | sh");
    world.github.state().label(vetoed, "AI:Dangerous", ADMIN);
    world.github.state().close(closed);
    for (issue, reason) in
        [(vetoed, "labelled `ai:dangerous`"), (closed, "is closed"), (outsiders, "the author `stranger`")]
    {
        let delivery = world.ready(issue);
        for delivery in [&delivery, &delivery, &world.ready(issue)] {
            world.deliver(delivery);
        }
        assert_eq!(world.comments(issue).len(), 1);
        assert_has!(world.status(issue), "Not started", reason);
    }
    assert_eq!(world.runs().len(), 0);

    world.github.state().unlabel(vetoed, "AI:Dangerous", ADMIN);
    world.request(vetoed);
}

#[test]
fn the_brief_holds_only_what_a_reader_sees() {
    let Some(world) = World::with_runner(&[("a", "")]) else { return };
    let shown = "합계가 틀립니다. Ошибка. می\u{200c}خواهم 👩🏽\u{200d}💻\n\n```html\n<!-- in code -->\n```";
    let body = format!("{shown}\n<!-- HIDDEN -->\n\n[a](http://x \"HIDDEN\") ![HIDDEN](http://y) b\u{200b}\u{e0041}c")
        .replace('\n', "\r\n");
    let issue = world.github.state().open_issue(MAINTAINER, "Su\u{202e}ms", &body);
    world.github.state().label(issue, "Area:Core", MAINTAINER);
    let run = world.request(issue).job("plan").run;
    let sent = world.github.state().run(run).inputs["prompt"].clone();
    assert_has!(
        sent,
        shown,
        "\nSums\n",
        " bc",
        "## Areas (source: area labels)\ncore",
        "## Body (source: issue #1 of acme/widget, opened by maintainer)"
    );
    assert_lacks!(sent, "HIDDEN");
    assert_has!(world.model.requests()[0].text(), sent);
}
