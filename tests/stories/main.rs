//! Stories: the real binaries between the fake GitHub and a scripted model.
//!
//! A test named `invariant_N_...` keeps that invariant of docs/architecture.md. One named `bN_...` repeats a fault
//! that other bots have had; docs/testing.md lists them.

mod agents;
mod authority;
mod branches;
mod ci;
mod commands;
mod dispatch;
mod feedback;
mod gates;
mod guards;
mod kit;
mod local;
mod outcomes;
mod plans;
mod proof;
mod publishing;
mod queue;
mod receiver;
mod rounds;
mod sandbox;
mod workflow;
