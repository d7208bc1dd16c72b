//! Any bytes, read as a saved log, give a status that can be stored and drawn, with nothing in it that steers a terminal.

#![no_main]

use bootwatch::api::{Spec, Status, Time};
use bootwatch::log::{Calendar, Input};
use bootwatch::saved::SavedLogs;
use bootwatch::{compare, render};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let now = Time::from_micros(1_800_000_000_000_000);
    let (calendar, mut logs) = (Calendar::until(now), SavedLogs::new(&Spec::default()));
    let Ok(mut input) = Input::open(std::io::Cursor::new(bytes.to_vec())) else { return };
    if input.arrange(&calendar).is_err() || input.read(calendar, &mut logs).is_err() || logs.end_file().is_err() {
        return;
    }
    let status = logs.finish(now);
    let stored = serde_json::to_string(&status).unwrap();
    assert!(!stored.contains(char::is_control) && !stored.replace("\\\\", "").contains("\\u00"));
    assert_eq!(serde_json::from_str::<Status>(&stored).unwrap(), status);
    render::terminal(&status, true);
    assert!(!render::html("fuzz", &status).unwrap().contains("<script"));
    compare::compare(("one", &status), &[("other", &status)]).map(|it| render::comparison_text(&it, true));
});
