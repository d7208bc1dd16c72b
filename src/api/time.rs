//! Times and durations, both exact to the microsecond.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const YEAR_1: i64 = -62_135_596_800_000_000;
const YEAR_3000: i64 = 32_503_680_000_000_000;
const YEAR_9999: i64 = 253_370_764_800_000_000;

/// Microseconds since the Unix epoch, written as RFC 3339.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    pub fn now() -> Self {
        Timestamp::now().into()
    }

    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    pub const fn micros(self) -> i64 {
        self.0
    }

    pub const fn truncated(self, unit: Duration) -> Self {
        Self(self.0 - self.0.rem_euclid(unit.0))
    }

    /// Whether a clock, even a wrong one, could show it.
    pub fn is_plausible(self) -> bool {
        (0..YEAR_3000).contains(&self.0)
    }

    /// Within the years that the API accepts, so that no input can make a status unwritable.
    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_microsecond(self.0.clamp(YEAR_1, YEAR_9999)).unwrap_or(Timestamp::UNIX_EPOCH)
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_microsecond())
    }
}

impl FromStr for Time {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<Timestamp>().map(Self::from)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = if self.0 % Duration::SECOND.0 == 0 { 0 } else { 6 };
        write!(f, "{:.digits$}", self.timestamp())
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.0))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.0))
    }
}

impl Sub for Time {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration(self.0.saturating_sub(earlier.0))
    }
}

/// Signed microseconds, written as Go writes durations.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(i64);

impl Duration {
    pub const ZERO: Self = Self(0);
    pub const MILLISECOND: Self = Self::millis(1);
    pub const SECOND: Self = Self::seconds(1);
    pub const HOUR: Self = Self::minutes(60);

    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    pub const fn millis(millis: i64) -> Self {
        Self(millis.saturating_mul(1000))
    }

    pub const fn seconds(seconds: i64) -> Self {
        Self::millis(seconds.saturating_mul(1000))
    }

    pub const fn minutes(minutes: i64) -> Self {
        Self::seconds(minutes * 60)
    }

    pub const fn micros(self) -> i64 {
        self.0
    }

    pub fn as_seconds(self) -> f64 {
        self.0 as f64 / 1e6
    }

    pub const fn abs(self) -> Self {
        Self(self.0.saturating_abs())
    }

    pub const fn times(self, factor: i64) -> Self {
        Self(self.0.saturating_mul(factor))
    }

    pub const fn rounded(self, unit: Self) -> Self {
        Self((self.0.saturating_abs().saturating_add(unit.0 / 2)) / unit.0 * unit.0 * self.0.signum())
    }

    /// Rounded to the three or so digits that a reader takes in: `2.65s`, `48.3s`, `58m5s`.
    pub const fn brief(self) -> Self {
        self.rounded(match self.abs().0 / 1000 {
            0..1_000 => Self::MILLISECOND,
            1_000..10_000 => Self::millis(10),
            10_000..60_000 => Self::millis(100),
            _ => Self::SECOND,
        })
    }

    /// For a setting, which zero would make meaningless.
    pub fn positive(text: &str) -> Result<Self, InvalidDuration> {
        text.parse().ok().filter(|&duration| duration > Self::ZERO).ok_or(InvalidDuration)
    }

    /// For timers: a negative duration is no wait.
    pub fn std(self) -> std::time::Duration {
        std::time::Duration::from_micros(self.0.try_into().unwrap_or(0))
    }
}

impl From<std::time::Duration> for Duration {
    fn from(duration: std::time::Duration) -> Self {
        Self(duration.as_micros().try_into().unwrap_or(i64::MAX))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("expected a duration such as 90s, 30m or 1h30m")]
pub struct InvalidDuration;

impl FromStr for Duration {
    type Err = InvalidDuration;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed: kube::core::Duration = text.parse().map_err(|_| InvalidDuration)?;
        let nanos = std::time::Duration::from(parsed).as_nanos();
        let micros = i64::try_from((nanos + 500) / 1000).ok().filter(|_| !text.is_empty()).ok_or(InvalidDuration)?;
        Ok(Self(if parsed.is_negative() { -micros } else { micros }))
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.0 < 0 { "-" } else { "" };
        let micros = self.0.unsigned_abs();
        let (hours, minutes) = (micros / 3_600_000_000, micros / 60_000_000 % 60);
        let seconds = (micros % 60_000_000) as f64 / 1e6;
        f.pad(&match micros {
            1..1_000_000 => format!("{sign}{}ms", micros as f64 / 1e3),
            _ if hours > 0 => format!("{sign}{hours}h{minutes}m{seconds}s"),
            _ if minutes > 0 => format!("{sign}{minutes}m{seconds}s"),
            _ => format!("{sign}{seconds}s"),
        })
    }
}

impl Add for Duration {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Duration {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl std::iter::Sum for Duration {
    fn sum<I: Iterator<Item = Self>>(durations: I) -> Self {
        durations.fold(Self::ZERO, Add::add)
    }
}

macro_rules! written_as_string {
    ($name:ident, $schema:tt) => {
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

written_as_string!(Time, {"type": "string", "format": "date-time"});
written_as_string!(Duration, {"type": "string", "maxLength": 32});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_back_as_written() {
        for text in ["0s", "0.001ms", "832ms", "2.65s", "1m30s", "58m5.176s", "1h0m0s", "-10m0s"] {
            assert_eq!(text.parse::<Duration>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn every_time_is_written_with_a_year_that_the_api_accepts() {
        let written = [i64::MIN, i64::MAX].map(|micros| Time::from_micros(micros).to_string());
        assert_eq!(written, ["0001-01-01T00:00:00.000000Z", "9999-01-01T00:00:00.000000Z"]);
    }

    #[test]
    fn days_and_empty_strings_are_not_durations() {
        for text in ["", "1d", "5", "soon"] {
            assert!(text.parse::<Duration>().is_err(), "{text}");
        }
    }

    #[test]
    fn brief_durations_keep_what_a_reader_needs() {
        let brief = |millis| Duration::millis(millis).brief().to_string();
        assert_eq!(
            [brief(2_649), brief(48_278), brief(3_485_176), brief(-61_600)],
            ["2.65s", "48.3s", "58m5s", "-1m2s"]
        );
    }
}
