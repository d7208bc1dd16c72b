//! Any bytes, read as scrapes, give the same counters however they are cut, and a status that can be stored.

#![no_main]

use bootwatch::analysis::{Analysis, Sight};
use bootwatch::api::{Duration, Reason, Spec, Status, Time};
use bootwatch::facts::{Scrape, ScrapeReader};

fn read(text: &[u8], chunk: usize) -> Option<Scrape> {
    let mut reader = ScrapeReader::default();
    text.chunks(chunk).for_each(|chunk| reader.feed(chunk));
    reader.finish()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut now = Time::from_micros(1_800_000_000_000_000);
    let mut analysis = Analysis::new(Spec::default(), Status::default());
    for text in bytes.split(|&byte| byte == 0) {
        let scrape = read(text, usize::MAX);
        assert_eq!(scrape, read(text, 7));
        now = now + Duration::seconds(30);
        scrape.iter().for_each(|scrape| analysis.scraped(scrape, now));
    }
    analysis.evaluate(now, &Sight::of(Reason::MetricsOnly, ""));
    let stored = serde_json::to_string(analysis.status()).unwrap();
    assert_eq!(&serde_json::from_str::<Status>(&stored).unwrap(), analysis.status());
});
