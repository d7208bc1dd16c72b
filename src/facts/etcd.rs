//! From the text of an etcd error to its cause.

use super::bytes::contains;
use super::cause::cause_of;
use super::cause_cache::CauseCache;
use crate::api::Cause::{self, *};

/// What to look for, the cause, and a sample. `None` is routine, or the client's own doing. The first match decides.
#[rustfmt::skip]
const WORDINGS: &[(&str, Option<Cause>, &str)] = &[
    ("canceled", None, "transport: authentication handshake failed: context canceled"),
    ("code = Canceled", None, "rpc error: code = Canceled desc = grpc: the client connection is closing"),
    ("use of closed network connection", None, "error reading server preface: read tcp: use of closed network connection"),
    ("compacted", None, "etcdserver: mvcc: required revision has been compacted"),
    ("future revision", None, "etcdserver: mvcc: required revision is a future revision"),
    ("is too large", None, "etcdserver: request is too large"),
    ("larger than max", None, "rpc error: code = ResourceExhausted desc = trying to send message larger than max"),
    ("lease not found", None, "etcdserver: requested lease not found"),
    ("code = Unimplemented", None, "rpc error: code = Unimplemented desc = unknown method"),
    ("database space exceeded", Some(NoSpace), "etcdserver: mvcc: database space exceeded"),
    ("no space", Some(NoSpace), "etcdserver: no space"),
    ("no leader", Some(NoLeader), "etcdserver: no leader"),
    ("leader changed", Some(LeaderChanged), "etcdserver: leader changed"),
    ("remote error: tls: bad certificate", Some(ClientCertificateRejected), "remote error: tls: bad certificate"),
    ("remote error: tls: unknown certificate", Some(ClientCertificateRejected), "remote error: tls: unknown certificate authority"),
    ("remote error: tls: expired certificate", Some(ClientCertificateRejected), "remote error: tls: expired certificate"),
    ("remote error: tls: certificate required", Some(ClientCertificateRejected), "remote error: tls: certificate required"),
    // A socket is a tunnel to a webhook, but here it is the datastore itself.
    ("connection refused", Some(ConnectionRefused), "dial unix kine.sock: connect: connection refused"),
    ("no such file", Some(ConnectionRefused), "dial unix kine.sock: connect: no such file or directory"),
    ("keepalive ping failed", Some(Timeout), "rpc error: code = Unavailable desc = keepalive ping failed to receive ACK within timeout"),
    ("transport is closing", Some(ConnectionClosed), "rpc error: code = Unavailable desc = transport is closing"),
];

/// `None` if the error is no sign of trouble in etcd.
pub fn etcd_cause_of(error: &[u8]) -> Option<Cause> {
    thread_local!(static RECENT: CauseCache<Option<Cause>> = const { CauseCache::new() });
    RECENT.with(|recent| recent.get(error, look_up))
}

fn look_up(error: &[u8]) -> Option<Cause> {
    if let Some((_, cause, _)) = WORDINGS.iter().find(|(wording, ..)| contains(error, wording)) {
        return cause.clone();
    }
    Some(cause_of(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_decides_its_own_sample() {
        for (row, (wording, cause, sample)) in WORDINGS.iter().enumerate() {
            assert_eq!(WORDINGS.iter().position(|(wording, ..)| sample.contains(wording)), Some(row), "{wording}");
            assert_eq!(etcd_cause_of(sample.as_bytes()), *cause, "{sample}");
        }
    }

    #[test]
    fn transport_errors_share_the_webhooks_causes() {
        assert_eq!(etcd_cause_of(b"etcdserver: request timed out"), Some(Timeout));
        assert_eq!(etcd_cause_of(b"x509: certificate signed by unknown authority"), Some(CertificateUntrusted));
        assert_eq!(etcd_cause_of(b"etcdserver: too many requests"), Some(Unknown));
    }
}
