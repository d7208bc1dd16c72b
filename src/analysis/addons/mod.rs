//! What has arrived in a cluster, and which of `expectedAddons` have not.

mod steps;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::context::Context;
use super::size::stored_length;
use crate::api::{Addon, Arrival, Source, Status, Time, limits};
use crate::facts::{Answer, Collection};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Addons {
    /// Services and API groups by name, until the timeline closes.
    arrivals: BTreeMap<String, Arrival>,
    steps: Vec<Addon>,
    is_closed: bool,
    expected: BTreeMap<String, Arrival>,
    /// Arrivals that there was no room for.
    dropped: u64,
    /// How many Services and API groups the API has shown.
    #[serde(skip)]
    counted: BTreeMap<Collection, u64>,
    /// What the API last said of those of `expectedAddons` that it did not find.
    #[serde(skip)]
    answers: BTreeMap<String, Answer<()>>,
    #[serde(skip)]
    room: Option<Room>,
}

/// What the arrivals take up, kept beside them so that a flood costs no search.
#[derive(Clone, Copy, Debug)]
struct Room {
    bytes: usize,
    latest: Time,
}

impl Addons {
    /// A Service (`namespace/name`) or an API group.
    pub fn arrive(&mut self, name: &str, arrival: Arrival, context: &Context) {
        self.meet_expectation(name, &arrival, context);
        if self.is_closed {
            return;
        }
        if self.arrivals.contains_key(name) || self.make_room(name, &arrival) {
            keep_first(&mut self.arrivals, name, arrival);
        }
    }

    /// A Service shows its namespace too.
    pub fn meet_expectation(&mut self, name: &str, arrival: &Arrival, context: &Context) {
        let namespace = name.split_once('/').map(|(namespace, _)| namespace);
        for expected in context.spec.expected_addons.iter().filter(|it| *it == name || Some(it.as_str()) == namespace) {
            keep_first(&mut self.expected, expected, arrival.clone());
        }
    }

    /// The earliest are kept, whatever order they come in.
    fn make_room(&mut self, name: &str, arrival: &Arrival) -> bool {
        let length = stored_length(name.as_bytes());
        loop {
            let room = self.room.get_or_insert_with(|| Room::of(&self.arrivals));
            if self.arrivals.len() < limits::ARRIVALS && room.bytes + length <= limits::ARRIVAL_BYTES {
                room.bytes += length;
                room.latest = room.latest.max(arrival.time);
                return true;
            }
            // The API tells of the same ones with every list, so those are counted from its totals.
            self.dropped = if arrival.source == Source::Log { self.dropped + 1 } else { self.dropped.max(1) };
            if arrival.time >= room.latest {
                return false;
            }
            let latest = self.arrivals.iter().max_by_key(|(_, it)| it.time).map(|(name, _)| name.clone());
            self.arrivals.remove(&latest.unwrap_or_default());
            self.room = None;
        }
    }

    /// The API has shown all of `collection`, so what is expected and was not among them is missing.
    pub fn count(&mut self, collection: Collection, total: u64, context: &Context) {
        let of_collection = context.spec.expected_addons.iter().filter(|it| Collection::of_addon(it) == collection);
        self.answers.extend(of_collection.map(|name| (name.clone(), Answer::Absent)));
        if collection != Collection::Namespaces {
            self.counted.insert(collection, total);
        }
        if self.dropped > 0 && !self.is_closed {
            let all: u64 = self.counted.values().sum();
            self.dropped = self.dropped.max(all.saturating_sub(self.arrivals.len() as u64));
        }
    }

    pub fn see_answer(&mut self, name: &str, answer: Answer<()>) {
        self.answers.insert(name.into(), answer);
    }

    /// The `expectedAddons` that have not appeared.
    pub fn awaited<'a>(&'a self, context: &'a Context) -> impl Iterator<Item = &'a str> {
        let expected = context.spec.expected_addons.iter().map(String::as_str);
        expected.filter(|name| !self.expected.contains_key(*name))
    }

    /// Whether one that has not appeared is known to be absent.
    pub fn answer_for(&self, name: &str, context: &Context) -> Answer<()> {
        match context.coverage.access_to(Collection::of_addon(name)) {
            Answer::Found(()) => self.answers.get(name).copied().unwrap_or_default(),
            unreadable => unreadable,
        }
    }

    pub fn last_expected(&self, context: &Context) -> Option<Time> {
        context.spec.expected_addons.iter().filter_map(|name| self.expected.get(name)).map(|it| it.time).max()
    }

    pub fn in_order(&self) -> Vec<(Time, &str)> {
        let mut arrivals: Vec<_> = self.arrivals.iter().map(|(name, arrival)| (arrival.time, name.as_str())).collect();
        arrivals.sort_unstable();
        arrivals
    }

    /// Makes the steps from what arrived until the timeline `closes`.
    pub fn settle(&mut self, closes: Option<Time>, context: &Context) {
        self.expected.retain(|name, _| context.spec.expected_addons.contains(name));
        let mut within = self.in_order();
        within.retain(|&(time, _)| Some(time) <= closes);
        let (steps, has_later) = (steps::steps(&within), within.len() < self.arrivals.len());
        self.steps = steps;
        if has_later && context.coverage.is_caught_up() {
            // Whatever did not fit came later still, and is no part of the bootstrap either.
            self.dropped = 0;
        }
    }

    pub fn close(&mut self) {
        self.is_closed = true;
        self.forget_arrivals();
    }

    pub fn forget_arrivals(&mut self) {
        self.arrivals.clear();
        self.room = None;
    }

    pub fn last_arrival(&self) -> Option<Time> {
        self.steps.last().map(|step| step.last_seen)
    }

    pub fn project(&self, status: &mut Status) {
        status.addons = self.steps.clone();
        status.timeline.expected = self.expected.clone();
        status.dropped.addons = self.dropped;
    }
}

impl Room {
    fn of(arrivals: &BTreeMap<String, Arrival>) -> Self {
        Self {
            bytes: arrivals.keys().map(|name| stored_length(name.as_bytes())).sum(),
            latest: arrivals.values().map(|arrival| arrival.time).max().unwrap_or_default(),
        }
    }
}

fn keep_first(arrivals: &mut BTreeMap<String, Arrival>, name: &str, new: Arrival) {
    if arrivals.get(name).is_none_or(|old| new.source.rank(new.time) < old.source.rank(old.time)) {
        arrivals.insert(name.to_owned(), new);
    }
}
