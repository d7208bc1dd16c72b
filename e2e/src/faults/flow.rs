//! Writes entries into the replicas' logs without pause, and knows how many.

use std::sync::{Arc, Mutex, MutexGuard};

use bootwatch::api::{Status, Time};
use tokio::task::JoinSet;

use crate::api::webhook;
use crate::pod_log::PodLog;
use crate::{lines, pause};

pub const OPEN_HOOK: &str = "open.example.com";
pub const CLOSED_HOOK: &str = "closed.example.com";

/// Failures that were skipped, failures that rejected, and slow requests.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts([u64; 3]);

impl Counts {
    pub fn of(status: &Status) -> Self {
        Self([
            webhook(status, OPEN_HOOK).failed_open,
            webhook(status, CLOSED_HOOK).failed_closed,
            status.storage.slow_requests,
        ])
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).all(|(&own, other)| own >= other)
    }
}

struct Replica {
    pod: String,
    log: PodLog,
    /// The rest of a trace that has been begun, last line first.
    unwritten: Vec<String>,
    /// The stamp of its last line, while it writes nothing.
    paused_at: Option<Time>,
}

#[derive(Default)]
struct State {
    replicas: Vec<Replica>,
    truth: Counts,
    written: u64,
}

pub struct Flow {
    state: Arc<Mutex<State>>,
    _writer: JoinSet<()>,
}

impl State {
    fn count(&mut self, which: usize) {
        self.truth.0[which] += 1;
        self.written += 1;
    }

    fn finish_entry(&mut self, index: usize) {
        while !self.replicas[index].unwritten.is_empty() {
            self.continue_entry(index);
        }
    }

    fn continue_entry(&mut self, index: usize) {
        let replica = &mut self.replicas[index];
        replica.log.write(replica.unwritten.pop().unwrap_or_default());
        if replica.unwritten.is_empty() {
            self.count(2);
        }
    }

    fn write(&mut self, random: &mut fastrand::Rng) {
        let index = random.usize(..self.replicas.len().max(1));
        let Some(replica) = self.replicas.get_mut(index).filter(|replica| replica.paused_at.is_none()) else { return };
        if !replica.unwritten.is_empty() {
            return self.continue_entry(index);
        }
        let (log, now) = (replica.log.clone(), replica.log.now());
        let forged = lines::failure(now, CLOSED_HOOK, true);
        match random.u32(..400) {
            // A line of over a megabyte, which is not even UTF-8.
            0 => log.write([lines::chatter(now).as_bytes(), &vec![0xff; 1_100_000]].concat()),
            1..20 => log.write(lines::klog(
                'W',
                now,
                "dispatcher.go:225",
                &format!("rejected by webhook \"a.example.com\": {forged}"),
            )),
            20..60 => log.write(lines::chatter(now)),
            60..100 => replica.unwritten = lines::slow_read(now).into_iter().rev().collect(),
            // Two calls with one text, one time and one stamp.
            100..140 => {
                log.write(format!("{forged}\n{forged}"));
                [1, 1].into_iter().for_each(|which| self.count(which));
            }
            chance => {
                let closed = chance % 2 == 1;
                log.write(lines::failure(now, if closed { CLOSED_HOOK } else { OPEN_HOOK }, closed));
                self.count(usize::from(closed));
            }
        }
    }
}

impl Flow {
    pub fn start(seed: u64) -> Self {
        let (state, mut writer, mut random) =
            (Arc::<Mutex<State>>::default(), JoinSet::new(), fastrand::Rng::with_seed(seed));
        let shared = Arc::clone(&state);
        writer.spawn(async move {
            loop {
                pause(0.015).await;
                shared.lock().expect("no panic").write(&mut random);
            }
        });
        Self { state, _writer: writer }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic")
    }

    /// What the report must hold.
    pub fn truth(&self) -> Counts {
        self.state().truth
    }

    pub fn written(&self) -> u64 {
        self.state().written
    }

    pub fn marks(&self) -> Vec<(String, Option<Time>)> {
        self.state().replicas.iter().map(|replica| (replica.pod.clone(), replica.paused_at)).collect()
    }

    pub fn replica(&self, index: usize) -> (String, PodLog) {
        let replica = &self.state().replicas[index];
        (replica.pod.clone(), replica.log.clone())
    }

    pub fn add(&self, pod: &str) -> PodLog {
        let log = PodLog::default();
        log.write(lines::start(log.now()));
        self.state().replicas.push(Replica {
            pod: pod.into(),
            log: log.clone(),
            unwritten: Vec::new(),
            paused_at: None,
        });
        log
    }

    pub fn remove(&self, index: usize) {
        self.state().replicas.remove(index);
    }

    /// Lets `write` add to a replica's log between two entries.
    pub fn between_entries(&self, index: usize, write: impl FnOnce(&PodLog)) {
        let mut state = self.state();
        state.finish_entry(index);
        write(&state.replicas[index].log);
    }

    /// Ends on a line that is worth a write, so that the stored cursor will come to rest on it.
    pub fn pause(&self, index: usize) {
        let mut state = self.state();
        state.finish_entry(index);
        let replica = &mut state.replicas[index];
        let now = replica.log.now();
        replica.log.write_at(now, lines::failure(now, CLOSED_HOOK, true));
        replica.paused_at = Some(now.into());
        state.count(1);
    }

    pub fn resume(&self, index: usize) {
        self.state().replicas[index].paused_at = None;
    }

    pub fn stop(&self) {
        (0..3).for_each(|index| self.pause(index));
    }

    /// For a new report, the truth is what the logs still hold.
    pub fn recount(&self) {
        let mut state = self.state();
        let text: String = state.replicas.iter().map(|replica| replica.log.text()).collect();
        let count = |start: &str| {
            text.lines().filter(|line| line.split_once("] ").is_some_and(|it| it.1.starts_with(start))).count() as u64
        };
        let failures = |policy: &str, hook: &str| count(&format!("Failed calling webhook, failing {policy} {hook}"));
        state.truth = Counts([
            failures("open", OPEN_HOOK),
            failures("closed", CLOSED_HOOK),
            text.matches("] END").count() as u64,
        ]);
    }

    /// For a new cluster.
    pub fn clear(&self) {
        let mut state = self.state();
        state.replicas.drain(..).for_each(|replica| replica.log.end_container());
        state.truth = Counts::default();
    }
}
