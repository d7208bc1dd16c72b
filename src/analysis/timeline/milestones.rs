//! Which of the times that the log and the objects offer are believed.

use serde::{Deserialize, Serialize};

use crate::analysis::control_plane::FirstBoot;
use crate::api::MilestoneName::{self, APIReady, ClusterCreated, NetworkReady, Serving, Started};
use crate::api::{Duration, Milestone, Source, Time};

/// No timeline stays open longer, and a cluster of this age is not new.
pub const LONGEST: Duration = Duration::HOUR.times(6);
/// An object's time counts when it lies this near the cluster's birth, or within `deadline` if that is longer.
pub const NEAR: Duration = Duration::minutes(30);
/// kube-apiserver starts a little before it creates kube-system.
const BEFORE_BIRTH: Duration = Duration::minutes(2);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Milestones {
    /// When kube-system was created.
    born_at: Option<Time>,
    /// The earliest time from each source, until the timeline is final.
    candidates: Vec<Milestone>,
    believed: Vec<Milestone>,
}

/// What decides whether a time is believed.
#[derive(Clone, Copy)]
pub struct Grounds {
    pub first_boot: FirstBoot,
    /// How long after the cluster's birth a time may lie.
    pub reach: Duration,
    /// The bootstrap has been seen unfinished, so it may have taken any time.
    pub witnessed: bool,
    /// What is believed stands, and only a missing milestone can still arrive.
    pub is_closed: bool,
}

impl Milestones {
    pub fn set_birth(&mut self, time: Time) {
        self.born_at = Some(time);
    }

    /// When kube-system was created, if the API has said so.
    pub fn born_at(&self) -> Option<Time> {
        self.born_at
    }

    pub fn birth(&self) -> Option<Time> {
        self.born_at.or_else(|| self.candidate(&APIReady, &Source::Log))
    }

    /// Whether `time` belongs to the bootstrap. Otherwise the object was made again, or the Node was down, since.
    pub fn is_near_birth(&self, time: Time, reach: Duration) -> bool {
        self.birth().is_some_and(|birth| time >= birth - BEFORE_BIRTH && time - birth <= reach)
    }

    pub fn propose(&mut self, new: Milestone) {
        let candidates = &mut self.candidates;
        match candidates.binary_search_by(|old| (&old.name, &old.source).cmp(&(&new.name, &new.source))) {
            // A Cluster made again under the same name is the one that counts.
            Ok(at) if new.name == ClusterCreated => candidates[at] = new,
            Ok(at) => candidates[at].time = candidates[at].time.min(new.time),
            Err(at) => candidates.insert(at, new),
        }
    }

    pub fn candidate(&self, name: &MilestoneName, source: &Source) -> Option<Time> {
        self.candidates.iter().find(|it| it.name == *name && it.source == *source).map(|it| it.time)
    }

    pub fn forget_candidates(&mut self) {
        self.candidates = Vec::new();
    }

    /// As of the last call of [`Self::settle`].
    pub fn believed(&self) -> &[Milestone] {
        &self.believed
    }

    pub fn time_of(&self, name: &MilestoneName) -> Option<Time> {
        self.believed.iter().find(|it| it.name == *name).map(|it| it.time)
    }

    /// The first that happened in the cluster itself.
    pub fn first_in_cluster(&self) -> Option<Time> {
        self.believed.iter().find(|it| it.name != ClusterCreated).map(|it| it.time)
    }

    pub fn would_believe_any(&self, grounds: Grounds) -> bool {
        MilestoneName::ALL.iter().any(|(name, _)| *name != ClusterCreated && self.choose(name, grounds).is_some())
    }

    pub fn settle(&mut self, grounds: Grounds) {
        let held =
            |name: &MilestoneName| self.believed.iter().find(|it| grounds.is_closed && it.name == *name).cloned();
        let all = MilestoneName::ALL.iter().filter_map(|(name, _)| held(name).or_else(|| self.choose(name, grounds)));
        self.believed = all.collect();
        // A Cluster that is younger than its cluster was moved here, or adopted it.
        let in_cluster = self.first_in_cluster().or(self.birth());
        if self.time_of(&ClusterCreated).zip(in_cluster).is_some_and(|(created, next)| created > next) {
            self.believed.remove(0);
        }
    }

    fn choose(&self, name: &MilestoneName, grounds: Grounds) -> Option<Milestone> {
        let logged = match name {
            Started => grounds.first_boot.started_at,
            Serving => grounds.first_boot.serving_at,
            // Every restart logs these again.
            _ => self.candidate(name, &Source::Log).filter(|&time| {
                let in_time = self.birth().is_none_or(|birth| time - birth <= LONGEST);
                grounds.first_boot.is_logged && (in_time || grounds.witnessed)
            }),
        };
        let from_api = self.candidate(name, &Source::API).filter(|&time| match name {
            ClusterCreated | NetworkReady => true,
            Started => self.choose(&APIReady, grounds).is_some_and(|it| time <= it.time && it.time - time <= NEAR),
            _ => self.is_near_birth(time, grounds.reach),
        });
        let tellings = [logged.map(|time| (time, Source::Log)), from_api.map(|time| (time, Source::API))];
        let (time, source) = tellings.into_iter().flatten().min_by_key(|(time, source)| source.rank(*time))?;
        Some(Milestone { name: name.clone(), time, source })
    }
}
