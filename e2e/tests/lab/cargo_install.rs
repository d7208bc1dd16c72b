//! The program as `cargo install` builds it, away from the checkout.

use bootwatch_lab::process::run;
use bootwatch_lab::{Result, tools};

use crate::command;

#[tokio::test]
async fn installed_from_the_package_or_from_git_it_has_its_template_and_its_crd() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let work = folder.path().display().to_string();
    let output = format!("--target-dir={work}");
    run(command(env!("CARGO"), &["package", "--package=bootwatch", "--no-verify", "--allow-dirty", &output])).await?;
    let version = run(command(tools::bootwatch()?, &["--version"])).await?.trim().replace(' ', "-");
    run(command("tar", &["-xzf", &format!("{work}/package/{version}.crate"), "-C", &work])).await?;
    // The workspace's build has most of the dependencies already.
    let builds = format!("--config=build.build-dir='{}/..'", env!("CARGO_TARGET_TMPDIR"));
    let repository = tools::repository();
    let log = repository.join("tests/samples/v1.34.log").display().to_string();
    let sources = [format!("--path={work}/{version}"), format!("--git=file://{}", repository.display())];
    for (index, source) in sources.iter().enumerate() {
        let root = format!("--root={work}/{index}");
        // The build gives way to the tests that run beside it.
        let mut install = command("nice", &[env!("CARGO"), "install", "--debug", "--locked", source, "bootwatch"]);
        install.args([&builds, &output, &root]).env("CARGO_INCREMENTAL", "0");
        // ring rebuilds when these change, and so would all that depends on it.
        let of_this_package = |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
        for name in std::env::vars().map(|(name, _)| name).filter(of_this_package) {
            install.env_remove(name);
        }
        run(install).await?;
        let installed = async |program: &str, args: &[&str]| {
            let mut installed = command(format!("{work}/{index}/bin/{program}"), args);
            installed.current_dir(&work);
            run(installed).await
        };
        assert!(installed("kubectl-bootwatch", &["analyze", "-ohtml", &log]).await?.contains("APIServerInit"));
        assert!(installed("bootwatch", &["crd"]).await?.contains("bootstrapreports.bootwatch.dev"));
    }
    Ok(())
}
