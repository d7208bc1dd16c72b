use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::analysis::Analysis;
use crate::api::{Reason, Status};
use crate::facts::{Coverage, Input};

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
fn read(stored: &Status, reply: &[u8]) -> Status {
    let mut analysis = Analysis::resume(&stored.checkpoint).unwrap();
    let position = analysis.position(POD);
    let start = position.cursor.map_or(FROM_THE_BEGINNING, |cursor| Start::Cursor { cursor, tail: false });
    let mut reader = Reader::new(start, Written::After(Time::default()), position, now());
    reader.feed(reply, now()).unwrap();
    if let Some((lines, _)) = reader.take(POD) {
        lines.tell(|input| analysis.apply(input));
    }
    analysis.apply(Input::Coverage(&Coverage::of(Reason::Streaming, "")));
    let mut status = analysis.evaluate(now()).0;
    // This tells of the operator's own looks, of which one read has fewer.
    status.timeline.witnessed = false;
    Status { checkpoint: analysis.checkpoint(now()).unwrap(), ..status }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_stream_that_is_cut_anywhere_saved_and_resumed_gives_the_status_of_one_read(
        sample in prop::sample::select(&["v1.29.log", "v1.29-json.log", "v1.34.log"][..]),
        together in 1..6usize,
        mut cuts in prop::collection::vec(any::<prop::sample::Index>(), 1..8),
    ) {
        let reply = served(sample, together);
        cuts.sort_by_key(|cut| cut.index(reply.len()));
        let stored = cuts.iter().fold(Status::default(), |stored, cut| read(&stored, &reply[..cut.index(reply.len())]));
        let [resumed, whole] = [stored, Status::default()].map(|stored| {
            let status = read(&stored, &reply);
            (Analysis::resume(&status.checkpoint).unwrap().position(POD), Status { checkpoint: String::new(), ..status })
        });
        prop_assert_eq!(resumed, whole);
    }
}

#[test]
fn a_followed_line_is_never_split() {
    let forged = "W0104 04:05:00.000000 1 dispatcher.go:1] Failed calling webhook, failing closed a.b.c: EOF";
    let webhooks =
        |text: &str| read(&Status::default(), format!("2027-01-04T04:05:00.000000000Z {text}\n").as_bytes()).webhooks;
    assert_eq!(webhooks(forged)[0].name, "a.b.c");
    assert_eq!(webhooks(&format!("I0104 04:05:00.000000 1 a.go:1] said {forged}")), []);
}
