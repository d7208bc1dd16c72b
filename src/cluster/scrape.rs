//! Scrapes `/metrics`, sparingly: streamed, gzipped, and a few clusters at a time.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration as Wait;

use flate2::write::GzDecoder;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONNECTION, CONTENT_ENCODING};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Shared;
use super::connection::{Connection, DEADLINE, Fault};
use super::health::Probe;
use crate::api::Time;
use crate::facts::{Scrape, ScrapeReader};

const LARGEST_SCRAPE: usize = 256 * 1024 * 1024;
/// The lines about the calls that a scrape counts get this long to arrive before it.
const LOG_LAG: Wait = Wait::from_secs(1);

pub(super) async fn run(shared: Arc<Shared>) {
    // Counters are read against the log's tallies, so the backlog comes first.
    while !is_ready(&shared) {
        timeout(DEADLINE, shared.scrape_now.notified()).await.ok();
    }
    loop {
        let access = shared.access().await;
        let turn = shared.surroundings.scrapes.turn().await;
        let at = Time::now();
        let scrape = timeout(3 * DEADLINE, Box::pin(scrape(&access.cluster))).await.unwrap_or(Err(Fault::Timeout));
        drop((turn, access));
        let scraped_at = Instant::now();
        let (has_logs, is_first) = {
            let state = shared.lock();
            (!state.health.replicas.is_empty(), !state.health.scraped)
        };
        if has_logs && !is_first && scrape.is_ok() {
            sleep(LOG_LAG).await;
        }
        shared.update(|state| {
            state.health.note(|health| &mut health.metrics, &scrape);
            if let Ok(scrape) = &scrape {
                state.analysis.scraped(scrape, at);
                state.health.scraped = true;
            }
        });
        let fault = scrape.err();
        let [soon, often, seldom] =
            [(1, 12), (1, 2), (5, 1)].map(|(times, over)| scraped_at + shared.surroundings.interval(times, over));
        loop {
            let (now, state) = (Time::now(), &shared);
            let due = {
                let state = state.lock();
                let is_only_witness = !state.health.has_all_logs(now);
                match fault {
                    _ if state.health.api != Probe::Working => seldom,
                    // A kube-apiserver that has just started refuses everyone until it has loaded its roles.
                    Some(_) if state.health.metrics.fault(now).is_none() => soon,
                    Some(Fault::Forbidden | Fault::NotFound) if !is_only_witness => seldom,
                    Some(Fault::Forbidden | Fault::NotFound | Fault::TooLarge | Fault::Malformed) => often,
                    Some(_) => soon,
                    None if state.analysis.awaits_scrape(now) || state.health.metrics == Probe::Pending => soon,
                    None if is_only_witness || state.analysis.is_eventful(now) => often,
                    None => seldom,
                }
            };
            if Instant::now() >= due || timeout_at(due, shared.scrape_now.notified()).await.is_err() {
                break;
            }
            // A flood of lines wakes this with every chunk.
            sleep(Wait::from_millis(100)).await;
        }
    }
}

fn is_ready(shared: &Shared) -> bool {
    let mut state = shared.lock();
    state.health.api == Probe::Working && (state.health.backlogs_read() || state.health.is_settled(Time::now()))
}

/// Counts what it passes on, as a small gzip stream can hold a huge text.
#[derive(Default)]
struct Capped {
    reader: ScrapeReader,
    bytes: usize,
}

impl Write for Capped {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        self.bytes += chunk.len();
        if self.bytes > LARGEST_SCRAPE {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.reader.feed(chunk);
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn scrape(cluster: &Connection) -> Result<Scrape, Fault> {
    // Closing the connection lets a load balancer pick another replica next time.
    let headers = [(ACCEPT, "text/plain"), (ACCEPT_ENCODING, "gzip"), (CONNECTION, "close")];
    let mut reply = cluster.open("/metrics", &headers).await?;
    let mut text = Capped::default();
    let mut sink: Box<dyn Write + Send> = match reply.header(CONTENT_ENCODING) {
        Some("gzip") => Box::new(GzDecoder::new(&mut text)),
        _ => Box::new(&mut text),
    };
    let fault =
        |error: io::Error| if error.kind() == io::ErrorKind::FileTooLarge { Fault::TooLarge } else { Fault::Malformed };
    while let Some(chunk) = reply.chunk().await? {
        sink.write_all(&chunk).map_err(fault)?;
        tokio::task::yield_now().await;
    }
    sink.flush().map_err(fault)?;
    drop(sink);
    text.reader.finish().ok_or(Fault::Malformed)
}
