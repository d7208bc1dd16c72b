//! kube-apiserver's `/metrics`, read as it streams in. Of its 1.6 MB or more, a few lines matter.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::bytes::split_once;
use crate::api::{Calls, Policy, Time, limits, text};
use crate::log::Lines;

/// The bucket bounds of `etcd_request_duration_seconds` that are kept.
pub const SLOW_ETCD_SECONDS: [u8; 7] = [1, 2, 3, 5, 10, 15, 30];
/// Webhooks whose counters are read from one scrape.
const MOST_WEBHOOKS: usize = 4 * limits::WEBHOOKS;

/// One process's counters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scrape {
    pub process_start: Time,
    pub webhooks: BTreeMap<String, WebhookCounters>,
    /// etcd requests slower than each of [`SLOW_ETCD_SECONDS`]; empty if the histogram is absent.
    pub slow_etcd_requests: Vec<u64>,
    pub unavailable_api_services: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WebhookCounters {
    pub failed: Calls,
    /// Calls that it allowed.
    pub succeeded: u64,
    /// Calls that it denied, if that was counted.
    pub denied: Option<u64>,
}

/// What became of the calls that a series counts.
enum Ending {
    Failed(Policy),
    Allowed,
    Denied,
}

#[derive(Debug)]
pub struct ScrapeReader {
    lines: Lines,
    sums: Sums,
}

#[derive(Debug, Default)]
struct Sums {
    scrape: Scrape,
    is_apiserver: bool,
    etcd_requests: Option<u64>,
    etcd_requests_within: [u64; SLOW_ETCD_SECONDS.len()],
}

impl Default for ScrapeReader {
    fn default() -> Self {
        Self { lines: Lines::new(4096), sums: Sums::default() }
    }
}

impl ScrapeReader {
    pub fn feed(&mut self, chunk: &[u8]) {
        let Ok(()) = self.lines.feed(chunk, |line, _| {
            self.sums.add(line);
            Ok::<_, !>(())
        });
    }

    /// `None` if it was not a kube-apiserver's metrics, or they were cut short.
    pub fn finish(self) -> Option<Scrape> {
        let Sums { mut scrape, is_apiserver, etcd_requests, etcd_requests_within } = self.sums;
        if let Some(all) = etcd_requests {
            scrape.slow_etcd_requests = etcd_requests_within.iter().map(|&within| all.saturating_sub(within)).collect();
        }
        // Families come in order of name, so the process's start also shows that those above came whole.
        (is_apiserver && scrape.process_start != Time::default()).then_some(scrape)
    }
}

impl Sums {
    fn add(&mut self, line: &[u8]) -> Option<()> {
        if let Some(series) = line.strip_prefix(b"apiserver_") {
            self.is_apiserver = true;
            return self.add_webhook(series.strip_prefix(b"admission_webhook_")?);
        }
        if let Some(series) = line.strip_prefix(b"etcd_request_duration_seconds_bucket{") {
            return self.add_etcd_bucket(series);
        }
        if let Some(series) = line.strip_prefix(b"aggregator_unavailable_apiservice{") {
            let names = &mut self.scrape.unavailable_api_services;
            if count(series)? > 0 && names.len() < limits::EXTENSIONS {
                names.push(text::clean(label(series, b"name=\"")?, limits::NAME));
            }
        } else if line.starts_with(b"process_start_time_seconds ") {
            let seconds = number(line).filter(|seconds| (1.0..1e11).contains(seconds))?;
            self.scrape.process_start = Time::from_micros((seconds * 1e3).round() as i64 * 1000);
        }
        None
    }

    fn add_webhook(&mut self, series: &[u8]) -> Option<()> {
        let ending = match split_once(series, b"{")?.0 {
            b"fail_open_count" => Ending::Failed(Policy::Open),
            b"rejection_count" => match label(series, b"error_type=\"")? {
                b"calling_webhook_error" => Ending::Failed(Policy::Closed),
                b"no_error" => Ending::Denied,
                _ => return None,
            },
            b"request_total" if label(series, b"code=\"")? == b"200" => Ending::Allowed,
            _ => return None,
        };
        let (name, calls) = (text::clean(label(series, b"name=\"")?, limits::NAME), count(series)?);
        let webhooks = &mut self.scrape.webhooks;
        if webhooks.len() < MOST_WEBHOOKS || webhooks.contains_key(&name) {
            let counters = webhooks.entry(name).or_default();
            match ending {
                Ending::Failed(policy) => counters.failed.add(policy, calls),
                Ending::Allowed => counters.succeeded = (counters.succeeded + calls).min(LARGEST_COUNT),
                Ending::Denied => counters.denied = Some((counters.denied.unwrap_or(0) + calls).min(LARGEST_COUNT)),
            }
        }
        None
    }

    fn add_etcd_bucket(&mut self, series: &[u8]) -> Option<()> {
        let bound = &series[memchr::memrchr(b'=', series)? + 1..];
        let bound = split_once(bound.strip_prefix(b"\"")?, b"\"")?.0;
        let seconds = std::str::from_utf8(bound).ok()?.parse::<f64>().ok()?;
        let bucket = SLOW_ETCD_SECONDS.iter().position(|&kept| f64::from(kept) == seconds);
        // A list is slow by its size.
        if bucket.is_none() && seconds.is_finite() || label(series, b"operation=\"")?.starts_with(b"list") {
            return None;
        }
        let sum = match bucket {
            Some(bucket) => &mut self.etcd_requests_within[bucket],
            None => self.etcd_requests.get_or_insert(0),
        };
        *sum = (*sum + count(series)?).min(LARGEST_COUNT);
        None
    }
}

/// Beyond this a float is no longer an exact count.
const LARGEST_COUNT: u64 = 1 << 53;

fn label<'a>(series: &'a [u8], key: &[u8]) -> Option<&'a [u8]> {
    Some(split_once(split_once(series, key)?.1, b"\"")?.0)
}

fn number(series: &[u8]) -> Option<f64> {
    let value = &series[memchr::memrchr(b' ', series)? + 1..];
    std::str::from_utf8(value).ok()?.trim_end().parse().ok()
}

fn count(series: &[u8]) -> Option<u64> {
    number(series).filter(|count| (0.0..LARGEST_COUNT as f64).contains(count)).map(|count| count as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    const METRICS: &str = r#"aggregator_unavailable_apiservice{name="v1.up.example"} 0
aggregator_unavailable_apiservice{name="v1.down.example"} 1
apiserver_admission_webhook_fail_open_count{name="a",type="admit"} 2
apiserver_admission_webhook_fail_open_count{name="a",type="validating"} 1e+06
apiserver_admission_webhook_rejection_count{error_type="calling_webhook_error",name="a",operation="CREATE"} 3
apiserver_admission_webhook_rejection_count{error_type="no_error",name="a",operation="CREATE"} 50
apiserver_admission_webhook_request_total{code="200",name="a",rejected="false"} 4
apiserver_admission_webhook_request_total{code="503",name="a",rejected="false"} 60
etcd_request_duration_seconds_bucket{operation="get",le="1"} 7
etcd_request_duration_seconds_bucket{operation="get",le="2"} 8
etcd_request_duration_seconds_bucket{operation="get",le="3"} 8
etcd_request_duration_seconds_bucket{operation="get",le="5"} 8
etcd_request_duration_seconds_bucket{operation="get",le="10"} 9
etcd_request_duration_seconds_bucket{operation="get",le="15"} 9
etcd_request_duration_seconds_bucket{operation="get",le="30"} 9
etcd_request_duration_seconds_bucket{operation="get",le="+Inf"} 9
etcd_request_duration_seconds_bucket{operation="list",le="+Inf"} 70
process_start_time_seconds 1.79890794657e+09
"#;

    fn read(text: &str) -> Option<Scrape> {
        let mut reader = ScrapeReader::default();
        text.as_bytes().chunks(7).for_each(|chunk| reader.feed(chunk));
        reader.finish()
    }

    #[test]
    fn only_failures_answers_and_slow_single_requests_are_kept() {
        let scrape = read(METRICS).unwrap();
        assert_eq!(
            scrape.webhooks["a"],
            WebhookCounters { failed: Calls { open: 1_000_002, closed: 3 }, succeeded: 4, denied: Some(50) }
        );
        assert_eq!(scrape.slow_etcd_requests, [2, 1, 1, 1, 0, 0, 0]);
        assert_eq!(scrape.unavailable_api_services, ["v1.down.example"]);
        assert_eq!(scrape.process_start.to_string(), "2027-01-02T16:39:06.570000Z");
    }

    #[test]
    fn a_cut_scrape_is_no_scrape() {
        assert_eq!(read(&METRICS[..METRICS.len() - 9]), None);
    }
}
