//! Labelwright's decisions and formats. Nothing here does I/O, so the server and the runner judge a request with
//! the same code.

pub mod authority;
pub mod brief;
pub mod ci;
pub mod command;
pub mod dispatch;
pub mod entities;
pub mod event;
pub mod feedback;
pub mod gates;
pub mod guards;
pub mod inline;
pub mod labels;
pub mod limits;
pub mod names;
pub mod outcome;
pub mod plan;
pub mod policy;
pub mod progress;
pub mod proof;
pub mod region;
pub mod request_id;
pub mod review;
mod sections;
pub mod state;
pub mod test_code;
pub mod text;
pub mod trigger;

#[cfg(test)]
mod samples;
