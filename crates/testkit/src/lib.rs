//! Stand-ins for GitHub and for a model, and handles on the real binaries. For tests and the demo; never released.
//!
//! Everything here is written from GitHub's and Gemini's descriptions and shares no code with the product, so that a
//! mistake cannot hide by being made on both sides. It panics when something is wrong.

pub mod actions;
pub mod conformance;
pub mod git;
pub mod github;
pub mod model;
pub mod sample;
pub mod server;
pub mod tools;
pub mod workflow;
pub mod world;

use std::{
    net::TcpListener,
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use axum::{Router, extract::DefaultBodyLimit};
use tokio::runtime::Runtime;

/// The stand-ins serve from here, so that tests can be plain blocking code.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// A loopback port, and its address.
fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

fn serve(listener: TcpListener, router: Router) {
    listener.set_nonblocking(true).unwrap();
    let router = router.layer(DefaultBodyLimit::disable());
    RUNTIME.spawn(async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await });
}

/// Prints while unwinding. A closed pipe must not panic again, or the server would be left running.
fn report(text: &str) {
    if std::io::Write::write_all(&mut std::io::stderr(), b"\n").is_ok() {
        eprintln!("{text}");
    }
}

/// Waits for `probe` to find something. The deadline only ends a test that has already failed.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// Fails unless the text holds every one of the parts.
#[macro_export]
macro_rules! assert_has {
    ($text:expr, $($part:expr),+ $(,)?) => {{
        let text = $text.to_string();
        $(assert!(text.contains(&$part.to_string()), "expected {:?} in:\n{text}", $part);)+
    }};
}

#[macro_export]
macro_rules! assert_lacks {
    ($text:expr, $($part:expr),+ $(,)?) => {{
        let text = $text.to_string();
        $(assert!(!text.contains(&$part.to_string()), "did not expect {:?} in:\n{text}", $part);)+
    }};
}
