//! Follows one pod's log through restarts, rotations and broken connections, taking each line once.
//!
//! The place is found again by the cursor's own line, never by `sinceTime`: the kubelet filters every line by its stamp,
//! which would hide all that is logged after a clock steps back. Nor is it found by container ID, as a pod's status
//! lags behind its log.

mod follower;
mod reader;
mod requests;

pub use follower::{FollowEnd, Follower};
pub use requests::Reading;
