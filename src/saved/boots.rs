//! Tells first boots apart in saved logs, where replicas of one cluster may each have done a part of one.

use crate::api::{Duration, Time};

/// Replicas that race for one object log it within this.
const RACE: Duration = Duration::millis(500);
/// From the PriorityClasses to the `kubernetes` Service or back, with a crash between them.
const ONE_BOOT: Duration = Duration::minutes(10);

/// When the latest first boot created its PriorityClasses and its `kubernetes` Service.
#[derive(Debug, Default)]
pub struct Boots([Option<Time>; 2]);

impl Boots {
    /// Notes one of the two signs, and tells whether it is the first of a boot.
    pub fn is_another(&mut self, is_priority_class: bool, time: Time) -> bool {
        let (this, other) = (usize::from(is_priority_class), usize::from(!is_priority_class));
        let is_same = match (self.0[this], self.0[other]) {
            (Some(earlier), _) => (time - earlier).abs() <= RACE,
            (None, other) => other.is_some_and(|other| (time - other).abs() <= ONE_BOOT),
        };
        if !is_same {
            self.0 = [None; 2];
        }
        self.0[this] = Some(time);
        !is_same
    }
}
