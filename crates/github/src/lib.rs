//! The one GitHub client.
//!
//! [`connect`] returns reading and writing as two values, so that each binary can lock the [`Writer`] inside its
//! outward gate. There is no call here that merges, approves or moves a branch.

mod error;
mod exchange;
mod identity;
mod pulls;
mod reads;
mod runs;
mod threads;
mod transport;
mod writes;

use std::sync::Arc;

pub use error::Error;
pub use identity::Credentials;
pub use reads::{GitHub, escape_branch};
pub use runs::Files;
pub use transport::Retries;
pub use writes::{Dispatched, NewPull, NewReview, Status, Writer};

pub fn connect(api_url: &str, credentials: Credentials, retries: Retries) -> Result<(GitHub, Writer), Error> {
    let transport = Arc::new(transport::Transport::new(api_url, credentials, retries)?);
    Ok((GitHub(transport.clone()), Writer(transport)))
}
