//! Times Kubernetes cluster bootstraps and explains webhook failures, from what kube-apiserver says about itself.
//!
//! Data flows down this list, and a module imports only from those above it:
//! [`api`], [`log`], [`facts`], [`analysis`], [`render`], [`cluster`], [`operator`], [`cli`].

#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![forbid(unsafe_code)]

pub mod analysis;
pub mod api;
pub mod cli;
pub mod cluster;
pub mod facts;
pub mod log;
pub mod operator;
pub mod render;
