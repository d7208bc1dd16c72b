//! Gives klog's times the year and the zone that they lack.

use jiff::civil::DateTime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::Offset;

use crate::api::{Duration, Time};

/// A wrapper's time for a line. As text it is parsed only when needed, which is about once a minute of log.
#[derive(Clone, Copy, Debug, Default)]
pub enum Stamp<'a> {
    #[default]
    None,
    Text(&'a [u8]),
    Known(Time),
}

impl Stamp<'_> {
    pub fn time(self) -> Option<Time> {
        match self {
            Self::None => None,
            Self::Text(text) => {
                DateTimeParser::new().parse_timestamp(text).ok().map(Time::from).filter(|time| time.is_plausible())
            }
            Self::Known(time) => Some(time),
        }
    }

    pub(super) fn or(self, outer: Self) -> Self {
        if matches!(self, Self::None) { outer } else { self }
    }
}

/// The time of day is always klog's own, so that a log gives the same times however it was wrapped.
#[derive(Clone, Debug)]
pub struct Calendar {
    /// A date takes the year that puts it nearest to this.
    reference: Time,
    /// What to add to klog's local time to get UTC.
    zone: Duration,
    latest_minute: Option<([u8; 10], Time)>,
    stamped: bool,
}

impl Calendar {
    pub fn near(reference: Time) -> Self {
        Self { reference, zone: Duration::ZERO, latest_minute: None, stamped: false }
    }

    /// For a log that names no year: it is taken to be from the twelve months up to `now`.
    pub fn until(now: Time) -> Self {
        Self::near(now - Duration::HOUR.times(24 * 180))
    }

    pub(super) fn is_used(&self) -> bool {
        self.latest_minute.is_some()
    }

    pub fn in_zone(self, zone: Duration) -> Self {
        Self { zone, ..self }
    }

    pub(super) fn stamped_zone(&self) -> Option<Duration> {
        self.stamped.then_some(self.zone)
    }

    /// `minute` is `mmdd hh:mm`.
    pub(super) fn date(&mut self, minute: [u8; 10], micros: i64, stamp: Stamp<'_>) -> Option<Time> {
        let within = Duration::from_micros(micros);
        let start = match self.latest_minute {
            Some((latest, start)) if latest == minute => start,
            _ => self.begin_minute(minute, within, stamp)?,
        };
        Some(start + within)
    }

    #[cold]
    fn begin_minute(&mut self, minute: [u8; 10], within: Duration, stamp: Stamp<'_>) -> Option<Time> {
        let stamp = stamp.time();
        let local = nearest(minute, stamp.unwrap_or(self.reference))?;
        if let Some(stamp) = stamp {
            // What is not close to a zone's offset is the delay of a collector.
            let offset = stamp - (local + within);
            let zone = offset.rounded(Duration::minutes(15));
            if (offset - zone).abs() < Duration::minutes(2) && zone.abs() <= Duration::HOUR.times(14) {
                self.zone = zone;
            }
            self.stamped = true;
        }
        self.reference = local + self.zone;
        self.latest_minute = Some((minute, self.reference));
        Some(self.reference)
    }
}

fn nearest(minute: [u8; 10], reference: Time) -> Option<Time> {
    let number = |at: usize| std::str::from_utf8(&minute[at..at + 2]).ok()?.parse::<i8>().ok();
    let (month, day, hour, minute) = (number(0)?, number(2)?, number(5)?, number(8)?);
    let year = Offset::UTC.to_datetime(reference.timestamp()).year();
    let reach = if (month, day) == (2, 29) { -4..=1 } else { -1..=1 };
    reach
        .filter_map(|shift| DateTime::new(year + shift, month, day, hour, minute, 0, 0).ok())
        .filter_map(|local| Offset::UTC.to_timestamp(local).ok().map(Time::from))
        .min_by_key(|&time| (time - reference).abs())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn date(calendar: &mut Calendar, minute: &[u8; 10], stamp: &str) -> String {
        calendar.date(*minute, 0, Stamp::Text(stamp.as_bytes())).unwrap().to_string()
    }

    #[test]
    fn a_log_crosses_new_year() {
        let mut calendar = Calendar::until("2027-06-01T00:00:00Z".parse().unwrap());
        assert_eq!(date(&mut calendar, b"1231 23:59", ""), "2026-12-31T23:59:00Z");
        assert_eq!(date(&mut calendar, b"0101 00:00", ""), "2027-01-01T00:00:00Z");
        assert_eq!(date(&mut calendar, b"1231 23:59", ""), "2026-12-31T23:59:00Z");
    }

    #[test]
    fn a_leap_day_finds_a_leap_year() {
        let mut calendar = Calendar::until("2027-06-01T00:00:00Z".parse().unwrap());
        assert_eq!(date(&mut calendar, b"0229 10:00", ""), "2024-02-29T10:00:00Z");
    }

    #[test]
    fn a_stamp_gives_the_year_and_the_zone_but_not_its_delay() {
        let mut calendar = Calendar::until(Time::now());
        assert_eq!(date(&mut calendar, b"0101 05:00", "2021-12-31T23:30:02Z"), "2021-12-31T23:30:00Z");
    }
}
