//! Times Kubernetes cluster bootstraps and explains webhook failures, from what kube-apiserver says about itself.
//!
//! `docs/architecture.md` says what each module is for, and which may import which.

#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![forbid(unsafe_code)]

pub mod analysis;
pub mod api;
pub mod cli;
pub mod cluster;
pub mod compare;
pub mod facts;
pub mod log;
pub mod monitor;
pub mod operator;
pub mod render;
pub mod saved;
