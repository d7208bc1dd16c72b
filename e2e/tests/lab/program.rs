//! The program as a kubectl plugin, and its page in a browser.

use std::os::unix::fs::MetadataExt;

use bootwatch_lab::process::{output, run};
use bootwatch_lab::scenario::{self, FAILING_CLOSED, FAILING_OPEN};
use bootwatch_lab::{Result, tools};
use serde_json::json;

use crate::{REPORT, command, counts_agree, watched};

#[tokio::test]
async fn show_and_a_live_analysis_work_through_kubectl_too() -> Result<()> {
    let (mut lab, _operator) = watched(json!({})).await?;
    scenario::bootstrap(&mut lab).await?;
    let _broken = scenario::outage(&lab).await?;
    counts_agree(&lab, FAILING_OPEN).await?;
    let shown = lab.bootwatch(&["show", REPORT, "-n", "default"]).await?;
    assert!(shown.contains(&format!("{FAILING_CLOSED}  Failing closed")), "{shown}");
    let live = lab.bootwatch(&["analyze", "--context", "lab"]).await?;
    assert_eq!(live.split("\n\n").take(2).collect::<Vec<_>>(), shown.split("\n\n").take(2).collect::<Vec<_>>());

    let mut plugin =
        lab.client(tools::kubernetes("kubectl")?, &["bootwatch", "show", REPORT, "--fail-on=failing-webhook"]);
    plugin.env("PATH", tools::bootwatch()?.with_file_name(""));
    let ended = output(plugin).await?;
    assert_eq!((ended.status.code(), String::from_utf8(ended.stdout)?), (Some(1), shown));
    let refusal = lab.bootwatch(&["show", "absent"]).await.expect_err("there is none").to_string();
    assert!(refusal.contains("there is no report absent in the namespace default"), "{refusal}");
    Ok(())
}

#[tokio::test]
async fn a_browser_opens_the_page_and_finds_log_text_as_text() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [log, page, profile] =
        ["saved.log", "page.html", "profile"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(
        &log,
        include_str!("../../../tests/samples/v1.29.log").replace("has prevented", "<img src=x onerror=alert(1)>"),
    )?;
    let html = run(command(tools::bootwatch()?, &["analyze", "-o", "html", &log])).await?;
    std::fs::write(&page, &html)?;
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --dump-dom";
    let mut browser = command(tools::set("chromium")?.join("chromium"), &flags.split(' ').collect::<Vec<_>>());
    browser.args([
        &format!("--user-data-dir={profile}"),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        &format!("file://{page}"),
    ]);
    // Chromium's sandbox does not start as root.
    browser.args((folder.path().metadata()?.uid() == 0).then_some("--no-sandbox"));
    let document = run(browser).await?;
    for content in [
        "v1.29.4: ready in",
        "APIServerStart",
        "policy/gate",
        FAILING_CLOSED,
        "1 stall",
        "&lt;img src=x onerror=alert(1)&gt;",
    ] {
        assert!(document.contains(content), "{content} is not in {document}");
    }
    assert!(!document.contains("<img") && !document.contains("<script") && html.contains("default-src 'none'"));
    Ok(())
}
