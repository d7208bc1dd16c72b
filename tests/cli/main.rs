//! The `bootwatch` program, run as a user runs it.

mod comparing;
mod forms;
mod generated;
mod limits;
mod output;
mod refusals;
mod several_logs;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bootwatch::api::{BootstrapReport, Status};
use tempfile::TempDir;

const BOOTWATCH: &str = env!("CARGO_BIN_EXE_bootwatch");
/// With traces, and so with multi-line entries and a year.
const LOG: &str = include_str!("../samples/v1.29.log");
const JSON_LOG: &str = include_str!("../samples/v1.29-json.log");
const NEW_LOG: &str = include_str!("../samples/v1.34.log");

struct Ran {
    code: Option<i32>,
    out: String,
    errors: String,
}

fn run(mut command: Command, input: impl FnOnce(&mut dyn Write) -> std::io::Result<()> + Send) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = std::io::BufWriter::new(child.stdin.take().unwrap());
    let output = std::thread::scope(|scope| {
        // A refusal closes the pipe.
        scope.spawn(move || input(&mut stdin).ok());
        child.wait_with_output().unwrap()
    });
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code(), out, errors }
}

fn bootwatch(args: &[&str], input: impl AsRef<[u8]>) -> Ran {
    let (mut command, input) = (Command::new(BOOTWATCH), input.as_ref());
    command.args(args);
    run(command, |stdin| stdin.write_all(input))
}

impl Ran {
    #[track_caller]
    fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.errors);
        self.out
    }

    #[track_caller]
    fn status(self) -> Status {
        serde_json::from_str::<BootstrapReport>(&self.ok()).unwrap().status.unwrap()
    }

    #[track_caller]
    fn is_refusal(&self, cause: &str) {
        assert_eq!((self.code, &*self.out, self.errors.lines().count()), (Some(2), "", 1), "{}", self.errors);
        assert!(self.errors.contains(cause), "{}", self.errors);
    }
}

#[track_caller]
fn analyze(log: impl AsRef<[u8]>) -> Status {
    bootwatch(&["analyze", "-o", "json", "-"], log).status()
}

/// A status without the names that only say where its lines came from.
fn findings(mut status: Status) -> String {
    status.api_servers.iter_mut().for_each(|process| process.pod.clear());
    serde_yaml::to_string(&status).unwrap()
}

/// Each webhook's failures, open and closed.
fn counts(status: &Status) -> Vec<(&str, u64, u64)> {
    status.webhooks.iter().map(|it| (it.name.as_str(), it.failed_open, it.failed_closed)).collect()
}

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path.to_str().unwrap().into()
    }
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    packer.write_all(bytes.as_ref()).unwrap();
    packer.finish().unwrap()
}

/// Each line of a text log with its time. A continuation line has its entry's.
fn timed(log: &str) -> Vec<(jiff::Timestamp, &str)> {
    let mut time = analyze(log).start().unwrap().timestamp();
    let year = time.strftime("%Y").to_string();
    let timed = log.lines().map(|line| {
        let own =
            line.get(1..21).and_then(|text| jiff::civil::DateTime::strptime("%Y%m%d %T%.f", year.clone() + text).ok());
        time = own.map_or(time, |own| jiff::tz::Offset::UTC.to_timestamp(own).unwrap());
        (time, line)
    });
    timed.collect()
}

/// `LOG` with every header's time passed through `move_to`.
fn retimed(move_to: impl Fn(jiff::Timestamp) -> jiff::Timestamp) -> String {
    let line = |(time, line): (jiff::Timestamp, &str)| match line.starts_with("Trace[") {
        true => format!("{line}\n"),
        false => format!("{}{}{}\n", &line[..1], move_to(time).strftime("%m%d %T.%6f"), &line[21..]),
    };
    timed(LOG).into_iter().map(line).collect()
}
