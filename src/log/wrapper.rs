//! What runtimes, kubectl, stern, syslog and the like put in front of a line.

use memchr::{memchr, memchr_iter, memmem};

use super::calendar::Stamp;
use super::entry::BARE_STARTS;
use super::header::Header;

/// No wrapper has more words than this.
const MOST_WORDS: usize = 12;

/// Programs whose lines turn up beside kube-apiserver's, and can look like them.
const NEIGHBOURS: &[&str] = &[
    "audit",
    "autoscaler",
    "calico-apiserver",
    "cert-regeneration",
    "cert-syncer",
    "check-endpoints",
    "containerd",
    "controller-manager",
    "coredns",
    "etcd",
    "healthcheck",
    "insecure-readyz",
    "konnectivity",
    "kube-proxy",
    "kubelet",
    "metrics-server",
    "oauth-apiserver",
    "openshift-apiserver",
    "operator",
    "scheduler",
    "systemd",
];

/// Programs that are named after kube-apiserver.
const SIDECARS: &[&str] = &["audit", "cert-", "check-endpoints", "readyz", "healthcheck", "apiserver-operator"];

/// Programs that have kube-apiserver inside them.
const HOSTS: &[&str] = &["apiserver", "k3s", "k0s", "rke2", "kubelite", "microshift"];

/// What the wrappers say of a line.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wrapping<'a> {
    pub stamp: Stamp<'a>,
    /// The pod or host.
    pub place: &'a [u8],
    /// The container or systemd unit.
    pub unit: &'a [u8],
    /// The runtime split a long line, and more of it follows.
    pub partial: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    /// No name, or kube-apiserver's.
    ApiServer,
    Neighbour,
    Unsure,
}

impl Author {
    pub fn of(unit: &[u8]) -> Self {
        let unit = String::from_utf8_lossy(unit);
        let names = |programs: &[&str]| programs.iter().any(|program| unit.contains(program));
        // The name may go on with a node's, which may be anything.
        let own = names(&["kube-apiserver"]) && !names(SIDECARS);
        match () {
            () if unit.is_empty() || own || unit.starts_with("k0s") => Self::ApiServer,
            () if names(NEIGHBOURS) => Self::Neighbour,
            () if names(HOSTS) => Self::ApiServer,
            () => Self::Unsure,
        }
    }
}

/// Whether `text` begins as only kube-apiserver's own output, or a further envelope, does.
fn starts_content(text: &[u8]) -> bool {
    Header::may_start(text) || text.starts_with(b"Trace[") || text.starts_with(b"{\"") || text.starts_with(b"time=\"")
}

fn is_dated(word: &[u8]) -> bool {
    matches!(word, [b'1' | b'2', _, _, _, b'-' | b'/', _, _, b'-' | b'/', _, _, ..])
}

/// Splits `line` into its content and what the wrapper adds to `outer`.
///
/// Words that mean nothing by themselves, such as a month or a pod's name, count as wrapper only when something
/// telling follows them.
pub fn peel<'a>(line: &'a [u8], outer: Wrapping<'a>) -> (Wrapping<'a>, &'a [u8]) {
    let (mut wrapping, mut rest) = (outer, line);
    let mut settled = (wrapping, rest);
    // The last two words that could name something, and whether a word before them did so for certain.
    let (mut names, mut named) = ([&[][..]; 2], false);
    for _ in 0..MOST_WORDS {
        if starts_content(rest) {
            return (if named { wrapping } else { with_names(wrapping, names) }, rest);
        }
        if rest.is_empty() || rest[0] == b'>' || BARE_STARTS.iter().any(|start| rest.starts_with(start)) {
            break;
        }
        let end = rest.iter().take(512).position(|byte| matches!(byte, b' ' | b'\t')).unwrap_or(rest.len());
        let (word, from_word) = (&rest[..end], rest);
        rest = rest.get(end + 1..).unwrap_or_default();
        match word {
            b"stderr" | b"stdout" if let [flag @ (b'F' | b'P'), after @ ..] = rest => {
                wrapping.partial = *flag == b'P';
                return (wrapping, after.trim_prefix(b" "));
            }
            _ if is_dated(word) => {
                wrapping.stamp = Stamp::Text(word).or(wrapping.stamp);
                wrapping = if named { wrapping } else { with_names(wrapping, std::mem::take(&mut names)) };
            }
            [b'[', b'p', b'o', b'd', b'/', path @ .., b']'] if let Some(slash) = memchr(b'/', path) => {
                (wrapping.place, wrapping.unit, named) = (&path[..slash], &path[slash + 1..], true);
            }
            _ if named => continue,
            [.., b']', b':'] if let Some(bracket) = memchr(b'[', word) => {
                (wrapping.place, wrapping.unit, named) = (names[1], &word[..bracket], true);
            }
            // talosctl's node address.
            [b'0'..=b'9', address @ .., b':'] if address.iter().filter(|&&byte| byte == b'.').count() == 3 => {
                wrapping.place = &word[..end - 1];
            }
            // grep's `FILE:` or `FILE:LINE:`, with no space after it.
            _ if let Some(colon) = memchr_iter(b':', word).find(|&at| starts_content(&from_word[at + 1..])) => {
                let file = word.split(|&byte| byte == b':').next().filter(|it| !it.iter().all(u8::is_ascii_digit));
                return (Wrapping { place: file.unwrap_or(wrapping.place), ..wrapping }, &from_word[colon + 1..]);
            }
            _ => {
                // Words that begin with a digit are times and line numbers, or else hosts.
                if word.iter().any(u8::is_ascii_lowercase) {
                    names = [names[1], word.trim_suffix(b":")];
                }
                if memmem::find(word, b"apiserver").is_some() {
                    settled = (with_names(wrapping, names), rest);
                }
                continue;
            }
        }
        settled = (wrapping, rest);
    }
    settled
}

fn with_names<'a>(mut wrapping: Wrapping<'a>, [place, unit]: [&'a [u8]; 2]) -> Wrapping<'a> {
    if !unit.is_empty() {
        (wrapping.place, wrapping.unit) = (if place.is_empty() { unit } else { place }, unit);
    }
    wrapping
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrappers_give_up_their_place_and_unit() {
        for (prefix, place, unit) in [
            ("2027-01-02T15:04:05.1Z ", "", ""),
            ("2027-01-02T15:04:05.1Z stderr F ", "", ""),
            ("[pod/api-1/kube-apiserver] 2027-01-02T15:04:05Z ", "api-1", "kube-apiserver"),
            ("kube-system kube-apiserver-a kube-apiserver ", "kube-apiserver-a", "kube-apiserver"),
            ("kube-apiserver-a kube-apiserver 2027-01-02T15:04:05Z ", "kube-apiserver-a", "kube-apiserver"),
            ("Mar  9 14:09:02 cp-1 k3s[7]: ", "cp-1", "k3s"),
            ("2027-01-02T15:04:05+01:00 cp-1 kube-apiserver: ", "cp-1", "kube-apiserver"),
            ("controller-1 k8s_kube-apiserver_controller-1[7]: ", "controller-1", "k8s_kube-apiserver_controller-1"),
            ("192.0.2.1: 2027-01-02T15:04:05Z stderr F ", "192.0.2.1", ""),
        ] {
            for content in ["I0102 15:04:05.000000 1 a.go:1] x", "Error: x", "\tin a block", " > logger=x"] {
                let line = format!("{prefix}{content}");
                let (wrapping, rest) = peel(line.as_bytes(), Wrapping::default());
                let found = [wrapping.place, wrapping.unit, rest].map(String::from_utf8_lossy);
                assert_eq!(found, [place, unit, content], "{line}");
            }
        }
    }

    #[test]
    fn prose_is_not_a_wrapper() {
        let line = b"the build said Error: no";
        assert_eq!(peel(line, Wrapping::default()).1, line);
    }
}
