//! The client against single canned answers. Whole conversations are in the stories.

use std::time::Duration;

use labelwright_core::{dispatch::Inputs, entities::Account};
use labelwright_github::{Credentials, Dispatched, Error, GitHub, Retries, Writer, connect};
use serde_json::json;
use wiremock::{
    Mock, MockServer, ResponseTemplate,
    matchers::{any, header, method, path},
};

fn client(url: &str, retries: Retries) -> (GitHub, Writer) {
    connect(url, Credentials::Token("made-up".into()), retries).unwrap()
}

async fn answering(answer: ResponseTemplate) -> MockServer {
    let server = MockServer::start().await;
    Mock::given(any()).respond_with(answer).mount(&server).await;
    server
}

async fn calls(server: &MockServer) -> usize {
    server.received_requests().await.unwrap().len()
}

#[tokio::test]
async fn a_dispatch_is_sent_once_even_by_a_client_that_retries() {
    let server = answering(ResponseTemplate::new(503)).await;
    let (_, writer) = client(&server.uri(), Retries::ForAMinuteOrTwo);
    let answer = writer.dispatch("a/b", "main", &Inputs::default(), true).await;
    assert!(matches!(answer, Err(Error::Unclear(_))), "{answer:?}");
    assert_eq!(calls(&server).await, 1);
}

#[tokio::test]
async fn a_rate_limit_is_no_denial_and_silences_later_calls() {
    let server = answering(ResponseTemplate::new(403).insert_header("retry-after", "90")).await;
    let (github, _) = client(&server.uri(), Retries::Never);
    for _ in 0..2 {
        let answer = github.access("a/b", Some(&Account { id: 1, login: "x".into(), kind: None })).await;
        assert!(matches!(answer, Err(Error::RateLimited { wait }) if wait > Duration::from_secs(80)), "{answer:?}");
    }
    assert_eq!(calls(&server).await, 1);
}

#[tokio::test]
async fn a_write_follows_a_renamed_repository_as_a_write() {
    let server = MockServer::start().await;
    let moved = ResponseTemplate::new(307).insert_header("location", format!("{}/repositories/1/moved", server.uri()));
    let at_new_address = Mock::given(path("/repositories/1/moved")).and(method("POST"));
    at_new_address
        .and(header("authorization", "Bearer made-up"))
        .respond_with(ResponseTemplate::new(204))
        .mount(&server)
        .await;
    Mock::given(any()).respond_with(moved).mount(&server).await;
    let (_, writer) = client(&server.uri(), Retries::Never);
    assert_eq!(writer.dispatch("a/b", "main", &Inputs::default(), true).await.unwrap(), Dispatched::Unnamed);
}

#[tokio::test]
async fn enterprise_server_has_graphql_beside_its_rest_api() {
    let data = json!({"data": {"repository": {"subject": {"lastEditedAt": "2027-01-01T00:00:00Z", "editor": null}}}});
    let server = answering(ResponseTemplate::new(200).set_body_json(data)).await;
    let (github, _) = client(&format!("{}/api/v3/", server.uri()), Retries::Never);
    assert!(github.last_body_edit("a/b", 7).await.unwrap().is_some());
    assert!(github.issue("a/b", 7).await.is_err());
    let requests = server.received_requests().await.unwrap();
    assert_eq!([requests[0].url.path(), requests[1].url.path()], ["/api/graphql", "/api/v3/repos/a/b/issues/7"]);
    assert_eq!(requests[1].headers["x-github-api-version"], "2022-11-28");
}

#[tokio::test]
async fn a_graphql_error_is_never_read_as_not_edited() {
    let body = json!({"data": {"repository": {"subject": {}}}, "errors": [{"message": "Something went wrong"}]});
    let server = answering(ResponseTemplate::new(200).set_body_json(body)).await;
    let error = client(&server.uri(), Retries::Never).0.last_body_edit("a/b", 7).await.unwrap_err();
    assert!(error.to_string().contains("Something went wrong"), "{error}");
}
