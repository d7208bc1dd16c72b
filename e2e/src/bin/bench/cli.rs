//! The command line, beside tools that pick out one pattern.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use bootwatch::api::BootstrapReport;
use bootwatch_lab::process::Process;
use bootwatch_lab::tools;
use flate2::write::GzEncoder;

use crate::inputs::{FAILURE, Logs, repeated};
use crate::{quantile, row};

const MB: usize = 1_000_000;
const PATTERN: &str = "Failed calling webhook, failing (open|closed) ([^:]+):";

struct Shell<'a> {
    folder: &'a Path,
    path: String,
}

impl Shell<'_> {
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new("sh");
        command
            .args(["-c", &format!("exec {line}")])
            .current_dir(self.folder)
            .env("PATH", &self.path)
            .stderr(Stdio::null());
        command
    }

    fn output(&self, line: &str) -> Result<String> {
        let output = self.command(line).output()?;
        // ripgrep's status is 1 when nothing matches.
        ensure!(matches!(output.status.code(), Some(0 | 1)), "{line} failed");
        Ok(String::from_utf8(output.stdout)?)
    }

    /// The median time in milliseconds. Output goes to a pipe, as some tools do less for /dev/null.
    fn time(&self, line: &str, runs: usize) -> Result<f64> {
        let run = |_| {
            let began = Instant::now();
            self.output(line).map(|_| began.elapsed().as_secs_f64() * 1e3)
        };
        Ok(quantile(&mut (0..runs).map(run).collect::<Result<Vec<_>>>()?, 0.5))
    }

    fn write(&self, name: &str, lines: impl IntoIterator<Item = String>) -> Result<()> {
        let mut file = BufWriter::new(File::create(self.folder.join(name))?);
        lines.into_iter().try_for_each(|line| writeln!(file, "{line}"))?;
        Ok(file.into_inner()?.sync_all()?)
    }

    /// Speed counts only if every call was counted.
    fn check_counts(&self, file: &str) -> Result<()> {
        let report: BootstrapReport =
            serde_json::from_str(&self.output(&format!("bootwatch analyze -o json {file}"))?)?;
        let counted: u64 = report
            .status
            .iter()
            .flat_map(|it| &it.webhooks)
            .map(|it| it.failed_open + it.failed_closed + it.canceled)
            .sum();
        let calls = "(] |\"msg\":\")(Failed (calling webhook|evaluating match conditions), failing|Context [cC]anceled when calling)";
        let lines: u64 = self.output(&format!("rg -z -c '{calls}' {file}"))?.trim().parse()?;
        ensure!(counted == lines, "{file} has {lines} failed or cancelled calls, and {counted} were counted");
        Ok(())
    }
}

pub fn run(logs: &Logs) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = format!(
        "{}:{}:{}",
        tools::bootwatch()?.with_file_name("").display(),
        tools::set("peers")?.display(),
        std::env::var("PATH")?
    );
    let shell = Shell { folder: folder.path(), path };
    let text = |bytes| repeated(logs.text.iter(), bytes).map(|(_, line)| line);
    let filtered =
        |wanted: fn(&&String) -> bool| repeated(logs.text.iter().filter(wanted), 100 * MB).map(|(_, line)| line);
    shell.write("mixed", text(100 * MB))?;
    shell.write("none", filtered(|line| !line.contains("calling webhook")))?;
    shell.write("only", filtered(|line| line.contains(FAILURE)))?;
    let mtail = format!("counter failures by policy, name\n/{PATTERN}/ {{\n  failures[$1][$2]++\n}}");
    shell.write("count.mtail", [mtail])?;
    for (file, what) in [("mixed", "mixed logs"), ("none", "no failures"), ("only", "nothing but failures")] {
        let own = shell.time(&format!("bootwatch analyze {file}"), 21)?;
        row(&format!("`analyze`, 100 MB, {what}"), format!("{own:.0} ms"));
        for (peer, line, runs) in [
            ("`rg -o -r`", format!("rg -o -r '$1 $2' '{PATTERN}' {file}"), 21),
            ("`rg -c`", format!("rg -c '{FAILURE}' {file}"), 21),
            (
                "angle-grinder",
                format!(
                    r#"agrind -f {file} '"{FAILURE}" | parse "failing * *:" as policy, name | count by policy, name'"#
                ),
                5,
            ),
            ("mtail", format!("mtail -one_shot -logtostderr -progs count.mtail -logs {file}"), 1),
        ] {
            let figure =
                shell.time(&line, runs).map(|time| format!("{time:.0} ms, {:.2} times bootwatch's", time / own));
            row(&format!("… {peer}"), figure.unwrap_or_else(|_| "not measured: it is not installed, or failed".into()));
        }
    }
    shell.write("json", repeated(logs.json.iter(), 100 * MB).map(|(_, line)| line))?;
    shell
        .write("cri", repeated(logs.text.iter(), 100 * MB).map(|(time, line)| format!("{time:.9} stderr F {line}")))?;
    let mut packer = GzEncoder::new(File::create(folder.path().join("packed.gz"))?, flate2::Compression::default());
    std::io::copy(&mut File::open(folder.path().join("mixed"))?, &mut packer).and_then(|_| packer.finish())?;
    ["mixed", "only", "json", "cri", "packed.gz"].iter().try_for_each(|file| shell.check_counts(file))?;
    let plain = shell.time("bootwatch analyze mixed", 21)?;
    let cri_size = folder.path().join("cri").metadata()?.len() as f64 / 1e8;
    for (what, line, size) in [
        ("JSON format", "bootwatch analyze json", 1.),
        ("CRI file", "bootwatch analyze cri", cri_size),
        ("gzip", "bootwatch analyze packed.gz", 1.),
        ("standard input, through `cat`", "cat mixed | bootwatch analyze", 1.),
    ] {
        let time = shell.time(line, 21)? / size;
        row(&format!("`analyze`, {what}, per 100 MB"), format!("{time:.0} ms, {:.1} times plain text", time / plain));
    }
    shell.write("large", text(1000 * MB))?;
    let (mut process, mut peak) = (Process::start(shell.command("bootwatch analyze large").stdout(Stdio::null()))?, 0.);
    while process.0.try_wait()?.is_none() {
        peak = process.memory("VmHWM").unwrap_or(peak);
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    row(
        "`analyze`, 1 GB",
        format!("{:.0} ms, {peak:.1} MiB resident at most", shell.time("bootwatch analyze large", 5)?),
    );
    shell.write("usual", text(80_000))?;
    for line in ["analyze usual", "analyze -o html usual", "compare usual usual"] {
        let time = shell.time(&format!("bootwatch {line}"), 101)?;
        row(&format!("`{}`, 80 KB", line.replace(" usual", "")), format!("{time:.1} ms"));
    }
    Ok(())
}
