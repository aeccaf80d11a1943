//! The public listener.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
};

use labelwright_testkit::{
    assert_has, assert_lacks, eventually,
    github::{Delivery, Fault, MAINTAINER},
    server::{SECRET, sign},
    tools,
    world::World,
};
use serde_json::{Value, json};

fn stored(world: &World) -> usize {
    world.server.query("SELECT digest FROM delivery").len()
}

fn post_signed(world: &World, event: &str, content_type: &str, body: &[u8]) -> (u16, String) {
    let headers =
        [("x-github-event", event), ("content-type", content_type), ("x-hub-signature-256", &sign(SECRET, body))];
    world.server.post(&headers, body.to_vec())
}

/// Sends the start of a signed-looking upload, and returns all that the server says before it hangs up.
fn begin_upload(world: &World, length: usize) -> String {
    let mut stream = TcpStream::connect(world.server.url.trim_start_matches("http://")).unwrap();
    let signature = sign("guess", b"");
    write!(
        stream,
        "POST /webhook HTTP/1.1\r\nHost: x\r\nX-Hub-Signature-256: {signature}\r\nContent-Length: {length}\r\n\r\n{{"
    )
    .unwrap();
    let mut answer = String::new();
    let _ = stream.read_to_string(&mut answer);
    answer
}

#[test]
fn invariant_1_signed_first() {
    let mut world = World::start();
    let valid = world.ready(world.open_issue()).payload.to_string();
    // A malformed body gets the same answer, which shows that nothing was parsed.
    for body in [valid.as_str(), "{"] {
        let (wrong_key, other_body) = (sign("another", body.as_bytes()), sign(SECRET, b"other"));
        for signature in ["", "sha256=", "sha256=zz", &wrong_key, &other_body] {
            let headers = [("x-github-event", "issues"), ("x-hub-signature-256", signature)];
            assert_eq!(world.server.post(&headers, body.into()).0, 401);
        }
        assert_eq!(world.server.post(&[("x-github-event", "issues")], body.into()).0, 401);
    }
    assert_eq!((stored(&world), world.github.state().traffic.len()), (0, 0));

    world.server.kill();
    for empty in ["", " \n"] {
        world.server.variables[0].1 = empty.into();
        let output = world.server.command().output().unwrap();
        assert!(!output.status.success());
        assert_has!(String::from_utf8_lossy(&output.stderr), "LABELWRIGHT_WEBHOOK_SECRET is empty or not set");
    }
}

#[test]
fn invariant_2_stored_before_answered() {
    let mut world = World::start();
    let delivery = world.ready(world.open_issue());
    assert_eq!(world.server.with_database_locked(|| world.server.deliver(&delivery)), 503);
    assert_eq!((stored(&world), world.github.state().traffic.len()), (0, 0));

    // GitHub hangs, so the answer is all that happens before the kill.
    world.github.state().faults.push(Fault::new("GET", "/permission", 502).delayed(15));
    assert_eq!(world.server.deliver(&delivery), 202);
    eventually("the lookup", || world.github.state().faults.is_empty().then_some(()));
    world.server.kill();
    assert_eq!(world.runs().len(), 0);
    world.server.start();
    world.server.settle();
    assert_eq!(world.runs().len(), 1);
}

#[test]
fn a_malformed_delivery_is_a_400_that_names_the_field() {
    let world = World::start();
    let mut payload = world.ready(world.open_issue()).payload;
    payload["issue"]["number"] = json!("seven");
    let json = "application/json";
    assert_eq!(
        post_signed(&world, "issues", json, payload.to_string().as_bytes()),
        (400, "field `issue.number` has the wrong type or value".into())
    );
    assert_eq!(post_signed(&world, "issues", json, b"\xff"), (400, "the body is not UTF-8".into()));
    assert_eq!(
        post_signed(&world, "issues", "application/x-www-form-urlencoded", b"a=b"),
        (400, "form field `payload` is missing".into())
    );
    assert_eq!(stored(&world), 0);
}

#[test]
fn what_cannot_matter_is_only_counted() {
    let world = World::start();
    let issue = world.open_issue();
    let mut elsewhere = world.ready(issue);
    elsewhere.payload["repository"]["full_name"] = json!("acme/other");
    let other_label = world.github.state().label(issue, "bug", MAINTAINER);
    let ping = Delivery { event: "ping".into(), guid: "1".into(), payload: json!({"zen": "Keep it simple."}) };
    for delivery in [elsewhere, other_label, ping] {
        assert_eq!(world.server.deliver(&delivery), 200);
    }
    assert_eq!(["gate_repository", "gate_label", "irrelevant"].map(|outcome| world.server.count(outcome)), [1, 1, 1]);
    assert_eq!((stored(&world), world.github.state().traffic.len()), (0, 0));
}

#[test]
fn an_oversized_upload_is_refused_unread_and_a_stalled_one_is_dropped() {
    let world = World::start();
    assert_has!(begin_upload(&world, (25 << 20) + 1), "HTTP/1.1 413");
    std::thread::scope(|scope| {
        let stalled = scope.spawn(|| begin_upload(&world, 1000));
        let mut silent = TcpStream::connect(world.server.url.trim_start_matches("http://")).unwrap();
        let mut large = world.ready(world.open_issue());
        large.payload["padding"] = json!("x".repeat(24 << 20));
        assert_eq!(world.server.deliver(&large), 202);
        assert_has!(stalled.join().unwrap(), "HTTP/1.1 408");
        // Returns only because the server hangs up on a connection that never sends its headers.
        silent.read_to_end(&mut Vec::new()).unwrap();
    });
}

#[test]
fn the_public_listener_serves_nothing_else() {
    let world = World::start();
    let status =
        |path: &str| world.server.http.get(format!("{}{path}", world.server.url)).send().unwrap().status().as_u16();
    assert_eq!(["/healthz", "/webhook", "/metrics", "/"].map(status), [200, 405, 404, 404]);
}

#[test]
fn b13_null_accounts_null_bodies_and_new_actions_break_nothing() {
    let world = World::start();
    let empty = world.github.state().open_issue(MAINTAINER, "No body", "");
    let orphan = world.open_issue();
    let mut delivery = world.ready(empty);
    delivery.payload["issue"].as_object_mut().unwrap().remove("author_association");
    delivery.payload["sender"]["email"] = Value::Null;
    world.deliver(&delivery);
    delivery.payload["action"] = json!("field_added");
    assert_eq!(world.server.deliver(&delivery), 200);

    world.github.state().issue(orphan).author = None;
    world.deliver(&world.ready(orphan));
    assert_eq!(world.runs().len(), 1);
    assert_has!(world.status(orphan), "the author's account no longer exists");
}

#[test]
fn b21_the_bytes_are_verified_as_they_came_in_json_and_in_a_form() {
    let world = World::start();
    let body = "한글 👩🏽\u{200d}💻 a+b=c&d%20 \\u0041 \"quoted\"";
    let payload = || {
        let issue = world.github.state().open_issue(MAINTAINER, "é", body);
        serde_json::to_string_pretty(&world.ready(issue).payload).unwrap().replace('é', "\\u00E9").replace('/', "\\/")
    };
    assert_eq!(post_signed(&world, "issues", "application/json", payload().as_bytes()).0, 202);
    let form = form_urlencoded::Serializer::new(String::new()).append_pair("payload", &payload()).finish();
    assert_eq!(post_signed(&world, "issues", "application/x-www-form-urlencoded", form.as_bytes()).0, 202);
    world.server.settle();
    let runs = world.github.state().runs.clone();
    assert_eq!(runs.len(), 2);
    runs.iter().for_each(|run| assert_has!(run.inputs["prompt"], "\né\n", body));
}

#[test]
fn every_published_example_gets_a_2xx_and_starts_nothing() {
    let Some(package) = tools::package("webhooks-examples") else { return };
    let lists =
        fs::read_dir(package).unwrap().filter_map(|folder| fs::read(folder.unwrap().path().join("index.json")).ok());
    let events: Vec<Value> = lists.flat_map(|json| serde_json::from_slice::<Vec<Value>>(&json).unwrap()).collect();
    let world = World::start();
    let mut examples = Vec::new();
    for event in &events {
        for payload in event["examples"].as_array().unwrap() {
            let mut delivery =
                Delivery { event: event["name"].as_str().unwrap().into(), guid: "1".into(), payload: payload.clone() };
            assert_eq!(world.server.deliver(&delivery), 200, "{} {}", delivery.event, payload["action"]);
            // Again from an allowed repository, so that it is read in full.
            if let Some(name) = delivery.payload.pointer_mut("/repository/full_name") {
                *name = json!("acme/widget");
            }
            assert!(matches!(world.server.deliver(&delivery), 200 | 202), "{} {}", delivery.event, payload["action"]);
            examples.push(delivery);
        }
    }
    assert!(examples.len() > 329);
    world.server.settle();
    assert_eq!((world.server.query("SELECT id FROM request").len(), world.github.state().traffic.len()), (0, 0));

    // The same example does start a run once it has what a request needs.
    let mut example = examples
        .into_iter()
        .find(|example| example.event == "issues" && example.payload["action"] == "labeled")
        .unwrap();
    example.payload["label"]["name"] = json!("ai:ready");
    example.payload["issue"]["number"] = json!(world.open_issue());
    example.payload["repository"]["default_branch"] = json!("main");
    world.github.state().roles.insert(example.payload["sender"]["login"].as_str().unwrap().into(), "write".into());
    world.deliver(&example);
    assert_eq!(world.runs().len(), 1);
}

#[test]
fn https_is_served_from_a_certificate_and_key() {
    let mut world = World::unstarted("main", &[], "[tls]\ncertificate = 'cert.pem'\nkey = 'key.pem'");
    let rcgen::CertifiedKey { cert, signing_key } =
        rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    fs::write(world.server.path("cert.pem"), cert.pem()).unwrap();
    assert_has!(String::from_utf8_lossy(&world.server.command().output().unwrap().stderr), "key.pem", "No such file");
    fs::write(world.server.path("key.pem"), signing_key.serialize_pem()).unwrap();
    let trusted = reqwest::Certificate::from_pem(cert.pem().as_bytes()).unwrap();
    world.server.http = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([trusted]).build().unwrap();
    world.server.start();
    assert!(world.server.url.starts_with("https://"));
    world.request(world.open_issue());
}

#[test]
fn secrets_come_from_files_as_editors_save_them_and_stay_out_of_the_logs() {
    let mut world = World::unstarted("main", &[], "");
    let token = world.server.variables[1].1.clone();
    fs::write(world.server.path("secret"), format!("\u{feff}{SECRET}\r\n")).unwrap();
    fs::write(world.server.path("token"), format!("{token}\n")).unwrap();
    let path = |name| world.server.path(name).display().to_string();
    world.server.variables =
        vec![("LABELWRIGHT_WEBHOOK_SECRET_FILE", path("secret")), ("LABELWRIGHT_GITHUB_TOKEN_FILE", path("token"))];
    world.server.start();
    let issue = world.github.state().open_issue(MAINTAINER, "private title", "private body");
    world.request(issue);
    let log = world.server.log();
    assert_lacks!(log, SECRET, token, "private title", "private body", "sha256=");
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["state"] == "running" && line["repository"] == "acme/widget"));
}

#[test]
fn a_stop_waits_for_the_dispatch_under_way() {
    let mut world = World::start();
    let issue = world.open_issue();
    world.github.state().faults.push(Fault::new("POST", "/dispatches", 422).saying("slow refusal").delayed(2));
    world.server.deliver(&world.ready(issue));
    eventually("the dispatch", || world.github.state().faults.is_empty().then_some(()));
    assert!(world.server.stop().success());
    assert_eq!(world.server.query("SELECT phase FROM request"), ["ended"]);
    world.server.start();
    world.server.settle();
    assert_has!(world.status(issue), "slow refusal");
}
