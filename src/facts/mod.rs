//! Log records, API objects and metrics, all as one typed [`Input`], so that there is one analysis.

mod answer;
mod bytes;
mod cause;
mod cause_cache;
mod coverage;
mod etcd;
mod exit;
mod fact;
mod input;
mod metrics;
mod objects;
mod rules;
mod trace;

pub use answer::Answer;
pub use cause::Failure;
pub use coverage::Coverage;
pub use fact::Fact;
pub use input::{Cursor, Input, LogEvent, Moment, Position, Termination};
pub use metrics::{SLOW_ETCD_SECONDS, Scrape, ScrapeReader, WebhookCounters};
pub use objects::*;
pub use rules::{Extractor, is_from_another_component};
pub use trace::Trace;
