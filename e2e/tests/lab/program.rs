//! The program as users get it and use it: installed, as a kubectl plugin, and in a browser.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use bootwatch::api::ConditionType::Observed;
use bootwatch_lab::process::{Process, output, run};
use bootwatch_lab::story::{self, FAILING_CLOSED, FAILING_OPEN};
use bootwatch_lab::{Lab, Result, tools};
use serde_json::json;

use crate::{REPORT, counts_agree, watched};

fn command(program: impl AsRef<Path>, args: &[&str]) -> Command {
    let mut command = Command::new(program.as_ref());
    command.args(args).current_dir(tools::repository());
    command
}

#[tokio::test]
async fn show_and_a_live_analysis_work_through_kubectl_too() -> Result<()> {
    let (mut lab, _operator) = watched(json!({})).await?;
    story::bootstrap(&mut lab).await?;
    let _broken = story::outage(&lab).await?;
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

#[tokio::test]
async fn installed_from_the_package_or_from_git_it_analyses_and_operates() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (work, builds) =
        (folder.path().display().to_string(), format!("--target-dir={}/install", env!("CARGO_TARGET_TMPDIR")));
    run(command(
        env!("CARGO"),
        &["package", "--package=bootwatch", "--no-verify", "--allow-dirty", &format!("--target-dir={work}")],
    ))
    .await?;
    let version = run(command(tools::bootwatch()?, &["--version"])).await?.trim().replace(' ', "-");
    run(command("tar", &["-xzf", &format!("{work}/package/{version}.crate"), "-C", &work])).await?;
    let sources = [format!("--path={work}/{version}"), format!("--git=file://{}", tools::repository().display())];
    for (index, source) in sources.iter().enumerate() {
        // The build gives way to the tests that run beside it.
        run(command(
            "nice",
            &[
                env!("CARGO"),
                "install",
                "--debug",
                "--locked",
                source,
                "bootwatch",
                &builds,
                &format!("--root={work}/{index}"),
            ],
        ))
        .await?;
        let (lab, installed) = (Lab::start().await?, folder.path().join(format!("{index}/bin/bootwatch")));
        std::fs::write(lab.path("saved.log"), lab.log.text())?;
        let page = run(lab.client(
            installed.with_file_name("kubectl-bootwatch"),
            &["analyze", "-ohtml", &lab.path("saved.log").to_string_lossy()],
        ))
        .await?;
        assert!(page.contains("APIServerInit"));
        let _operator = Process::start(lab.client(installed, &["run", "--log-level=warn"]).current_dir(&work))?;
        lab.api.condition("management-cluster", Observed, "True/Streaming").await?;
    }
    Ok(())
}
