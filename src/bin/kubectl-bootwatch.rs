//! The same program under the name by which kubectl finds it as a plugin.

fn main() -> std::process::ExitCode {
    bootwatch::cli::main()
}
