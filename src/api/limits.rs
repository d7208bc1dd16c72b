//! Bounds on what one report holds. `docs/guarantees.md` says what happens past each.

/// Admission webhooks listed by name.
pub const WEBHOOKS: usize = 256;
/// Conversion webhooks listed by name, and likewise aggregated APIs.
pub const EXTENSIONS: usize = 64;
/// Services and API groups in a timeline.
pub const ARRIVALS: usize = 1000;
/// The names of those Services and groups, together.
pub const ARRIVAL_BYTES: usize = 48 * 1024;
/// kube-apiserver processes.
pub const PROCESSES: usize = 32;
/// Pods whose place in the log is remembered.
pub const STREAMS: usize = 32;
/// Storage stalls.
pub const STALLS: usize = 64;
/// Gaps in the log.
pub const GAPS: usize = 16;
/// Outages of the API.
pub const OUTAGES: usize = 16;
/// Processes whose counters are remembered.
pub const SCRAPES: usize = 16;
/// Recently created Services, which explain a webhook's first failures.
pub const RECENT_SERVICES: usize = 32;
/// Bytes in a name; the longest that Kubernetes allows.
pub const NAME: usize = 253;
/// Bytes of quoted log text.
pub const MESSAGE: usize = 400;
/// Bytes in a condition's message or an Event's note, which the API caps at 1,024.
pub const NOTE: usize = 1000;
/// Bytes in a status, as the apiserver stores it.
pub const STATUS_BYTES: usize = 512 * 1024;
/// The part of those that its checkpoint may take.
pub const CHECKPOINT_BYTES: usize = 128 * 1024;
