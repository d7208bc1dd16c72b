//! The round that everything else hangs on: credentials, the cluster's identity, its pods and its objects.

use std::sync::Arc;
use std::time::Duration as Wait;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::access::{Access, Denied, Target};
use super::connection::{DEADLINE, Fault};
use super::health::Probe;
use super::{Shared, State, follow, objects, pods, wire};
use crate::api::{Duration, MilestoneName, Reason, Time};
use crate::facts::Observation;

/// Smaller differences between clocks are the `Date` header's rounding and the way back.
const NOTICEABLE_SKEW: Duration = Duration::seconds(15);
/// A static pod is listed some seconds after it starts.
const MIRROR_DELAY: Duration = Duration::minutes(1);

struct Survey {
    shared: Arc<Shared>,
    target: Target,
    followers: JoinSet<()>,
    location: usize,
    /// When the Secret and the version are next read, if nothing fails before.
    refresh_at: Instant,
    addons_at: Instant,
}

pub(super) async fn run(shared: Arc<Shared>, target: Target) {
    if let Some(created) = target.owner.as_ref().and_then(|owner| owner.created) {
        shared.lock().analysis.observe(Observation::Reached(MilestoneName::ClusterCreated, created), Time::now());
    }
    if let Some(refusal) = target.refusal(&shared.surroundings.home_namespace) {
        return shared.update(|state| state.health.block(refusal));
    }
    let surroundings = Arc::clone(&shared.surroundings);
    let longest = surroundings.interval(1, if shared.lock().health.provisioning { 20 } else { 3 });
    let retries = ExponentialBuilder::new()
        .with_min_delay(surroundings.interval(1, 60))
        .with_max_delay(longest)
        .without_max_times();
    let mut delays = retries.build();
    let now = Instant::now();
    let mut survey = Survey { shared, target, followers: JoinSet::new(), location: 0, refresh_at: now, addons_at: now };
    loop {
        // Boxed, so that a cluster at rest holds no room for a round.
        match Box::pin(survey.round()).await {
            Some(interval) => {
                delays = retries.build();
                sleep(surroundings.interval(1, 60)).await;
                timeout(interval, survey.shared.survey_now.notified()).await.ok();
            }
            None => {
                survey.refresh_at = Instant::now();
                sleep(delays.next().unwrap_or(longest)).await;
            }
        }
        while survey.followers.try_join_next().is_some() {}
    }
}

/// Reads `kube-system`, whose UID is the cluster's. If that has changed, this never returns.
pub(super) async fn identify(shared: &Shared, access: &Access) -> Result<(), Fault> {
    let reply = access.cluster.open("/api/v1/namespaces/kube-system", &[]).await?;
    let (now, date) = (Time::now(), reply.date());
    let metadata = reply.json::<wire::Object>().await?.metadata;
    let created = metadata.creation_timestamp.filter(|_| !metadata.uid.is_empty()).ok_or(Fault::Malformed)?;
    let replaced = {
        let mut state = shared.lock();
        let known = &state.analysis.status().cluster_id;
        state.replaced |= !known.is_empty() && *known != crate::api::text::clean(&metadata.uid, 64);
        if !state.replaced {
            state.health.provisioning = false;
            let skew = date.map(|date| now - date).filter(|skew| skew.abs() > NOTICEABLE_SKEW);
            state.analysis.set_skew(skew.unwrap_or_default().rounded(Duration::SECOND));
            state.analysis.observe(Observation::Identity { uid: metadata.uid, created }, now);
        }
        state.replaced
    };
    if replaced {
        shared.announce();
        std::future::pending::<()>().await;
    }
    Ok(())
}

impl Survey {
    /// Returns the time until the next round, or `None` if this one failed.
    async fn round(&mut self) -> Option<Wait> {
        let refresh = Instant::now() >= self.refresh_at;
        let current = self.shared.access.borrow().clone();
        let access = match current {
            Some(current) if !refresh => current,
            current => self.refresh_access(current).await?,
        };
        // A cluster that hides kube-system, or has yet to create it, still answers.
        let api = identify(&self.shared, &access).await.or_else(|fault| match fault {
            Fault::Forbidden | Fault::NotFound => Ok(()),
            other => Err(other),
        });
        let was_down = matches!(self.shared.lock().health.api, Probe::Failing { .. });
        let pods = match api {
            Err(fault) if !access.is_hosted => Err(fault),
            _ => pods::find(&access, &mut self.location).await,
        };
        if pods == Err(Fault::Forbidden) {
            self.refresh_at = Instant::now();
        }
        let shared = Arc::clone(&self.shared);
        shared.update(|state| {
            state.health.unblock();
            state.health.note_api(&api);
            state.health.note(|health| &mut health.pods, &pods);
            pods.iter().for_each(|pods| self.follow(state, pods));
        });
        shared.access.send_if_modified(|published| {
            let is_new = !published.as_ref().is_some_and(|published| Arc::ptr_eq(published, &access));
            *published = Some(Arc::clone(&access));
            // Followers that are backing off try again at once.
            is_new || was_down && api.is_ok()
        });
        let interval = match api {
            Ok(()) => Some(self.read_objects(&access, refresh).await),
            Err(_) => None,
        };
        shared.update(|state| state.health.surveyed = true);
        // A refusal that is new may be that of a kube-apiserver that has yet to load its roles.
        let is_denied = shared.lock().health.pods.fault(Time::now()) == Some(Fault::Forbidden);
        interval.filter(|_| pods.is_ok() || is_denied)
    }

    async fn refresh_access(&mut self, current: Option<Arc<Access>>) -> Option<Arc<Access>> {
        let shared = &self.shared;
        let blocked = match self.target.access(&shared.surroundings, current.as_deref()).await {
            Ok(new) => {
                self.refresh_at = Instant::now() + shared.surroundings.interval(5, 1);
                return new.map(Arc::new).or(current);
            }
            Err(Denied::Unanswered(_)) if current.is_some() => return current,
            Err(Denied::Unanswered(message)) => {
                // What keeps the Secret from being read will mostly keep this from being written, and pass as well.
                if !shared.lock().health.is_settled(Time::now()) {
                    return None;
                }
                (Reason::Unreachable, message)
            }
            Err(Denied::NoSecret(message)) if shared.lock().health.provisioning => {
                (Reason::WaitingForControlPlane, message)
            }
            Err(Denied::NoSecret(message)) => (Reason::KubeconfigInvalid, message),
            Err(Denied::Blocked(reason, message)) => (reason, message),
        };
        shared.access.send_replace(None);
        self.followers.shutdown().await;
        shared.update(|state| state.health.block(blocked));
        None
    }

    fn follow(&mut self, state: &mut State, pods: &[pods::Pod]) {
        let (now, is_listed) = (Time::now(), |name: &str| pods.iter().any(|pod| pod.name == name));
        for (name, replica) in &mut state.health.replicas {
            replica.unlisted = !is_listed(name);
        }
        let streams =
            state.analysis.status().checkpoint.streams.iter().filter(|stream| !stream.gone).map(|stream| &stream.pod);
        let gone: Vec<String> =
            streams.filter(|pod| !is_listed(pod) && !state.health.replicas.contains_key(*pod)).cloned().collect();
        gone.iter().for_each(|pod| state.analysis.pod_gone(pod, false));
        for pod in pods {
            if !state.health.replicas.contains_key(&pod.name) {
                if state.health.replicas.len() >= crate::api::limits::STREAMS {
                    continue;
                }
                state.health.replicas.insert(pod.name.clone(), Default::default());
                self.followers.spawn(follow::run(Arc::clone(&self.shared), pod.clone()));
            }
            state.analysis.pod_listed(&pod.name);
            let started = pod.started_at.map(|time| Observation::Reached(MilestoneName::Started, time));
            let ended = pod
                .termination
                .clone()
                .map(|termination| Observation::Terminated { pod: pod.name.clone(), termination });
            started.into_iter().chain(ended).for_each(|observation| state.analysis.observe(observation, now));
        }
    }

    async fn read_objects(&mut self, access: &Access, refresh: bool) -> Wait {
        let shared = &self.shared;
        // The log answers most questions better, so it goes first.
        let backlogs = async {
            while !shared.lock().health.backlogs_read() {
                shared.followed.notified().await;
            }
        };
        timeout(2 * DEADLINE, backlogs).await.ok();
        let now = Time::now();
        let (mut awaited, awaits_mirror, is_late) = {
            let state = shared.lock();
            let timeline = &state.analysis.status().timeline;
            let just_born = timeline.born_at.is_some_and(|born| (now - born).abs() < MIRROR_DELAY);
            let awaits_mirror = just_born && state.health.replicas.is_empty();
            (state.analysis.awaited(now, state.health.has_all_logs(now)), awaits_mirror, timeline.missed_deadline)
        };
        let wants_addons = awaited.addons;
        awaited.addons &= Instant::now() >= self.addons_at;
        let answered = objects::read(shared, &access.cluster, &awaited, refresh).await;
        if awaited.addons && answered {
            self.addons_at = Instant::now() + shared.surroundings.interval(1, 8);
        }

        shared.surroundings.interval(
            1,
            match () {
                () if awaits_mirror || awaited.urgently && !is_late => 60,
                () if shared.lock().analysis.awaits_exit(now) => 20,
                () if awaited.urgently || !answered => 6,
                () if wants_addons && shared.lock().analysis.status().timeline.born_at.is_some() => 4,
                () => 1,
            },
        )
    }
}
