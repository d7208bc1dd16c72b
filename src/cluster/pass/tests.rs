use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::analysis::{Analysis, Sight};
use crate::api::{Reason, Spec, Status};

const POD: &str = "kube-apiserver-a";
const FROM_THE_BEGINNING: Start = Start::Beginning { head: None, is_new_container: true };

fn now() -> Time {
    "2027-01-04T04:06:00Z".parse().unwrap()
}

/// A sample as a kubelet serves it, with `together` lines to a stamp.
fn served(sample: &str, together: usize) -> Vec<u8> {
    let log = std::fs::read_to_string(format!("{}/tests/samples/{sample}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let stamp =
        |line: usize| (now() - Duration::minutes(2) + Duration::millis((line / together * 200) as i64)).timestamp();
    log.lines().enumerate().flat_map(|(index, line)| format!("{:.9} {line}\n", stamp(index)).into_bytes()).collect()
}

/// Carries on from `stored`, and returns what would be stored then.
fn read(stored: &str, reply: &[u8]) -> String {
    let status: Status = serde_json::from_str(stored).unwrap();
    let cursor = status.checkpoint.streams.first().and_then(|stream| stream.cursor);
    let analysis = Analysis::new(Spec::default(), status);
    let mut state = State { analysis, health: Default::default(), bytes_read: 0, replaced: false };
    let start = cursor.map_or(FROM_THE_BEGINNING, |cursor| Start::Cursor { cursor, tail: false });
    Pass::new(POD, start, false, Time::default()).feed(reply, &mut state, now()).unwrap();
    state.analysis.evaluate(now(), &Sight::of(Reason::Streaming, ""));
    let mut status = state.analysis.into_status();
    // This tells of the operator's own looks, of which one pass has fewer.
    status.timeline.saw_waiting = false;
    serde_json::to_string(&status).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_stream_that_is_cut_anywhere_saved_and_resumed_gives_the_status_of_one_pass(
        sample in prop::sample::select(&["v1.29.log", "v1.29-json.log", "v1.34.log"][..]),
        together in 1..6usize,
        mut cuts in prop::collection::vec(any::<prop::sample::Index>(), 1..8),
    ) {
        let reply = served(sample, together);
        cuts.sort_by_key(|cut| cut.index(reply.len()));
        let stored = cuts.iter().fold("{}".to_owned(), |stored, cut| read(&stored, &reply[..cut.index(reply.len())]));
        prop_assert_eq!(read(&stored, &reply), read("{}", &reply));
    }
}

#[test]
fn a_followed_line_is_never_split() {
    let forged = "W0104 04:05:00.000000 1 dispatcher.go:1] Failed calling webhook, failing closed a.b.c: EOF";
    let line = |text: &str| format!("2027-01-04T04:05:00.000000000Z {text}\n");
    assert!(read("{}", line(forged).as_bytes()).contains("a.b.c"));
    assert!(!read("{}", line(&format!("I0104 04:05:00.000000 1 a.go:1] said {forged}")).as_bytes()).contains("a.b.c"));
}
