//! The test kit itself: that its checks can fail.

use std::{collections::BTreeSet, process::Command};

use labelwright_testkit::{
    assert_has,
    conformance::Description,
    github::MAINTAINER,
    model::{self, Reply, Role},
    sample, tools,
    world::World,
};
use serde_json::json;

#[test]
fn traffic_that_departs_from_githubs_description_is_caught() {
    let Some(description) = tools::package("openapi").and(Description::load()) else { return };
    let world = World::start();
    let mut delivery = world.ready(world.open_issue());
    world.deliver(&delivery);
    let mut call = world.github.state().traffic.iter().find(|call| call.path.ends_with("/dispatches")).unwrap().clone();
    call.request = json!({"branch": "main"});
    call.response["workflow_run_id"] = json!("1");
    call.query.insert("force".into(), "1".into());
    assert_has!(
        description.exchange_problems(&call).join("\n"),
        "\"ref\" is a required",
        "no field `branch`",
        "/workflow_run_id",
        "no parameter `force`"
    );
    call.path += "/more";
    assert_has!(description.exchange_problems(&call)[0], "no such operation");
    delivery.payload["issue"]["title"] = json!(null);
    assert_has!(description.delivery_problems(&delivery)[0], "/issue/title");
}

#[test]
fn every_graphql_operation_fits_githubs_schema() {
    const VALIDATE: &str = "const [library, schema, query] = process.argv.slice(1), graphql = require(library), json = require(schema);\
        console.log(graphql.validate(graphql.buildClientSchema(json.data ?? json, {assumeValid: true}), graphql.parse(query)).join())";
    let tools = (tools::program("node"), tools::package("graphql"), tools::package("graphql-schema/schema.json"));
    let ((Some(node), Some(library), Some(schema)), Some(world)) = (tools, World::with_runner(&[])) else { return };
    let issue = world.open_issue();
    for verdict in ["PASS", "NEEDS_CHANGES", "PASS"] {
        world.model.queue(Role::Evaluator, [Reply::Text(sample::review(verdict, "None."))]);
        world.run(issue);
    }
    world.github.state().max_page_size = 1;
    let first = world.github.state().add_inline(2, MAINTAINER, "sum.sh", (1, 1), "One.").id;
    world.github.state().add_reply(first, MAINTAINER, "Two.");
    let review = world.github.state().add_review(2, MAINTAINER, "/ai-plan");
    world.run_started_by(|| _ = world.announce(&review)).job("plan");
    let queries: BTreeSet<_> = world
        .github
        .state()
        .traffic
        .iter()
        .filter_map(|call| call.request["query"].as_str().map(str::to_owned))
        .collect();
    let problems = |query: &str| {
        let output = Command::new(&node).args(["-e", VALIDATE]).args([&library, &schema]).arg(query).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap().trim().to_owned()
    };
    assert_eq!(queries.iter().map(|query| problems(query)).collect::<Vec<_>>(), [""; 9]);
    assert_has!(problems("{ viewer { nickname } }"), "Cannot query field");
}

#[test]
fn the_scripted_model_refuses_a_call_that_lost_its_signature() {
    let model = sample::model();
    let call = json!({"role": "model", "parts": [{"functionCall": {"name": "search", "args": {}}}]});
    let request = reqwest::blocking::Client::new().post(format!("{}/v1beta/models/m:generateContent", model.url));
    let response = request.header("x-goog-api-key", model::KEY).json(&json!({"contents": [call]})).send().unwrap();
    assert_eq!(response.status(), 400);
    assert_has!(response.text().unwrap(), "thought_signature");
}
