//! One time axis in stretches of different scales, so that the first seconds stay legible beside an hour.

use crate::api::{Duration, Time};

/// Round steps between ticks, in seconds.
const STEPS: [i64; 17] = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 10_800, 21_600, 86_400, 604_800];
/// The least room for a tick's label, in percent.
const TICK_ROOM: f64 = 5.5;

/// A part of the axis with one scale. Positions are in percent.
#[derive(Debug)]
pub struct Stretch {
    from: Time,
    to: Time,
    pub left: f64,
    pub width: f64,
}

pub struct Tick {
    pub left: f64,
    pub label: String,
}

pub struct Axis {
    start: Time,
    pub stretches: Vec<Stretch>,
}

impl Axis {
    /// `focus` is when kube-apiserver started, and `settled` when the bootstrap ended.
    pub fn new(start: Time, focus: Option<Time>, settled: Option<Time>, end: Time) -> Self {
        let end = end.max(start + Duration::SECOND);
        let mut cuts = Vec::new();
        if let Some(focus) = focus {
            cuts.extend((focus > start).then_some((focus, 10.)));
            let early = [(Duration::seconds(15), 22.), (Duration::minutes(2), 16.)];
            cuts.extend(
                early
                    .into_iter()
                    .filter(|(length, _)| end - focus > length.times(3))
                    .map(|(length, share)| (focus + length, share)),
            );
        }
        let last_cut = cuts.last().map_or(start, |cut| cut.0);
        // What happens days later must not squeeze the bootstrap.
        match settled
            .filter(|&settled| settled > last_cut + Duration::minutes(1) && end - start > (settled - start).times(2))
        {
            Some(settled) => cuts.extend([(settled, 47.), (end, 15.)]),
            None => cuts.push((end.max(last_cut + Duration::SECOND), 62.)),
        }
        let all: f64 = cuts.iter().map(|cut| cut.1).sum();
        let (mut from, mut left) = (start, 0.);
        let stretch = |(to, share): (Time, f64)| {
            let stretch = Stretch { from, to, left, width: share / all * 100. };
            (from, left) = (to, left + stretch.width);
            stretch
        };
        Self { start, stretches: cuts.into_iter().map(stretch).collect() }
    }

    pub fn at(&self, time: Time) -> f64 {
        let covered =
            |it: &Stretch| it.width * ((time - it.from).as_seconds() / (it.to - it.from).as_seconds()).clamp(0., 1.);
        self.stretches.iter().map(covered).sum()
    }

    pub fn ticks(&self) -> Vec<Tick> {
        let mut ticks: Vec<Tick> = Vec::new();
        for stretch in &self.stretches {
            let least = (stretch.to - stretch.from).as_seconds() * TICK_ROOM / stretch.width;
            let step = STEPS
                .into_iter()
                .find(|&step| step as f64 >= least)
                .unwrap_or((least / 86_400.).ceil() as i64 * 86_400);
            let first = ((stretch.from - self.start).as_seconds() / step as f64).ceil() as i64;
            for offset in
                (first..).map(|count| Duration::seconds(count * step)).take_while(|&it| self.start + it <= stretch.to)
            {
                let left = self.at(self.start + offset);
                if left < 97. && ticks.last().is_none_or(|last| left - last.left >= TICK_ROOM - 0.01) {
                    ticks.push(Tick { left, label: offset.to_string().replace("m0s", "m").replace("h0m", "h") });
                }
            }
        }
        ticks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_seconds_take_a_tenth_of_an_hours_axis() {
        let start = Time::now();
        let axis = Axis::new(start, Some(start), None, start + Duration::HOUR);
        assert!(axis.at(start + Duration::seconds(10)) > 10.);
        assert_eq!((axis.at(start), axis.at(start + Duration::HOUR).round()), (0., 100.));
        assert_eq!(
            axis.ticks().iter().map(|tick| &*tick.label).take(4).collect::<Vec<_>>(),
            ["0s", "5s", "10s", "15s"]
        );
    }
}
