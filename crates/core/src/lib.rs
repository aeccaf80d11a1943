//! Labelwright's decisions and formats. Nothing here does I/O, so the server and the runner judge a request with
//! the same code.

pub mod authority;
pub mod brief;
pub mod dispatch;
pub mod entities;
pub mod event;
pub mod gates;
pub mod guards;
pub mod labels;
pub mod names;
pub mod outcome;
pub mod plan;
pub mod policy;
pub mod progress;
pub mod review;
mod sections;
pub mod state;
pub mod text;

#[cfg(test)]
mod samples;
