//! Add-on steps: bursts of new Services and API groups, named after what arrived.

use std::collections::BTreeMap;

use super::clock::Clock;
use super::size::stored_length;
use super::timeline::{Window, rank};
use super::{Analysis, StreamId};
use crate::api::{Addon, Arrival, Duration, RecentService, Source, Time, TimelineState, limits, text};

/// Arrivals no further apart than this are one step.
const BURST: Duration = Duration::seconds(2);
const LONGEST_STEP_NAME: usize = 80;

/// What the arrivals take up, kept beside them so that a flood costs no search.
#[derive(Debug, Default)]
pub struct Room {
    bytes: usize,
    latest: Time,
}

impl Room {
    pub fn of(timeline: &TimelineState) -> Self {
        let latest = timeline.arrivals.values().map(|arrival| arrival.time).max().unwrap_or_default();
        Self { bytes: timeline.arrivals.keys().map(|name| stored_length(name.as_bytes())).sum(), latest }
    }
}

impl Analysis {
    pub(super) fn service_created(&mut self, name: &[u8], time: Time) {
        let name = text::clean(name, limits::NAME);
        self.arrive(&name, Arrival { time, source: Source::Log });
        self.service_appeared(&name, time);
        let recent = &mut self.status.checkpoint.recent_services;
        recent.insert(recent.partition_point(|service| service.time <= time), RecentService { name, time });
        if recent.len() > limits::RECENT_SERVICES {
            recent.remove(0);
        }
    }

    pub(super) fn group_announced(&mut self, stream: StreamId, name: &[u8], time: Time) {
        let (name, arrival) = (text::clean(name, limits::NAME), Arrival { time, source: Source::Log });
        if !self.is_rediscovering(stream, time) {
            self.arrive(&name, arrival);
        } else if self.saved && self.spec.expected_addons.contains(&name) {
            keep_first(&mut self.status.timeline.expected, &name, arrival);
        }
    }

    pub(super) fn arrival_in_api(&mut self, name: &str, time: Time) {
        self.arrive(name, Arrival { time, source: Source::API });
    }

    pub(super) fn expected_in_api(&mut self, name: &str, time: Time) {
        keep_first(&mut self.status.timeline.expected, name, Arrival { time, source: Source::API });
    }

    fn arrive(&mut self, name: &str, arrival: Arrival) {
        let (timeline, room) = (&mut self.status.timeline, &mut self.arrival_room);
        let namespace = name.split_once('/').map(|(namespace, _)| namespace);
        for expected in self.spec.expected_addons.iter().filter(|it| *it == name || Some(it.as_str()) == namespace) {
            keep_first(&mut timeline.expected, expected, arrival.clone());
        }
        if timeline.closed_at.is_some() {
            return;
        }
        if !timeline.arrivals.contains_key(name) {
            let length = stored_length(name.as_bytes());
            // The earliest are kept, whatever order they come in.
            while timeline.arrivals.len() >= limits::ARRIVALS || room.bytes + length > limits::ARRIVAL_BYTES {
                if arrival.source == Source::Log || arrival.time < room.latest || self.status.dropped.addons == 0 {
                    self.status.dropped.addons += 1;
                }
                if arrival.time >= room.latest {
                    return;
                }
                let latest = timeline.arrivals.iter().max_by_key(|(_, it)| it.time).map(|(name, _)| name.clone());
                timeline.arrivals.remove(&latest.unwrap_or_default());
                *room = Room::of(timeline);
            }
            (room.bytes, room.latest) = (room.bytes + length, room.latest.max(arrival.time));
        }
        keep_first(&mut timeline.arrivals, name, arrival);
    }

    /// `read` says that everything up to now has been read, so that silence means something.
    pub(super) fn settle_addons(&mut self, window: Option<Window>, read: bool, clock: &mut Clock) {
        let status = &mut self.status;
        status.timeline.expected.retain(|name, _| self.spec.expected_addons.contains(name));
        let within = |&(time, _): &(Time, &str)| window.is_some_and(|window| time <= window.closes);
        let arrivals: Vec<(Time, &str)> = in_order(&status.timeline).into_iter().take_while(within).collect();
        status.addons = arrivals.chunk_by(|one, next| next.0 - one.0 <= BURST).map(step).collect();
        if !read {
            return;
        }
        if arrivals.len() < status.timeline.arrivals.len() {
            // Whatever did not fit came later still, and is no part of the bootstrap either.
            status.dropped.addons = 0;
        }
        if window.is_none_or(|window| clock.passed(window.closes + self.skew)) {
            status.timeline.closed_at = window.map(|window| window.closes);
            status.timeline.arrivals.clear();
            self.arrival_room = Room::default();
        }
    }
}

fn keep_first(arrivals: &mut BTreeMap<String, Arrival>, name: &str, new: Arrival) {
    match arrivals.get_mut(name) {
        Some(old) if rank(new.time, &new.source) < rank(old.time, &old.source) => *old = new,
        Some(_) => {}
        None => drop(arrivals.insert(name.to_owned(), new)),
    }
}

pub(super) fn in_order(timeline: &TimelineState) -> Vec<(Time, &str)> {
    let mut arrivals: Vec<_> = timeline.arrivals.iter().map(|(name, arrival)| (arrival.time, name.as_str())).collect();
    arrivals.sort_unstable();
    arrivals
}

fn step(burst: &[(Time, &str)]) -> Addon {
    let (services, api_groups): (Vec<_>, Vec<_>) =
        burst.iter().map(|it| it.1.to_owned()).partition(|it| it.contains('/'));
    let shortest_group = || api_groups.iter().min_by_key(|group| (group.len(), *group)).cloned();
    Addon {
        name: text::clean(name_after(&services).or_else(shortest_group).unwrap_or_default(), LONGEST_STEP_NAME),
        first_seen: burst.first().map(|it| it.0).unwrap_or_default(),
        last_seen: burst.last().map(|it| it.0).unwrap_or_default(),
        services,
        api_groups,
    }
}

/// The words that the Services of the first namespace start with, or else the shortest of their names.
fn name_after(services: &[String]) -> Option<String> {
    let namespace = services.first()?.split_once('/')?.0;
    let names = services.iter().filter_map(|it| it.split_once('/')).filter(|it| it.0 == namespace).map(|it| it.1);
    let shortest = names.clone().min_by_key(|name| (name.len(), *name))?;
    let shared = |name: &str| name.split('-').zip(shortest.split('-')).take_while(|(one, other)| one == other).count();
    let name = match names.map(shared).min()? {
        0 => shortest.to_owned(),
        words => shortest.split('-').take(words).collect::<Vec<_>>().join("-"),
    };
    Some(if name == namespace { name } else { format!("{namespace}/{name}") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_named_after_what_arrived() {
        let name = |names: &[&str]| step(&names.iter().map(|name| (Time::default(), *name)).collect::<Vec<_>>()).name;
        assert_eq!(name(&["cert-manager/cert-manager-webhook", "cert-manager/cert-manager"]), "cert-manager");
        assert_eq!(name(&["shop/cart-api", "shop/cart-metrics", "shop.example"]), "shop/cart");
        assert_eq!(name(&["shop/search", "shop/db"]), "shop/db");
        assert_eq!(name(&["acme.cert-manager.io", "cert-manager.io"]), "cert-manager.io");
    }
}
