//! Requests to one cluster, and their replies as inputs. It knows neither the analysis nor when to ask.
//!
//! Everything that a watched cluster sends is untrusted.

mod access;
mod client;
mod collections;
mod connection;
mod environment;
mod error;
mod follow;
mod kubeconfig;
pub mod lookups;
mod nodes;
pub mod objects;
pub mod pods;
mod reply;
mod scrape;
mod servers;
mod splitter;
mod system;
mod target;
mod throttle;
mod update;
mod watch;
mod wire;

pub use access::{Access, NoAccess};
pub use client::client;
pub use collections::{CollectionEnd, CollectionWatch, LastList};
pub use connection::{Connection, Refusal, escaped};
pub use environment::Environment;
pub use error::RequestError;
pub use follow::{FollowEnd, Follower, Reading};
pub use reply::Reply;
pub use scrape::scrape;
pub use servers::Servers;
pub use system::{Clock, System};
pub use target::{Owner, Target};
pub use throttle::{Throttle, Turn};
pub use update::{LogLines, Update};
pub use watch::{Change, Query, Watch};
