//! The spans between milestones.

use crate::api::MilestoneName::ClusterCreated;
use crate::api::{Duration, Milestone, Phase, PhaseName, Time};

pub fn phases(milestones: &[Milestone], last_addon: Option<Time>) -> Vec<Phase> {
    let Some((first, later)) = milestones.split_first() else { return Vec::new() };
    let ends = later.iter().enumerate().filter_map(|(at, milestone)| {
        // Without a start, what lies between the Cluster and the first sign of life is still provisioning.
        let name =
            if at == 0 && first.name == ClusterCreated { Some(PhaseName::Provisioning) } else { milestone.name.ends() };
        Some((name?, milestone.time))
    });
    // Offsets are rounded rather than durations, so that the phases add up.
    let offset = |time: Time| (time - first.time).rounded(Duration::MILLISECOND);
    let mut started_at = first.time;
    let phase = |(name, end): (PhaseName, Time)| {
        let end = end.max(started_at);
        let phase = Phase { name, started_at, duration: offset(end) - offset(started_at) };
        started_at = end;
        phase
    };
    ends.chain(last_addon.map(|time| (PhaseName::Addons, time))).map(phase).collect()
}
