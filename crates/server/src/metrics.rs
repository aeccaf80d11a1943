//! Counts deliveries, and shows the counts on the admin listener.

use std::sync::Arc;

use axum::{Router, extract::State, http::header::CONTENT_TYPE, response::IntoResponse, routing::get};
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};

pub struct Metrics {
    registry: Registry,
    deliveries: Family<[(&'static str, String); 1], Counter>,
}

impl Metrics {
    pub fn new() -> Self {
        let (mut registry, deliveries) = (Registry::with_prefix("labelwright"), Family::default());
        registry.register(
            "deliveries",
            "Webhook deliveries since the start, by what became of them",
            deliveries.clone(),
        );
        Self { registry, deliveries }
    }

    pub fn count_delivery(&self, outcome: String) {
        self.deliveries.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub fn router(self: Arc<Self>) -> Router {
        Router::new().route("/metrics", get(show)).with_state(self)
    }
}

async fn show(State(metrics): State<Arc<Metrics>>) -> impl IntoResponse {
    let mut text = String::new();
    encode(&mut text, &metrics.registry).expect("writing to a string");
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}
