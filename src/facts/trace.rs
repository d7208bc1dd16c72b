//! `Trace[...]` entries: requests that took over half a second.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::bytes::{first_word, split_once};
use crate::api::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trace {
    /// A webhook took the time.
    Webhook,
    /// A watch, a log, an exec or a proxied request, which are slow by nature, or work that is no request at all.
    Harmless,
    /// A read, which no admission webhook can have held up.
    Read(Duration),
    /// A write with a slow etcd step.
    Etcd(Duration),
    Other(Duration),
}

static WEBHOOK_STEP: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(" webhook\""));
static ETCD_STEP: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(" etcd3\""));
static TOTAL: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("(total time: "));
static URL: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("url:/"));
static VERB: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("verb:"));

const VERBS: [&[u8]; 6] = [b"Get", b"List", b"Create", b"Update", b"Patch", b"Delete"];
const STREAMING: [&[u8]; 5] = [b"log", b"exec", b"attach", b"portforward", b"proxy"];

impl Trace {
    /// From the text that follows `Trace[`.
    pub(super) fn of(entry: &[u8]) -> Option<Self> {
        let total_at = TOTAL.find(entry)?;
        let (header, steps) = entry.split_at(total_at);
        let name = split_once(split_once(header, b"\"")?.1, b"\"")?.0;
        if WEBHOOK_STEP.find(entry).is_some() {
            return Some(Self::Webhook);
        }
        let after = |finder: &Finder<'_>| {
            let rest = finder.find(header).map_or(&[][..], |at| &header[at + finder.needle().len()..]);
            &rest[..memchr::memchr2(b',', b' ', rest).unwrap_or(rest.len())]
        };
        // Informers and caches trace their work too, and from 100 ms on.
        let is_request = VERBS.contains(&first_word(name)) || name.ends_with(b"etcd3") || URL.find(header).is_some();
        let lasting = [&b"Watch"[..], b"Proxy", b"Connect"].iter().any(|start| name.starts_with(start));
        if !is_request || lasting || matches!(after(&VERB), b"WATCH" | b"CONNECT") || is_streaming(after(&URL)) {
            return Some(Self::Harmless);
        }
        let total = std::str::from_utf8(split_once(&steps[TOTAL.needle().len()..], b")")?.0).ok()?;
        let total: Duration = total.parse().ok().filter(|&total| (Duration::ZERO..Duration::HOUR).contains(&total))?;
        Some(match name {
            b"Get" | b"List" if writing(steps).is_none_or(|writing| writing.times(2) < total) => Self::Read(total),
            _ if name.starts_with(b"List") && name.ends_with(b"etcd3") => Self::Read(total),
            _ if ETCD_STEP.find(entry).is_some() => Self::Etcd(total),
            _ => Self::Other(total),
        })
    }
}

/// The time spent sending a list, which is down to its size and its reader, not to etcd.
fn writing(steps: &[u8]) -> Option<Duration> {
    let step = split_once(steps, b"Writing http response done\"")?.1;
    let mut words = step.split(u8::is_ascii_whitespace).take(3);
    words.find_map(|word| std::str::from_utf8(word).ok()?.parse().ok())
}

/// Goes by position, since an object may well be named `log` or `proxy`.
fn is_streaming(url: &[u8]) -> bool {
    let mut parts = url.split(|&byte| byte == b'/');
    match [(); 7].map(|()| parts.next().unwrap_or_default()) {
        [b"api", _, b"watch", ..] | [b"apis", _, _, b"watch", ..] => true,
        [b"api", _, b"namespaces", _, _, _, subresource] | [b"api", _, b"nodes", _, subresource, ..] => {
            STREAMING.contains(&subresource)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trace(name: &str, url: &str, steps: &str) -> Trace {
        let entry = format!("7]: \"{name}\" url:{url},verb:X (02-Jan-2027 15:04:05.000) (total time: 600ms):\n{steps}");
        Trace::of(entry.as_bytes()).unwrap()
    }

    #[test]
    fn work_that_is_no_request_is_not_a_slow_request() {
        for name in ["DeltaFIFO Pop Process", "RealFIFO Pop Process", "Reflector ListAndWatch", "syncProxyRules"] {
            let entry =
                format!("7]: \"{name}\" ID:v1.apps,Depth:21,Reason:slow event handlers (total time: 100ms): END");
            assert_eq!(Trace::of(entry.as_bytes()), Some(Trace::Harmless), "{name}");
        }
    }

    #[test]
    fn a_trace_is_told_by_its_name_url_and_steps() {
        let total = Duration::millis(600);
        assert_eq!(trace("Get", "/api/v1/namespaces/a/pods/log", ""), Trace::Read(total));
        assert_eq!(trace("Get", "/api/v1/namespaces/a/pods/b/log", ""), Trace::Harmless);
        assert_eq!(trace("Get", "/api/v1/nodes/a/proxy/stats", ""), Trace::Harmless);
        assert_eq!(trace("Update", "/x", r#"["GuaranteedUpdate etcd3" 599ms]"#), Trace::Etcd(total));
        assert_eq!(trace("Update", "/x", r#"["GuaranteedUpdate etcd3" ["Call mutating webhook" ]]"#), Trace::Webhook);
        assert_eq!(trace("Update", "/x", ""), Trace::Other(total));
        assert_eq!(
            trace("List", "/x", r#"---"Writing http response done" count:9 590ms (15:04:05.6)"#),
            Trace::Other(total)
        );
        assert_eq!(
            trace("List", "/x", r#"---"Writing http response done" count:9 12ms (15:04:05.6)"#),
            Trace::Read(total)
        );
    }
}
