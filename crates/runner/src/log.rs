//! Progress lines. Nothing else prints, so no text can leak a secret or act as a workflow command.

use std::{
    env,
    io::{self, Write},
    sync::LazyLock,
    time::Instant,
};

use labelwright_core::text::{outgoing, redact::Redactor};

const SECRET_VARIABLES: [&str; 4] = ["GITHUB_TOKEN", "GEMINI_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"];

pub static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| {
    let values = SECRET_VARIABLES.map(|name| env::var(name).unwrap_or_default());
    Redactor::new(values.iter().map(String::as_str))
});

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

pub fn line(text: &str) {
    let text = outgoing::log(text.trim_end(), &REDACTOR).replace('\n', "\n         ");
    // A closed pipe must not end the work.
    let _ = writeln!(io::stderr(), "{:6.1}s  {text}", START.elapsed().as_secs_f64());
}

macro_rules! say {
    ($($format:tt)*) => { $crate::log::line(&format!($($format)*)) };
}
pub(crate) use say;
