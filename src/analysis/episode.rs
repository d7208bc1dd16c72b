//! The state of one webhook or aggregated API, from its failures and the evidence on them.

use super::Moment;
use super::clock::Clock;
use crate::api::{Cause, Duration, Episode, Policy, Spec, State, Time, Trouble, limits, text};
use crate::facts::Failure;

/// Time without a failure before evidence ends an outage. Each relapse doubles it.
const HOLD: Duration = Duration::seconds(30);
/// The same for an install, which raised nothing and so cannot flap.
const INSTALL_HOLD: Duration = Duration::seconds(5);
const LONGEST_HOLD: Duration = Duration::HOUR;

pub fn state(episode: &Episode, spec: &Spec, clock: &mut Clock) -> State {
    let quiet = spec.quiet_period();
    let (active, hold) = if episode.is_install() {
        (State::Installing, INSTALL_HOLD.min(quiet))
    } else {
        (State::Failing, HOLD.min(quiet).times(1 << episode.relapses.min(16)).min(LONGEST_HOLD))
    };
    let (ended, wait) = match episode {
        Episode { removed: true, .. } => return State::Removed,
        Episode { succeeded: true, .. } => (State::Recovered, hold),
        Episode { broken: true, .. } => return active,
        Episode { restored: true, .. } => (State::Recovered, hold),
        Episode { unanswered: true, .. } if active == State::Failing => (State::Quiet, quiet.max(LONGEST_HOLD)),
        _ => (State::Quiet, quiet.max(hold)),
    };
    if clock.passed(episode.last + wait) { ended } else { active }
}

pub fn is_active(trouble: &Trouble, spec: &Spec, now: Time) -> bool {
    trouble.episode.as_ref().is_some_and(|episode| state(episode, spec, &mut Clock::at(now)).is_active())
}

/// Folds in one failure. Without a `failure`, only a counter showed it.
pub fn fail(trouble: &mut Trouble, spec: &Spec, policy: Policy, failure: Option<&Failure<'_>>, moment: Moment) {
    let seen = moment.seen;
    let is_new_run = !is_active(trouble, spec, seen) && trouble.episode.as_ref().is_none_or(|it| seen > it.last);
    if is_new_run {
        trouble.episode = Some(next_run(trouble.episode.take(), seen));
        (trouble.cause, trouble.backend) = (Some(Cause::Unknown), None);
        trouble.message.clear();
    }
    let Some(episode) = &mut trouble.episode else { return };
    let is_latest = seen >= episode.last;
    (episode.first, episode.last) = (episode.first.min(seen), episode.last.max(seen));
    episode.not_an_install |= episode.last - episode.first > spec.install_grace();
    episode.not_an_install |= failure.is_some_and(|failure| !failure.cause.explained_by_install());
    // Another replica's backlog may hold failures of an earlier run.
    if episode.since - seen < spec.quiet_period() {
        episode.since = episode.since.min(seen);
        let (this, other) = match policy {
            Policy::Open => (&mut episode.last_open, &mut episode.last_closed),
            Policy::Closed => (&mut episode.last_closed, &mut episode.last_open),
        };
        *this = (*this).max(Some(seen));
        // Its policy has been changed since.
        other.take_if(|other| seen - *other > spec.quiet_period());
    }
    if is_latest {
        (episode.restored, episode.succeeded) = (false, false);
    }
    trouble.first_failure = Some(trouble.first_failure.map_or(moment.logged, |first| first.min(moment.logged)));
    trouble.last_failure = trouble.last_failure.max(Some(moment.logged));
    if let Some(failure) = failure.filter(|_| is_latest || trouble.message.is_empty()) {
        trouble.cause = Some(failure.cause.clone());
        text::clean_into(&mut trouble.message, failure.message, limits::MESSAGE);
        name_service(&mut trouble.service, failure.service_host);
    }
}

fn next_run(earlier: Option<Episode>, seen: Time) -> Episode {
    let run = Episode { first: seen, since: seen, last: seen, ..Episode::default() };
    // What was removed and fails again has been installed again.
    let Some(earlier) = earlier.filter(|earlier| !earlier.removed) else { return run };
    let relapsed = !earlier.is_install() && seen - earlier.last < LONGEST_HOLD.times(2);
    Episode {
        first: earlier.first,
        relapses: if relapsed { earlier.relapses.saturating_add(1) } else { 0 },
        newly_installed: earlier.newly_installed,
        not_an_install: earlier.not_an_install,
        ..run
    }
}

/// `host` is `name.namespace`.
fn name_service(service: &mut String, host: &[u8]) {
    let Some(dot) = memchr::memchr(b'.', host) else { return };
    let (name, namespace) = (&host[..dot], &host[dot + 1..]);
    if service.len() != host.len() || !service.as_bytes().starts_with(namespace) || !service.as_bytes().ends_with(name)
    {
        *service = text::clean([namespace, name].join(&b'/'), limits::NAME);
    }
}
