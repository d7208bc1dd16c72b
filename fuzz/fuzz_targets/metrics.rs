//! Any bytes, read as scrapes, give the same counters however they are cut, and a status that can be stored.

#![no_main]

use bootwatch::analysis::Analysis;
use bootwatch::api::{Duration, Reason, Spec, Status, Time};
use bootwatch::facts::{Coverage, Input, Scrape, ScrapeReader};

fn read(text: &[u8], chunk: usize) -> Option<Scrape> {
    let mut reader = ScrapeReader::default();
    text.chunks(chunk).for_each(|chunk| reader.feed(chunk));
    reader.finish()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut now = Time::from_micros(1_800_000_000_000_000);
    let mut analysis = Analysis::new(Spec::default());
    for text in bytes.split(|&byte| byte == 0) {
        let scrape = read(text, usize::MAX);
        assert_eq!(scrape, read(text, 7));
        now = now + Duration::seconds(30);
        if let Some(scrape) = &scrape {
            analysis.apply(Input::Scrape { scrape, began_at: now });
        }
    }
    analysis.apply(Input::Coverage(&Coverage::of(Reason::MetricsOnly, "")));
    let findings = analysis.evaluate(now).0;
    let status = Status { checkpoint: analysis.checkpoint(now).unwrap(), ..findings };
    assert_eq!(serde_json::from_str::<Status>(&serde_json::to_string(&status).unwrap()).unwrap(), status);
    Analysis::resume(&status.checkpoint).unwrap();
});
